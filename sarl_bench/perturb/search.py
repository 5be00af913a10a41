"""The inner maximisation by gradient search. PGD is SGLD at temperature zero."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from sarl_bench.perturb.box import Box, uniform_from_normal

Objective = Callable[[Tensor], Tensor]
"""Points [members, batch, observation] to the values [members, batch] to be maximised."""
Start = Literal["corner", "near", "anywhere", "center"]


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
        start: `corner` is one step along random signs, `near` is uniform within one step,
            `anywhere` is uniform in the box, and `center` is the true observation.
        temperature: Step i adds noise of size sqrt(2 * eta * temperature) / (i + 2).
        signed: False gives the paper's Langevin step, eta * grad + sqrt(2 * eta * temperature) *
            noise, in place of the released code's signed one.
        step_size: eta in radii; one over `steps` if not given.
    """

    steps: int = 10
    start: Start = "near"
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
        x, heat = box.center, (2 * self.temperature * eta).sqrt()
        if self.start != "center":
            offset = noise[0].sign() if self.start == "corner" else uniform_from_normal(noise[0])
            x = box.project(x + (box.radius if self.start == "anywhere" else eta) * offset)
        for step in range(self.steps):
            slope = gradient(objective, x)
            kick = noise[step + 1] * heat if self.temperature else 0
            if self.signed:
                slope = slope + kick / (step + 2) if self.temperature else slope
                x = box.project(x + eta * slope.sign())
            else:
                x = box.project(x + (eta * slope + kick))
        return x.detach()
