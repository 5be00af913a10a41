"""The paper's baseline defense: train while an attack perturbs some of the steps."""

from collections.abc import Callable

import torch
from pydantic import Field
from torch import Tensor

from sarl_bench.algorithms.trainer import Recipe
from sarl_bench.compute import Compute
from sarl_bench.kernel import Kernel
from sarl_bench.perturb.box import Box
from sarl_bench.perturb.search import Objective, Search
from sarl_bench.randomness import Streams


class AttackedSometimes(Recipe, frozen=True):
    attacked_fraction: float = Field(
        default=0.0, ge=0, le=1, description="Share of training steps under attack."
    )

    @property
    def perturbs(self) -> bool:
        return super().perturbs or self.attacked_fraction > 0


def sometimes_attacked(
    harm: Callable[[Tensor], Objective],
    box: Callable[[Tensor], Box],
    search: Search,
    fraction: float,
    compute: Compute,
) -> Callable[[Tensor, Streams], Tensor]:
    """Maps true observations to shown ones. `harm` and `box` take the true ones."""

    def attack(x: Tensor, noise: Tensor) -> tuple[Tensor]:
        seen = search.maximize(harm(x), box(x), noise[None, ..., 1:])
        chosen = torch.special.ndtr(noise[..., :1]) <= fraction
        return (torch.where(chosen, seen, x),)

    kernel = Kernel(attack, compute)
    return lambda x, streams: kernel(x, streams.normal(x.shape[1], 1 + x.shape[2]).to(x.device))[0]
