"""The inner maximisation by gradient search. PGD is SGLD at temperature zero."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from sarl_bench.perturb.box import Box, uniform_from_normal

Objective = Callable[[Tensor], Tensor]
"""Points [members, batch, observation] to the values [members, batch] to be maximised."""


def gradient(objective: Objective, x: Tensor) -> Tensor:
    """The gradient of each row's value in that row; zero where the objective hides it."""
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        value = objective(x).sum()
        if not value.requires_grad:
            return torch.zeros_like(x)
        return torch.autograd.grad(value, x, materialize_grads=True)[0]


@dataclass(frozen=True)
class Search:
    """Projected ascent, x <- proj(x + eta * sign(grad + noise)), as in Appendix C.2.

    Attributes:
        steps: Gradient steps.
        start: `corner` is one step along random signs, `near` is uniform within one step, and
            `center` is the true observation.
        temperature: Step i adds noise of size sqrt(2 * eta * temperature) / (i + 2).
        signed: False gives the paper's Langevin step, eta * grad + sqrt(2 * eta * temperature) *
            noise, in place of the released code's signed one.
        step_size: eta in radii; one over `steps` if not given.
    """

    steps: int = 10
    start: Literal["corner", "near", "center"] = "near"
    temperature: float = 0.0
    signed: bool = True
    step_size: float | None = None

    @property
    def draws(self) -> int:
        """How many noise tensors `maximize` reads."""
        return 1 + self.steps if self.temperature else int(self.start != "center")

    def maximize(self, objective: Objective, box: Box, noise: Tensor) -> Tensor:
        """A point of each box where the objective is large, without a gradient history.

        Args:
            noise: [draws, members, batch, observation], standard normal.
        """
        eta = box.radius * (self.step_size or 1 / self.steps)
        x = box.center
        if self.start != "center":
            offset = noise[0].sign() if self.start == "corner" else uniform_from_normal(noise[0])
            x = box.project(x + eta * offset)
        for step in range(self.steps):
            slope = gradient(objective, x)
            kick = noise[step + 1] * (2 * self.temperature * eta).sqrt() if self.temperature else 0
            move = eta * (slope + kick / (step + 2)).sign() if self.signed else eta * slope + kick
            x = box.project(x + move)
        return x.detach()
