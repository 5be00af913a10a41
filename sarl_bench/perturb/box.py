"""The threat model: the set of observations that may be shown in place of the true one."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Box:
    """B(s): every x with |x - center| <= radius in each dimension.

    `center` is [members, batch, observation]; `radius` broadcasts against it.
    """

    center: Tensor
    radius: Tensor

    def project(self, x: Tensor) -> Tensor:
        return torch.clamp(x, self.center - self.radius, self.center + self.radius)

    def at(self, offset: Tensor) -> Tensor:
        """The point `offset` radii from the center; -1 and 1 are the faces."""
        return self.center + self.radius * offset


def uniform_from_normal(noise: Tensor) -> Tensor:
    """Standard normal samples to uniform ones on [-1, 1], so that one kind of noise serves all."""
    return torch.erf(noise * 0.5**0.5)
