"""What kind of array a solver works in and returns, and how PyTorch differentiates its result."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from array_api_compat import is_writeable_array

from remblai._core.arrays import Array, is_foreign, like, namespace, to_numpy
from remblai.spaces.cloud import Cloud

HOST = np.empty(0)


def models(given: Sequence[Any], *others: Any) -> tuple[Array, Array]:
    """Return empty arrays to work in and to answer in, on the device of the first tensor.

    Work is in float64: potentials reach (distance / blur)², and the answer lies in their last
    digits. The answer is float32 if all the `given` arrays are.
    """
    single = all(str(getattr(array, "dtype", "")).endswith(("float32", "f4")) for array in given)
    arrays = (*given, *(other.points if isinstance(other, Cloud) else other for other in others))
    first = next(filter(is_foreign, arrays), HOST)
    xp = namespace(first)
    answer = xp.empty(0, dtype=xp.float32 if single else xp.float64, device=first.device)
    # NumPy's calls cost a fraction of PyTorch's, and the solvers write into their arrays.
    on_host = str(first.device) == "cpu" or not is_writeable_array(first)
    return HOST if on_host else xp.astype(answer, xp.float64), answer


def detached(values: Array, model: Array) -> Array:
    """Return an array of any library as one like the working `model`."""
    return like(values if is_foreign(model) else to_numpy(values), model)


def needs_gradient(*given: Any) -> bool:
    """Tell whether PyTorch is recording, and will ask for the gradient of one of these."""
    if not any(getattr(array, "requires_grad", False) for array in given):
        return False
    import torch

    return bool(torch.is_grad_enabled())


def with_gradient(
    value: Array, inputs: Sequence[Any], pull_back: Callable[[Array], Sequence[Array]]
) -> Array:
    """Record `value` in PyTorch's graph. `pull_back` maps its cotangent to those of `inputs`."""
    return _recorded().apply(value, pull_back, *inputs) if needs_gradient(*inputs) else value


@cache
def _recorded() -> Any:
    import torch

    class Recorded(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, value: Array, pull_back: Any, *inputs: Any) -> Array:
            context.pull_back = pull_back
            context.shapes = [getattr(array, "shape", None) for array in inputs]
            return value.clone()

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(context: Any, cotangent: Array) -> tuple[Array, ...]:
            wanted = context.needs_input_grad[2:]
            found = zip(context.pull_back(cotangent), context.shapes, wanted, strict=True)
            bars = (torch.as_tensor(bar).reshape(shape) if w else None for bar, shape, w in found)
            return None, None, *bars

    return Recorded


def through_scaling(gradient: Array, unit: Array, totals: Array) -> Array:
    """Carry a gradient back through the scaling of rows that summed to `totals` to `unit` ones."""
    return (gradient - namespace(unit).sum(gradient * unit, axis=-1, keepdims=True)) / totals
