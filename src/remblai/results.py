"""What the solvers return."""

from dataclasses import dataclass, fields
from typing import Any

from remblai._core.arrays import Array


class Result:
    """Gives a dataclass a ``repr`` that shows arrays by their shape."""

    def __repr__(self) -> str:
        values = ((field.name, getattr(self, field.name)) for field in fields(self) if field.repr)  # type: ignore[arg-type]
        shown = (f"{name}={_brief(value)}" for name, value in values if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


def _brief(value: Any) -> str:
    if shape := tuple(getattr(value, "shape", ())) if hasattr(value, "dtype") else ():
        return f"<{' x '.join(map(str, shape))} {value.dtype}>"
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
