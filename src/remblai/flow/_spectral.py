"""The spectral approximation of Solomon et al. (2014): a flux from a few smooth fields.

The flux is the gradient that brings the masses, plus a mixture of divergence-free fields: the
gradients of the Laplacian's low eigenfunctions, turned by a right angle. Those cannot circle a
handle or a hole, so we add the three axes of space times the lowest eigenfunctions. Removing every
field's gradient part keeps it divergence-free at boundaries and on non-manifold meshes.
"""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from remblai._core.errors import InputError
from remblai._numerics.cholesky import Cholesky
from remblai.flow._least_flux import Bounds, certify, cost, root_mean_square
from remblai.flow._shrinkage import Shrinkage
from remblai.flow._triangles import Triangles

_MOST_VALUES = 2**27
_STEPS_PER_CHECK = 10


def smooth_basis(triangles: Triangles, n_modes: int) -> np.ndarray:
    """Return orthonormal divergence-free fields, as the flattened columns of a float32 matrix."""
    n_used = len(np.unique(triangles.faces))
    if n_modes > (most := min(n_used - 1, _MOST_VALUES // (4 * len(triangles.faces)))):
        raise InputError(
            f"n_modes is {n_modes} but this mesh allows {most}; leave it out for the full solution"
        )
    modes = _eigenfunctions(triangles, n_modes)
    along, across = triangles.gradient(modes[:, 1:])
    lowest = modes[:, : math.ceil(n_modes / 3)][triangles.faces].mean(axis=1)
    axial = (triangles.frames[..., None] * lowest[:, None]).reshape(2, len(lowest), -1)
    turned = np.stack([-across, along]) * math.sqrt(triangles.measures.sum())
    fields = np.concatenate([turned, axial], axis=2)
    fields -= triangles.gradient(triangles.solve(triangles.inflow(fields)))
    columns = fields.reshape(2 * len(lowest), -1)
    energies, mixtures = np.linalg.eigh(
        columns.T @ (np.tile(triangles.measures, 2)[:, None] * columns)
    )
    independent = energies > 1e-10  # The fields began with energies near one.
    return (columns @ (mixtures[:, independent] / np.sqrt(energies[independent]))).astype(
        np.float32
    )


def _eigenfunctions(triangles: Triangles, count: int) -> np.ndarray:
    areas = triangles.on_vertices(np.ones(len(triangles.faces)))
    used = np.flatnonzero(areas)
    stiffness, mass = triangles.laplacian()[used][:, used], sparse.diags_array(areas[used])
    shift = 1 / areas.sum()
    inverse = LinearOperator(mass.shape, Cholesky(stiffness + shift * mass).solve, dtype=float)
    start = np.random.default_rng(0).normal(size=len(used))
    functions = np.zeros((len(areas), count))
    values, vectors = eigsh(stiffness, count, mass, -shift, v0=start, tol=1e-6, OPinv=inverse)
    functions[used] = vectors[:, np.argsort(values)]
    return functions


def spectral_flux(
    triangles: Triangles, basis: np.ndarray, gains: np.ndarray, tol: float, max_iter: int
) -> tuple[Bounds, float]:
    """Return the bounds from the best mixture, and the share by which its cost last fell."""
    gradient_part = flux = triangles.gradient(triangles.solve(gains))
    scale = root_mean_square(triangles, flux)
    shrinkage, dual = Shrinkage(flux, scale * triangles.weights), np.zeros_like(flux)
    upper, fall, step = cost(triangles, flux), np.inf, 0
    while fall > tol and step < max_iter:
        for _ in range(count := min(_STEPS_PER_CHECK, max_iter - step)):
            reflection = shrinkage.reflect(dual)
            shares = (reflection * triangles.measures).astype(np.float32).ravel() @ basis
            flux = gradient_part + (basis @ shares).reshape(2, -1)
            dual = (flux - reflection) / scale
        previous, upper, step = upper, cost(triangles, flux), step + count
        fall = abs(previous / upper - 1)
    flux += triangles.gradient(triangles.solve(gains - triangles.inflow(flux)))  # Basis rounding.
    potential, lower = certify(triangles, triangles.solve(triangles.inflow(dual)), gains)
    return Bounds(flux, cost(triangles, flux), potential, lower, step), fall
