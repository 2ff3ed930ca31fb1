"""How a reconstruction is compared with its datum."""

from collections.abc import Callable
from typing import NamedTuple

from remblai._core.arrays import Array, namespace
from remblai._core.errors import InputError


class Loss(NamedTuple):
    """A loss between rows of unit mass."""

    compare: Callable[[Array, Array], tuple[Array, Array]]
    """Given reconstructions and data, returns each row's loss and its gradient in the former."""
    power: int
    """The curvature in the log of a cell grows as this power of its mass."""


def _quadratic(masses: Array, data: Array) -> tuple[Array, Array]:
    residual = masses - data
    return namespace(masses).vecdot(residual, residual) / 2, residual


def _l1(masses: Array, data: Array) -> tuple[Array, Array]:
    xp, residual = namespace(masses), masses - data
    return xp.sum(xp.abs(residual), axis=1), xp.sign(residual)


def _kullback_leibler(masses: Array, data: Array) -> tuple[Array, Array]:
    """KL(data ‖ masses): this way round it is finite for data with empty cells."""
    xp = namespace(masses)
    ratio = data / xp.clip(masses, min=xp.finfo(masses.dtype).smallest_normal)
    terms = data * xp.log(xp.where(data > 0, ratio, 1.0)) - data + masses
    return xp.sum(terms, axis=1), 1 - ratio


_LOSSES = {"quadratic": Loss(_quadratic, 2), "l1": Loss(_l1, 1), "kl": Loss(_kullback_leibler, 1)}


def make_loss(name: str) -> Loss:
    """Return the loss of that name."""
    if not isinstance(name, str) or name.lower() not in _LOSSES:
        raise InputError(f"loss must be one of {', '.join(_LOSSES)}, not {name!r}")
    return _LOSSES[name.lower()]
