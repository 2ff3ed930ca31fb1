"""The Sinkhorn divergence (Genevay et al. 2018; Feydy et al. 2019), and its gradients."""

from typing import Any

import numpy as np

from remblai._core.arrays import Array, is_foreign, like, log_masses, namespace
from remblai._core.errors import InputError
from remblai._core.threads import serial_blas
from remblai.entropic import _sinkhorn, _tensors
from remblai.entropic._kernel import Kernel
from remblai.entropic._kernels import default_blur, solver_kernel
from remblai.entropic._pair import Pair, pair, require
from remblai.entropic._plan import ScaledKernel
from remblai.entropic._sinkhorn import Potentials
from remblai.spaces.cloud import Cloud
from remblai.spaces.cost_matrix import CostMatrix
from remblai.spaces.mesh import Mesh
from remblai.spaces.resolve import Space
from remblai.spaces.sphere import Sphere


def divergence(
    source: Any,
    target: Any,
    *,
    space: Space | None = None,
    blur: float | None = None,
    reach: float | None = None,
    tol: float = 1e-6,
    max_iter: int = 20_000,
) -> Any:
    """Return the entropic cost between two measures, less half of each one's cost to itself.

    It is zero for equal measures, and tends to the squared Wasserstein distance as `blur` shrinks.
    The arguments are those of `transport`. For PyTorch tensors the result is a tensor that is
    differentiable in the masses and in the points of clouds.

    Examples
    --------
    >>> from remblai import Cloud, entropic
    >>> round(entropic.divergence(Cloud([0, 1]), Cloud([3, 4]), blur=0.5), 6)
    9.0
    """
    if isinstance(space, CostMatrix) and space.costs.shape[0] != space.size:
        raise InputError("a divergence needs each measure's cost to itself; give a square matrix")
    if blur is None and isinstance(space, Mesh):
        # The blur's spread cancels here, whereas the error of heat's heavy tails does not.
        blur = max(default_blur(space), space.diameter / 9)
    problem = pair(source, target, space, blur, reach, tol, max_iter)
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        kernels = _own_kernels(problem)
        logs = log_masses(problem.a), log_masses(problem.b)
        first, second = (
            _sinkhorn.solve_self(*job, problem.goal) for job in zip(kernels, logs, strict=True)
        )
        across = first if _is_to_itself(problem) else problem.solve()
        value, *slopes = _sinkhorn.divergence_terms(
            problem.a, problem.b, across, (first, second), problem.goal
        )
    value = value * problem.kernel.gamma + problem.shift_cost
    if not isinstance(space, CostMatrix):  # Only rounding takes a distance's below zero.
        value = namespace(problem.a).clip(like(value, problem.a), min=0.0)
    value = like(value, problem.answer) if is_foreign(problem.a) else float(value)
    for found in (across, first, second):
        require(found.convergence, value, space)

    def pull_back(bar: Array) -> list[Array]:
        of_points = _point_slopes(problem, across, (first, second), kernels) if moves else [0, 0]
        return [bar * slope for slope in (*_mass_slopes(problem, *slopes), *of_points)]

    masses = [end.masses if isinstance(end, Cloud) else end for end in (source, target)]
    homes = [end if isinstance(end, Cloud) else space for end in (source, target)]
    points = [home.points if isinstance(home, Cloud) else None for home in homes]
    moves = _tensors.needs_gradient(*points)
    if moves and isinstance(space, Sphere):
        raise InputError("gradients in points are for flat space; detach the points on a Sphere")
    return _tensors.with_gradient(value, [*masses, *points], pull_back)


def _own_kernels(problem: Pair) -> list[Kernel]:
    if problem.spaces[0] is problem.spaces[1]:
        return [problem.kernel] * 2
    return [
        solver_kernel(space, problem.blur, problem.a, space).within(problem.goal.tol / 4)
        for space in problem.spaces
    ]


def _is_to_itself(problem: Pair) -> bool:
    (source, target), xp = problem.spaces, namespace(problem.a)
    same = source is target or np.array_equal(source.points, target.points)
    return same and bool(xp.all(problem.a == problem.b))


def _mass_slopes(problem: Pair, of_a: Array, of_b: Array) -> list[Array]:
    slopes = problem.unshifted(of_a, of_b)
    if problem.reach is not None:
        return list(slopes)
    totals = (float(end.masses.sum(dtype=np.float64)) for end in problem.given)
    return list(map(_tensors.through_scaling, slopes, (problem.a, problem.b), totals))


def _point_slopes(
    problem: Pair, across: Potentials, own: tuple[Potentials, Potentials], kernels: list[Kernel]
) -> list[Array]:
    """Each point is pulled along its plan to the other measure, and pushed along its own."""
    xp, log_a, log_b = namespace(problem.a), log_masses(problem.a), log_masses(problem.b)
    x, y = (like(space.points, problem.a) for space in problem.spaces)

    def pull(plan: ScaledKernel, here: Array, there: Array) -> Array:
        centre = xp.mean(here, axis=0)
        sums = plan.apply(xp.concat([xp.ones_like(there[:, :1]), there - centre], axis=1))
        return 2 * (sums[:, :1] * (here - centre) - sums[:, 1:])

    plan = ScaledKernel(problem.kernel, log_a + across.f, log_b + across.g, problem.a)
    of_x, of_y = pull(plan, x, y), pull(plan.transposed(), y, x)
    if problem.shift is not None:
        shift = like(2 * problem.shift, x)
        of_x, of_y = of_x - problem.a[:, None] * shift, of_y + problem.b[:, None] * shift
    alone = [
        ScaledKernel(kernel, logs + found.f, logs + found.g, problem.a)
        for kernel, logs, found in zip(kernels, (log_a, log_b), own, strict=True)
    ]
    return [of_x - pull(alone[0], x, x), of_y - pull(alone[1], y, y)]
