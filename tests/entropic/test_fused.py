import os
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

from remblai import Grid
from remblai.entropic._loop import Recipe

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")
checks = import_module("fused_checks")
on_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def test_the_fused_kernel_is_right_in_the_interpreter():
    run = subprocess.run(
        [sys.executable, "-W", "ignore", checks.__file__],
        env=os.environ | {"TRITON_INTERPRET": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(("adjoint", "first"), [(False, True), (True, False)])
def test_a_pass_compiles_for_sm_90(adjoint, first):
    from triton.backends.compiler import GPUTarget

    from remblai.entropic._cuda.passes import convolve

    flags = {"ADJOINT": adjoint, "FIRST": int(first), "LAST": int(not first), "PERIODIC": adjoint}
    kinds = ["*fp64"] * 5 + ["i32"] * 4 + ["constexpr"] * 4
    source = triton.compiler.ASTSource(
        convolve, dict(zip(convolve.arg_names, kinds, strict=True)), flags
    )
    assert ".target sm_90" in triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ptx"]


@on_gpu
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("grid", "blur"), checks.CASES + checks.LARGE_CASES)
def test_the_fused_kernel_is_right_on_the_gpu(grid, blur, dtype):
    checks.check_contract(grid, blur, "cuda", dtype)


@on_gpu
@pytest.mark.parametrize(
    "recipe", [Recipe(9, False), Recipe(9, True, -0.4), Recipe(5, True, 0, 0.9)]
)
def test_graphs_replay_the_compiled_gradients(recipe):
    checks.check_gradients(Grid((45, 70)), recipe, "cuda", repeats=3)
