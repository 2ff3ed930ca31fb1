"""The line, Gaussians, and what is built on exact plans, beside POT and SciPy."""

from functools import partial

import numpy as np

from benchmarks._transport_rivals import compare, pot_plan
from benchmarks.harness import Row, best_time
from remblai import Cloud, Gaussian, Grid, gaussian, lagrangian, line, tangent

REPEATS = 20


def rows():
    rng = np.random.default_rng(4)
    for count in 100, 10**6:
        yield from samples(rng.normal(size=count), rng.random(count), *rng.random((2, count)))
    for count, cells in (2, 100), (100, 1000):
        yield from histograms(rng.dirichlet(np.ones(cells), count))
    for ndim in 3, 200:
        factors = rng.normal(size=(5, ndim, 2 * ndim))
        yield from gaussians(rng.normal(size=(5, ndim)), factors @ factors.mT)
    for side in 8, 32:
        yield from built_on_plans(rng.random((5, side, side)))
    yield from interpolations(rng)


def samples(x, y, a, b):
    import ot
    from scipy.stats import wasserstein_distance

    def distance(*masses):
        return line.distance(Cloud(x, masses[0]), Cloud(y, masses[1]), p=1)

    a, b = a / a.sum(), b / b.sum()
    for name, masses in ("", (None, None)), ("weighted ", (a, b)):
        rivals = {
            "SciPy": partial(wasserstein_distance, x, y, *masses),
            "POT": partial(ot.emd2_1d, x, y, *masses, metric="cityblock"),
        }
        case = f"`line.distance`, {len(x):,} {name}samples"
        yield compare(case, partial(distance, *masses), rivals, REPEATS)
    yield compare(
        f"`line.transport`, {len(x):,} weighted samples",
        lambda: line.transport(Cloud(x, a), Cloud(y, b)).cost,
        {"POT": lambda: ot.emd_1d(x, y, a, b, dense=False, log=True)[1]["cost"]},
        REPEATS,
    )


def numpy_barycenter(stack):
    """Average the quantiles at every level where one of them bends, and bin the result."""
    edges, levels = np.arange(stack.shape[1] + 1), np.pad(stack, [(0, 0), (1, 0)]).cumsum(axis=1)
    cuts = np.unique(levels)
    mean = sum(np.interp(cuts, row, edges) for row in levels) / len(stack)
    return np.diff(np.interp(edges, mean, cuts))


def histograms(stack):
    import ot

    sizes, cells = "{:,} × {:,} cells".format(*stack.shape), np.arange(float(stack.shape[1]))
    others = stack[::-1].copy()
    yield compare(
        f"`line.distance`, pairs of {sizes}",
        lambda: line.distance(stack, others) ** 2,
        {
            "POT": lambda: [
                ot.emd2_1d(cells, cells, a, b) for a, b in zip(stack, others, strict=True)
            ]
        },
        REPEATS,
    )
    yield compare(
        f"`line.barycenter`, {sizes}",
        lambda: line.barycenter(stack).masses @ cells**2,
        {"NumPy": lambda: numpy_barycenter(stack) @ cells**2},
        REPEATS,
    )


def gaussians(means, covariances):
    from ot import gaussian as pots

    def ours():
        return gaussian.transport(*map(Gaussian, means[:2], covariances))

    pair, ndim = (*means[:2], *covariances[:2]), means.shape[1]
    rival = partial(pots.bures_wasserstein_distance, *pair)
    yield compare(f"Gaussian distance, {ndim}-D", lambda: ours().distance, {"POT": rival}, REPEATS)
    yield compare(
        f"Gaussian map, {ndim}-D",
        lambda: np.trace(ours().matrix),
        {"POT": lambda: np.trace(pots.bures_wasserstein_mapping(*pair)[0])},
        REPEATS,
    )
    yield compare(
        f"Barycenter of five Gaussians, {ndim}-D",
        lambda: np.trace(gaussian.barycenter(list(map(Gaussian, means, covariances))).covariance),
        {"POT": lambda: np.trace(pots.bures_wasserstein_barycenter(means, covariances)[1])},
        rtol=1e-7,
    )


def built_on_plans(images):
    """Plans on a grid tie, so the fields are compared by their means."""
    size, reference = f"{images.shape[1]}²", images.mean(axis=0)
    points, masses = Grid(reference.shape).points, reference.ravel() / reference.sum()

    def pot_log(image):
        return pot_plan(reference, image, points, points) @ points / masses[:, None] - points

    def journeys():
        found = lagrangian.journeys(reference, images[0])
        return found.masses @ found.velocities

    rival = {"POT": lambda: masses @ pot_log(images[0])}
    yield compare(f"`lagrangian.journeys`, {size}", journeys, rival)
    log = partial(tangent.log, reference, images[0])
    yield compare(f"`tangent.log`, {size}", lambda: masses @ log().reshape(-1, 2), rival)
    embed = partial(tangent.embed, images, reference)
    yield compare(
        f"`tangent.embed`, {len(images)} × {size}",
        lambda: np.sqrt(masses) @ embed().reshape(len(images), -1, 2),
        {"POT": lambda: [masses @ pot_log(image) for image in images]},
    )
    yield Row(f"`tangent.exp`, {size}", best_time(partial(tangent.exp, reference, log()))[0])
    unembed = partial(tangent.unembed, embed(), reference)
    yield Row(f"`tangent.unembed`, {len(images)} × {size}", best_time(unembed)[0])


def interpolations(rng):
    times = np.linspace(0, 1, 10)
    for name, space in ("16²", Grid((16, 16))), ("5,000 samples", Cloud(rng.random((5000, 2)))):
        source, target = rng.random((2, *space.shape))
        seconds, fitted = best_time(partial(lagrangian.fit, source, target, space=space))
        yield Row(f"`lagrangian.fit`, {name}", seconds)
        yield Row(f"10 frames of that fit, {name}", best_time(partial(fitted.at, times))[0])
