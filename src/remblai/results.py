"""What the solvers return."""

import html
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from remblai._core import checks
from remblai._core.arrays import Array, is_foreign, like, namespace
from remblai._core.errors import InputError
from remblai.spaces.means import mean_positions

_MOST_DENSE = 2**28
_MOST_SHOWN = 9  # The values of a rotation.


class Result:
    """Gives a dataclass a ``repr`` that shows large arrays by shape, and a table in notebooks."""

    def _shown(self) -> dict[str, str]:
        values = ((part.name, getattr(self, part.name)) for part in fields(self) if part.repr)  # type: ignore[arg-type]
        return {name: _brief(value) for name, value in values if value is not None}

    def __repr__(self) -> str:
        shown = (f"{name}={text}" for name, text in self._shown().items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str | None:
        if type(self).__repr__ is not Result.__repr__:
            return None  # A result that describes itself knows best.
        rows = "".join(
            f'<tr><th>{name}</th><td style="text-align: left">{html.escape(text)}</td></tr>'
            for name, text in self._shown().items()
        )
        return f"<table><caption>{type(self).__name__}</caption>{rows}</table>"


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray) and 0 < value.size <= _MOST_SHOWN:
        return _brief(value.tolist())
    if shape := tuple(getattr(value, "shape", ())) if hasattr(value, "dtype") else ():
        return f"<{' x '.join(map(str, shape))} {value.dtype}>"
    if type(value) is list:
        return f"[{', '.join(map(_brief, value))}]"
    if type(value) is tuple:
        return f"({', '.join(map(_brief, value))})"
    return f"{value:.6g}" if isinstance(value, float) else repr(value)


@dataclass(frozen=True, repr=False)
class Convergence(Result):
    """How an iterative solver ended. Each solver says what its `error` measures."""

    converged: bool
    iterations: int
    error: float


@dataclass(frozen=True, repr=False, eq=False)
class Barycenter(Result):
    """A barycenter: a histogram of `masses`, on `points` if its support is free."""

    masses: Array
    convergence: Convergence
    points: Array | None = None


class Plan(ABC):
    """How much mass goes from each source cell (row) to each target cell (column).

    Cells are counted as in a flattened histogram. A plan is never dense unless asked.
    """

    shape: tuple[int, int]

    def apply(self, values: Any) -> Array:
        """Return ``plan @ values``, for one value or one row of values for each target cell."""
        values = values if is_foreign(values) else checks.finite_array(values, "values")
        if values.ndim not in (1, 2) or values.shape[0] != self.shape[1]:
            raise InputError(
                f"values has shape {tuple(values.shape)}; "
                f"give one value or one row for each of the {self.shape[1]} target cells"
            )
        product = self._multiply(values[:, None] if values.ndim == 1 else values)
        return product[:, 0] if values.ndim == 1 else product

    def to_dense(self) -> Array:
        """Return the whole matrix."""
        if math.prod(self.shape) > _MOST_DENSE:
            raise InputError(
                f"a dense {self.shape[0]} x {self.shape[1]} plan is over the limit of "
                f"{_MOST_DENSE:,} entries; use apply or to_sparse"
            )
        return self._dense()

    @abstractmethod
    def to_sparse(self) -> Any:
        """Return the matrix as a SciPy CSR array."""

    @abstractmethod
    def _multiply(self, columns: Array) -> Array: ...

    def _dense(self) -> Array:
        return self.to_sparse().toarray()

    def __repr__(self) -> str:
        return f"Plan({self.shape[0]} x {self.shape[1]})"


class SparsePlan(Plan):
    """A plan given by the row, the column and the mass of each entry."""

    def __init__(
        self, rows: np.ndarray, columns: np.ndarray, masses: np.ndarray, shape: tuple[int, int]
    ) -> None:
        self.rows, self.columns, self.masses, self.shape = rows, columns, masses, shape

    def to_sparse(self) -> Any:
        """Return the matrix as a SciPy CSR array."""
        from scipy.sparse import csr_array

        return csr_array((self.masses, (self.rows, self.columns)), shape=self.shape)

    def _multiply(self, columns: Array) -> Array:
        return self.to_sparse() @ columns


@dataclass(frozen=True, repr=False, eq=False)
class Transport(Result):
    """A way to move one measure onto another.

    Attributes
    ----------
    cost
        Σ plan × cost of each pair: the Wasserstein distance to the power `p`.
    potentials
        The dual variables of the source and of the target, each shaped like its masses.
    gap
        For exact solvers, the most by which `cost` can exceed the optimum.
    spaces
        Where the source and the target live.
    """

    cost: Any
    plan: Plan
    potentials: tuple[Array, Array]
    convergence: Convergence
    p: float = 2
    gap: float | None = None
    spaces: tuple[Any, Any] = field(default=(None, None), repr=False)

    @property
    def distance(self) -> Any:
        """The `p`-th root of `cost`."""
        if self.cost < 0:
            raise InputError("the cost is negative, so it has no root; use .cost")
        return self.cost ** (1 / self.p)

    @cached_property
    def map(self) -> Array:
        """The mean destination of each source cell, shaped (*source, d). Empty cells stay put."""
        source, target = self.spaces
        if not hasattr(target, "points"):
            raise InputError("a CostMatrix has no points to map to; use plan.apply(points)")
        sent = self.plan.apply(np.ones((self.plan.shape[1], 1)))
        xp = namespace(sent)
        divisor = xp.where(sent > 0, sent, 1.0)
        means = mean_positions(target, lambda values: self.plan.apply(values) / divisor)
        positions = xp.where(sent > 0, means, like(source.points, means))
        return xp.reshape(positions, (*self.potentials[0].shape, -1))
