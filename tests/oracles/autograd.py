"""The barycenter loop in the papers' scaling form, differentiated by PyTorch."""

import torch

LOSSES = {
    "quadratic": lambda p, x: ((p - x) ** 2).sum() / 2,
    "l1": lambda p, x: (p - x).abs().sum(),
    "kl": lambda p, x: (torch.xlogy(x, x) - x * p.log() - x + p).sum(),
}


def barycenter(kernel, atoms, weights, n_steps, debias, momentum):
    u = b = torch.ones_like(atoms)
    d = torch.ones_like(atoms[0])
    for step in range(n_steps):
        tau = momentum if step else 0.0
        u = u**tau * (1 / (b @ kernel.T)) ** (1 - tau)
        phi = (atoms * u) @ kernel
        p = d * (phi ** weights[:, None]).prod(dim=0)
        if debias:
            d = (d * p / (kernel @ d)).sqrt()
        b = b**tau * (p / phi) ** (1 - tau)
    return p


def objective(log_kernel, data, atoms, weights, n_steps, debias, momentum, loss="quadratic"):
    """Return the loss and its gradients, for flat rows that already sum to one."""
    kernel, data = torch.tensor(log_kernel).exp(), torch.tensor(data)
    atoms, weights = (torch.tensor(x, requires_grad=True) for x in (atoms, weights))
    mixed = [barycenter(kernel, atoms, row, n_steps, debias, momentum) for row in weights]
    total = LOSSES[loss](torch.stack(mixed), data)
    total.backward()
    return total.item(), atoms.grad.numpy(), weights.grad.numpy()
