"""Adam for a population."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import hardshrink

_BETAS = (0.9, 0.999)
# A dead ReLU's moments decay into subnormal numbers, which are slow, and rounding holds them there.
_NEGLIGIBLE = 1e-32


def trainable(parameter: Tensor) -> Tensor:
    """The same memory as a leaf that collects gradients, for use inside one update."""
    return parameter.detach().requires_grad_()


def _average(moment: Tensor, sample: Tensor, beta: float) -> None:
    moment.copy_(hardshrink((moment * beta).add_(sample, alpha=1 - beta), _NEGLIGIBLE))


class Adam:
    """`torch.optim.Adam`, but with one rate a member and all state in tensors, so it compiles."""

    def __init__(self, parameters: Sequence[Tensor], eps: float) -> None:
        self._parameters, self._eps = parameters, eps
        self._means = [torch.zeros_like(parameter) for parameter in parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in parameters]
        self._steps = torch.zeros((), device=parameters[0].device, dtype=torch.float64)

    def step(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        """Update the parameters in place; `rate` is [members]."""
        self._steps += 1
        mean_debias, square_debias = torch.stack([1 / (1 - b**self._steps) for b in _BETAS]).float()
        for parameter, gradient, mean, square in zip(
            self._parameters, gradients, self._means, self._squares, strict=True
        ):
            _average(mean, gradient, _BETAS[0])
            _average(square, gradient * gradient, _BETAS[1])
            size = (rate * mean_debias).view(-1, *[1] * (parameter.ndim - 1))
            parameter.sub_(size * mean / ((square * square_debias).sqrt() + self._eps))

    def state(self) -> dict[str, Tensor]:
        """The parameters and the moments, live."""
        tensors = [*self._parameters, *self._means, *self._squares, self._steps]
        return {str(index): tensor for index, tensor in enumerate(tensors)}


def follow(targets: Sequence[Tensor], parameters: Sequence[Tensor], tau: float) -> None:
    """Move a target network a share `tau` of the way to the trained one."""
    for target, parameter in zip(targets, parameters, strict=True):
        target.add_(parameter - target, alpha=tau)
