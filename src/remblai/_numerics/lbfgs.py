"""L-BFGS on many independent problems at once, one in each row.

Every row has its own history, line search and stopping test, so its answer does not depend on the
others. The caller owns the loop: it evaluates `trial` and passes the result to `tell`. The whole
state is a few arrays, on the device of the starting point.
"""

from collections import deque
from collections.abc import Mapping

from remblai._core.arrays import Array, namespace

_SUFFICIENT_DECREASE = 1e-4
_FIELDS = ("trial", "point", "gradient", "value", "promise", "scale")
_PAIR = ("step", "change", "inverse")


def _dot(x: Array, y: Array) -> Array:
    return namespace(x).vecdot(x, y)[:, None]


class Lbfgs:
    """Minimise each row's function from `start`, shaped (problems, variables).

    Parameters
    ----------
    max_step
        The most that a variable may move in one step.

    Attributes
    ----------
    trial
        The point to evaluate next.
    point, value, gradient
        The best so far. Values are a column.
    promise
        The decrease that the step to `trial` would give if the function were linear.
    """

    def __init__(self, start: Array, *, memory: int = 10, max_step: float = 1.0) -> None:
        xp = namespace(start)
        self.trial = self.point = start
        self.gradient = xp.zeros_like(start)
        self.value = xp.full_like(start[:, :1], xp.inf)
        self.promise = xp.zeros_like(self.value)
        self.scale = xp.ones_like(self.value)
        self.history: deque[tuple[Array, Array, Array]] = deque(maxlen=memory)
        self.max_step = max_step

    def tell(self, values: Array, gradient: Array, inverse_curvature: Array | float = 1.0) -> Array:
        """Take the values and gradients at `trial`, pick the next, and say which rows improved.

        `inverse_curvature` estimates the diagonal of the inverse Hessian at `trial`. It may
        change from call to call.
        """
        xp, values = namespace(gradient), values[:, None]
        usable = xp.isfinite(values) & xp.isfinite(_dot(gradient, gradient))
        better = usable & (values <= self.value - _SUFFICIENT_DECREASE * self.promise)
        step = self.trial - self.point
        shrink = self._backtrack(xp.where(usable, values, xp.inf))
        if xp.any(better):
            change = xp.where(better, gradient - self.gradient, 0.0)
            self._remember(step, change, better, inverse_curvature)
            self.point = xp.where(better, self.trial, self.point)
            self.value = xp.where(better, values, self.value)
            self.gradient = xp.where(better, gradient, self.gradient)
            step = xp.where(better, self._direction(inverse_curvature), step * shrink)
        else:
            step = step * shrink
        self.trial, self.promise = self.point + step, -_dot(step, self.gradient)
        return better[:, 0]

    def restart(self, point: Array) -> None:
        """Go on from `point` with a function that has changed a little, keeping its curvature."""
        xp = namespace(point)
        self.trial = self.point = point
        self.value, self.promise = xp.full_like(self.value, xp.inf), xp.zeros_like(self.value)

    def state(self) -> dict[str, Array]:
        """Return all that `restore` needs. Later steps leave these arrays alone."""
        return {name: getattr(self, name) for name in _FIELDS} | {
            f"{name}_{age}": array
            for age, pair in enumerate(self.history)
            for name, array in zip(_PAIR, pair, strict=True)
        }

    def restore(self, state: Mapping[str, Array]) -> None:
        """Go back to a `state`."""
        vars(self).update({name: state[name] for name in _FIELDS})
        self.history.clear()
        while f"step_{len(self.history)}" in state:
            step, change, inverse = (state[f"{name}_{len(self.history)}"] for name in _PAIR)
            self.history.append((step, change, inverse))

    def _backtrack(self, values: Array) -> Array:
        """Return the share of a failed step that minimises the parabola through what is known."""
        xp = namespace(values)
        rise = values - xp.where(xp.isfinite(self.value), self.value, 0.0) + self.promise
        return xp.clip(self.promise / xp.where(rise > 0, 2 * rise, 1.0), 0.1, 0.5)

    def _remember(self, step: Array, change: Array, better: Array, metric: Array | float) -> None:
        xp = namespace(step)
        curvature, size = _dot(step, change), _dot(change * metric, change)
        convex = better & (curvature > 0) & (size > 0)
        # Where the function curves down there is nothing to learn but to stride further.
        bolder = xp.where(better & (self.promise > 0), self.scale * 4, self.scale)
        self.scale = xp.where(
            convex, curvature / xp.where(convex, size, 1.0), xp.clip(bolder, max=1e12)
        )
        self.history.append((step, change, 1 / xp.where(convex, curvature, xp.inf)))

    def _direction(self, metric: Array | float) -> Array:
        xp = namespace(self.gradient)
        direction, shares = -self.gradient, []
        for step, change, inverse in reversed(self.history):
            shares.append(inverse * _dot(step, direction))
            direction -= shares[-1] * change
        direction *= self.scale * metric
        for step, change, inverse in self.history:
            direction += (shares.pop() - inverse * _dot(change, direction)) * step
        longest = xp.max(xp.abs(direction), axis=1, keepdims=True)
        return direction * (self.max_step / xp.clip(longest, min=self.max_step))
