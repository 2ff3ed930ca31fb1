"""Recovering planted weights to 1e-3, beside PyTorch autograd with SciPy's L-BFGS.

The target is a converged barycenter. The rival unrolls the same debiased loop, with the heavy ball,
in plain scalings on separable matrix products, at the least depth that reaches the accuracy. Its
clock stops at the first evaluation that is accurate enough, and its search for a depth is free.
It gives up after `PATIENCE` seconds, and the ratio is then a lower bound.
"""

import math
import time
from contextlib import suppress

import numpy as np

import remblai
from benchmarks.barycenters import silhouettes
from benchmarks.harness import Row, best_time, isolated
from remblai._core.threads import thread_count

ACCURACY = 1e-3
PLANTED = np.array([0.4, 0.3, 0.2, 0.1])
LOSSES = ("quadratic", "l1", "kl", "wasserstein")
CASES = [(64, 1.5, LOSSES), (32, 1.0, LOSSES[::3]), (16, 1.0, LOSSES[:1])]
DEPTHS = (100, 200, 400, 800, 1600)
MOMENTUM = -0.4
PATIENCE = 5.0


def time_remblai(target, atoms, blur, loss):
    return best_time(
        lambda: remblai.learn.coordinates(target, atoms, blur=blur, loss=loss).weights, repeats=2
    )


def unrolled(torch, smooth, atoms, weights, depth):
    a = b = torch.ones_like(atoms)
    d = torch.ones_like(atoms[0])
    for step in range(depth):
        tau = MOMENTUM if step else 0.0
        fresh = atoms / smooth(b)
        a = fresh * (a / fresh) ** tau
        phi = smooth(a)
        p = d * torch.exp((weights[:, None, None] * torch.log(phi)).sum(0))
        d, fresh = torch.sqrt(d * p / smooth(d)), p / phi
        b = fresh * (b / fresh) ** tau
    return p / p.sum()


def divergence(torch, smooth, p, target, depth):
    """Return Sinkhorn's divergence over γ, with its gradient from the detached potentials."""
    with torch.no_grad():
        own_p, own_target = torch.sqrt(p), torch.sqrt(target)
        for _ in range(12):
            own_p = torch.sqrt(own_p * p / smooth(own_p))
            own_target = torch.sqrt(own_target * target / smooth(own_target))
        v = own_target
        for _ in range(depth):
            u = p / smooth(v)
            v = target / smooth(u)
    return (p * torch.log(u / own_p)).sum() + (target * torch.log(v / own_target)).sum()


def torch_attempt(target, atoms, blur, loss, depth):
    """Return the seconds to the first accurate weights or else to the end, and the least error."""
    import torch
    from scipy.optimize import minimize

    cells = torch.arange(len(target), dtype=torch.float64)
    kernel = torch.exp(-((cells[:, None] - cells) ** 2) / (2 * blur**2))
    target, atoms = torch.from_numpy(target + 1e-30), torch.from_numpy(atoms)

    def smooth(images):
        return kernel @ images @ kernel

    compare = {
        "quadratic": lambda p: ((p - target) ** 2).sum() / (target**2).sum(),
        "l1": lambda p: (p - target).abs().sum(),
        "kl": lambda p: (target * torch.log(target / p)).sum(),
        "wasserstein": lambda p: divergence(torch, smooth, p, target, depth),
    }[loss]
    errors, started = [math.inf], time.perf_counter()

    def evaluate(logits):
        logits = torch.tensor(logits, requires_grad=True)
        weights = torch.softmax(logits, 0)
        errors.append(abs(weights.detach().numpy() - PLANTED).max())
        if errors[-1] <= ACCURACY or time.perf_counter() - started > PATIENCE:
            raise TimeoutError
        value = compare(unrolled(torch, smooth, atoms, weights, depth))
        value.backward()
        return value.item(), logits.grad.numpy()

    with suppress(TimeoutError):
        minimize(evaluate, np.zeros(len(atoms)), jac=True, method="L-BFGS-B", tol=1e-10)
    return time.perf_counter() - started, min(errors)


def time_torch(*problem):
    import torch

    torch.set_flush_denormal(True)
    torch.set_num_threads(thread_count())
    torch_attempt(*problem, depth=1)
    for depth in DEPTHS:
        seconds, error = torch_attempt(*problem, depth)
        if error <= ACCURACY or seconds > PATIENCE:
            break
    return seconds, error, depth


def measure(side, blur, loss):
    # A trace of uniform mass keeps the rival's plain scalings from dividing by zero.
    atoms = silhouettes(side) * (1 - 1e-6) + 1e-6 / side**2
    target = remblai.entropic.barycenter(atoms, PLANTED, blur=blur).masses
    ours, weights = isolated(time_remblai, target, atoms, blur, loss)
    if (error := abs(weights - PLANTED).max()) > ACCURACY:
        raise AssertionError(f"our weights are {weights} under the {loss} loss")
    theirs, their_error, depth = isolated(time_torch, target, atoms, blur, loss)
    outcome = "needs" if their_error <= ACCURACY else f"is still {their_error:.1g} off with"
    note = f"error {error:.1g}; PyTorch {outcome} {depth} steps"
    return Row(f"4 silhouettes {side}², blur {blur:g}, {loss}", ours, {"PyTorch": theirs}, note)


def coder_row(count):
    """Time the scikit-learn coder at a fixed depth, for which there is no rival."""
    atoms, weights = silhouettes(32), np.random.default_rng(0).dirichlet(np.ones(4), count)
    coder = remblai.learn.WassersteinCoder(atoms, blur=2, n_steps=30)
    targets = coder.inverse_transform(weights)
    seconds, found = best_time(lambda: coder.transform(targets), repeats=2)
    name = f"`WassersteinCoder`, {count} × 32², 30 steps"
    return Row(name, seconds, note=f"error {abs(found - weights).max():.1g}")


def rows():
    yield from (measure(side, blur, loss) for side, blur, losses in CASES for loss in losses)
    yield from map(coder_row, (1, 100))
