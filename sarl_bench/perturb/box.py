"""The threat model: the set of observations that may be shown in place of the true one."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

Limits = tuple[Tensor, Tensor]
"""[observation] each: the least and the greatest valid input."""


@dataclass(frozen=True)
class Box:
    """B(s): every x with |x - center| <= radius in each dimension, and within any limits.

    `center` is [members, batch, observation]; `radius` broadcasts against it.
    """

    center: Tensor
    radius: Tensor
    limits: Limits | None = None

    @cached_property
    def ends(self) -> tuple[Tensor, Tensor]:
        lower, upper = self.center - self.radius, self.center + self.radius
        if self.limits is None:
            return lower, upper
        return lower.clamp(*self.limits), upper.clamp(*self.limits)

    def symmetric(self) -> Box:
        """The same set without limits, around its own middle."""
        if self.limits is None:
            return self
        lower, upper = self.ends
        return Box((upper + lower) / 2, (upper - lower) / 2)

    def project(self, x: Tensor) -> Tensor:
        return torch.clamp(x, *self.ends)

    def at(self, offset: Tensor) -> Tensor:
        """The point `offset` radii from the center; -1 and 1 are the faces."""
        return self.center + self.radius * offset


def uniform_from_normal(noise: Tensor) -> Tensor:
    """Standard normal samples to uniform ones on [-1, 1], so that one kind of noise serves all."""
    return torch.erf(noise * 0.5**0.5)
