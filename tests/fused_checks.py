"""Checks of the fused kernel, which `test_fused` runs on a GPU or in Triton's interpreter."""

import numpy as np
import torch

from remblai import Grid
from remblai.entropic._cuda.kernel import FusedGridKernel
from remblai.entropic._kernels import make_kernel
from remblai.entropic._loop import Recipe
from remblai.learn._mixer import Mixer

CASES = [
    (Grid(90), 1.5),
    (Grid(60, periodic=True), 30.0),
    (Grid((2, 3, 2), (1.0, 2.0, 0.5)), 2.5),
]
LARGE_CASES = [
    (Grid((9, 37), periodic=(True, False)), 0.1),
    (Grid((240, 272)), 1.0),
    (Grid((301, 130), periodic=True), 0.7),
    (Grid((200, 333), periodic=(False, True)), 12.0),
    (Grid((70, 35, 90)), 2.0),
    (Grid(5000), 0.3),
    (Grid((1, 1)), 1.0),
]


def check_contract(grid, blur, device, dtype=np.float64):
    rng = np.random.default_rng(0)
    logs = rng.standard_normal((6, grid.size)) * [[1], [30], [2000], [300], [1], [1]]
    logs[3, rng.random(grid.size) < 0.7] = logs[4, 1:] = logs[5] = -np.inf
    logs[1] += np.linspace(-3000, 3000, grid.size)
    logs, cotangent = logs.astype(dtype), rng.standard_normal(logs.shape).astype(dtype)
    cotangent[:, ::3] = 0
    compiled = make_kernel(grid, blur, np.empty(0))
    smoothed = compiled.softmin(logs.astype(float))
    tensors = [torch.tensor(x.astype(dtype), device=device) for x in (logs, smoothed, cotangent)]
    fused = FusedGridKernel(grid, 2 * blur**2, tensors[0])
    tolerance = max(1e-12, 4 * np.finfo(dtype).eps)
    np.testing.assert_allclose(
        fused.softmin(tensors[0]).cpu(), smoothed, tolerance, 100 * tolerance
    )
    operands = [tensor.cpu().double().numpy() for tensor in tensors]
    sizes = compiled.adjoint(*operands[:2], abs(operands[2]))
    error = abs(fused.adjoint(*tensors).cpu().numpy() - compiled.adjoint(*operands))
    magnitude = 100 + abs(np.nan_to_num(smoothed, neginf=0)).max(axis=1, keepdims=True)
    assert (error <= (tolerance + 1e-14 * magnitude) * sizes + np.finfo(dtype).tiny * 1e20).all()


def check_gradients(grid, recipe, device, repeats=1):
    rng = np.random.default_rng(0)
    arrays = rng.dirichlet(np.ones(grid.size), 2), rng.dirichlet([1, 1], 3)
    probe = rng.standard_normal((3, grid.size))

    def gradients(kernel, atoms, weights, probe):
        return Mixer(kernel, recipe, faithful=False).differentiate(
            atoms, weights, lambda rows, masses: ((masses * probe[rows]).sum(1), probe[rows])
        )

    expected = gradients(make_kernel(grid, 1.0, probe), *arrays, probe)
    tensors = [torch.tensor(x, device=device) for x in (*arrays, probe)]
    for _ in range(repeats):
        found = gradients(FusedGridKernel(grid, 2.0, tensors[0]), *tensors)
        for ours, theirs in zip(found[:3], expected[:3], strict=True):
            np.testing.assert_allclose(ours.cpu(), theirs, atol=1e-10)


if __name__ == "__main__":
    for case in CASES:
        check_contract(*case, "cpu")
    check_gradients(Grid(11), Recipe(2, False, -0.4), "cpu")
