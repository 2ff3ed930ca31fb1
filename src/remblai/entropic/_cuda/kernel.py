"""The fused kernel's face. Nothing here waits for the device, except the check on first use."""

import math
import threading
import warnings
from collections.abc import Hashable
from functools import cache
from typing import Any

import numpy as np
import torch

from remblai._core.arrays import Array
from remblai.entropic._cuda import combine, passes
from remblai.entropic._grid.instructions import ADJOINT, SOFTMIN
from remblai.entropic._grid.trace import Program, Stage, record
from remblai.entropic._kernel import Kernel, Routine, SeparableKernel, Session
from remblai.entropic._portable import PortableGridKernel
from remblai.spaces.grid import Grid

_BUSY_PROGRAMS = 1024
"""With fewer lines than fill a large GPU, each line is shared among several programs."""
_this_thread = threading.local()


class FusedGridKernel(SeparableKernel):
    """exp(−|x − y|² / gamma) on a grid, for tensors of the type and device of `model`."""

    def __init__(self, grid: Grid, gamma: float, model: Array) -> None:
        self._grid, self.gamma, self.shape = grid, gamma, (grid.size, grid.size)
        self._model = model.detach().new_empty(0)
        offsets = (
            np.arange(passes.TILE.value)
            - np.arange(passes.CHUNK.value)[:, None]
            + passes.HALO.value
        )
        ceiling = math.log(torch.finfo(model.dtype).max * 2.0**-35)
        rates = np.square(grid.spacing) / gamma
        tables = [np.r_[np.exp(-rate * offsets**2).ravel(), rate, ceiling] for rate in rates]
        self._tables = torch.tensor(np.array(tables), device=model.device).unbind()

    def at_gamma(self, gamma: float) -> Kernel:
        """Return the kernel of the same cost."""
        return FusedGridKernel(self._grid, gamma, self._model)

    def softmin(self, logs: Array) -> Array:
        """Return ``log(K · exp(logs))``."""
        logs = logs.contiguous()
        return self.convolve(torch.empty_like(logs), logs)

    def adjoint(self, logs: Array, smoothed: Array, cotangent: Array) -> Array:
        """Return ``exp(logs) · K(cotangent · exp(−smoothed))``."""
        operands = [x.contiguous() for x in torch.broadcast_tensors(smoothed, cotangent, logs)]
        return self.convolve(torch.empty_like(operands[0]), *operands)

    def convolve(
        self,
        out: Array,
        source: Array,
        cotangent: Array = None,
        logs: Array = None,
        signs: tuple[int, int] = (1, 1),
    ) -> Array:
        """Fill `out` with the soft minimum of `source`, or its adjoint if given a cotangent."""
        grid, is_adjoint = self._grid, cotangent is not None
        for axis, n in enumerate(grid.shape):
            last, inner, n_lines = (
                axis == grid.ndim - 1,
                math.prod(grid.shape[axis + 1 :]),
                out.numel() // n,
            )
            target = out if last else torch.empty_like(out, dtype=torch.float64)
            n_groups = (
                _ceil(n_lines, passes.LINES)
                if last
                else n_lines // inner * _ceil(inner, passes.LINES)
            )
            n_tiles = _ceil(n, passes.TILE)
            tiles_each = _ceil(n_tiles, _ceil(_BUSY_PROGRAMS, n_groups))
            with torch.cuda.device_of(out):
                passes.convolve[n_groups, _ceil(n_tiles, tiles_each)](
                    *(
                        source,
                        cotangent,
                        logs,
                        target,
                        self._tables[axis],
                        n_lines,
                        n,
                        inner,
                        tiles_each,
                    ),
                    *(is_adjoint, signs[0] * (axis == 0), signs[1] * last, grid.periodic[axis]),
                )
            source = target
        return out

    def run(self, routine: Routine, settings: Hashable, *arrays: Array) -> Session:
        """Replay a recording of the routine. A thread may have only one session open."""
        if not getattr(settings, "is_linear", True):
            return routine(self, settings, *arrays)
        program = record(
            routine, settings, tuple(tuple(array.shape) for array in arrays), self.tape_values()
        )
        key = self._grid, self.gamma, self._model.dtype, self._model.device, id(program)
        loaded = vars(_this_thread).setdefault("loaded", {})
        loaded[key] = loaded.pop(key, None) or _Loaded(self, program, self._model)
        if len(loaded) > 2:  # Whole batches and the last one; older ones give their memory back.
            del loaded[next(iter(loaded))]
        return loaded[key].session(arrays)

    def batch_cells(self) -> int:
        """Return a size that keeps a large GPU busy."""
        return 2**22

    def tape_values(self) -> int:
        """Return the values that fit in 2 GiB of float64."""
        return 2**28


def _ceil(count: int, part: Any) -> int:
    return -(-count // int(getattr(part, "value", part)))


class _Loaded:
    """A program with its memory. From its second run on, each stage is one CUDA graph."""

    def __init__(self, kernel: FusedGridKernel, program: Program, model: Array) -> None:
        self._kernel, self._program = kernel, program
        self._memory = model.new_empty(program.n_values)
        self._memory[:1].fill_(1)
        self._codes = [
            torch.tensor(stage.code.view(np.int64).reshape(-1, 22), device=model.device)
            for stage in program.stages
        ]
        self._graphs: dict[int, Any] = {}

    def session(self, arrays: tuple[Array, ...]) -> Session:
        for index, stage in enumerate(self._program.stages):
            for slot, array in zip(stage.inputs, arrays, strict=True):
                slot.view(self._memory).copy_(array)
            with torch.cuda.device_of(self._memory):
                self._run(index, stage)
            arrays = ((yield tuple(slot.view(self._memory) for slot in stage.outputs)),)

    def _run(self, index: int, stage: Stage) -> None:
        if index not in self._graphs or not self._memory.is_cuda:
            self._graphs[index] = None
            return self._launch(stage, self._codes[index])
        if self._graphs[index] is None:
            self._graphs[index] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graphs[index], capture_error_mode="thread_local"):
                self._launch(stage, self._codes[index])
        return self._graphs[index].replay()

    def _launch(self, stage: Stage, codes: Array) -> None:
        for (operation, shape, starts, strides, a, b), code in zip(stage.code, codes, strict=True):
            n_batches, n_rows, n_cells = shape.tolist()
            if operation in (SOFTMIN, ADJOINT):
                out, x, y, z = (self._memory[at : at + math.prod(shape)] for at in starts.tolist())
                if operation == SOFTMIN:
                    self._kernel.convolve(out, x, signs=(int(a), 1))
                else:
                    self._kernel.convolve(out, y, z, x, (int(b), int(a)))
            elif n_cells > 1 and not strides[0, 2]:
                combine.dot[(n_batches * n_rows,)](
                    self._memory, code, n_rows, n_cells, num_warps=16
                )
            else:
                batches, rows = (
                    n if kept else 1
                    for n, kept in zip((n_batches, n_rows), strides[0, :2], strict=True)
                )
                combine.combine[batches * rows, _ceil(n_cells, combine.CELLS)](
                    self._memory, code, rows, n_batches // batches, n_rows // rows
                )


@cache
def is_sound(device: Any) -> bool:
    """Tell whether the fused kernel builds for a device, and agrees there with the portable one."""
    grid, rng = Grid((70, 45)), np.random.default_rng(0)
    logs = torch.tensor(rng.normal(size=(2, grid.size)) * [[3], [3000]], device=device)
    fused, portable = FusedGridKernel(grid, 2.0, logs), PortableGridKernel(grid, 2.0, logs)
    operands = logs, portable.softmin(logs), logs.sin()
    try:
        torch.testing.assert_close(fused.softmin(logs), operands[1])
        torch.testing.assert_close(fused.adjoint(*operands), portable.adjoint(*operands))
    except Exception as fault:  # Triton has many ways to fail on a device that it does not support.
        warnings.warn(f"using the slower portable kernel on {device}: {fault}", stacklevel=2)
        return False
    return True
