"""The objective on a GPU beside PyTorch autograd on the same card, with their losses compared."""

import math
from functools import partial

import remblai
from benchmarks.harness import MissingDataError, Row, best_time
from benchmarks.objective import AGREEMENT, BLUR, CASES, make_problem, time_torch

BATCH_CELLS = (10**6, 10**8)


def time_remblai(problem):
    import torch

    tensors = [torch.tensor(array, device="cuda") for array in problem[:3]]
    options = {"blur": BLUR, "n_steps": problem.n_steps, "debias": False, "momentum": 0.0}

    def evaluate():
        loss = remblai.learn.objective(*tensors, **options)[0]
        torch.cuda.synchronize()
        return float(loss)

    return best_time(evaluate)


def with_peak(timer, problem):
    """Return a timer's seconds and loss, and the megabytes that it took on the card."""
    import torch

    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    return *timer(problem), (torch.cuda.max_memory_allocated() - before) / 1e6


def rows():
    import torch

    if not torch.cuda.is_available():
        raise MissingDataError("there is no CUDA device")
    rival = partial(time_torch, device="cuda", batch_cells=BATCH_CELLS)
    for dtype, tolerance in AGREEMENT.items():
        for title, name, n_atoms, n_steps in CASES:
            problem = make_problem(name, n_atoms, n_steps, dtype)
            ours, loss, our_peak = with_peak(time_remblai, problem)
            theirs, their_loss, their_peak = with_peak(rival, problem)
            note = f"{torch.cuda.get_device_name()}; {our_peak:,.0f} MB against {their_peak:,.0f}"
            if not math.isfinite(their_loss):
                note += "; PyTorch overflows to NaN"
            elif not math.isclose(loss, their_loss, rel_tol=tolerance):
                raise AssertionError(f"{title}: our loss is {loss}, PyTorch's {their_loss}")
            yield Row(f"{title}, {dtype}", ours, {"PyTorch": theirs}, note)
