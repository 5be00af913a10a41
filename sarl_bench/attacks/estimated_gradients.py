"""Better gradients for policies that hide, distort or randomise their own."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from sarl_bench.policies.agent import Actor, Agent

# Queries in one call to the policy, to bound memory.
_MAX_QUERIES = 8192
_SAMPLES = 4


class _ThroughQueries(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, memory: Tensor, actor: QueriedActor) -> tuple[Tensor, Tensor]:
        action, following = (part.detach().clone() for part in actor.inner.step(x.detach(), memory))
        ctx.save_for_backward(x, memory)
        ctx.actor = actor
        ctx.mark_non_differentiable(following)
        return action, following

    @staticmethod
    def backward(ctx: Any, weights: Tensor, _: Tensor) -> tuple[Tensor, None, None]:
        x, memory = ctx.saved_tensors
        return ctx.actor.slopes(x.detach(), memory, weights), None, None


@dataclass(frozen=True)
class QueriedActor:
    """The same actions as `inner`, with central differences across `reach` as their gradient.

    A secant as wide as the box also sees through rounding and other staircases.
    """

    inner: Actor
    reach: Tensor

    @property
    def memory_size(self) -> int:
        return self.inner.memory_size

    def step(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return _ThroughQueries.apply(x, memory, self)

    def slopes(self, x: Tensor, memory: Tensor, weights: Tensor) -> Tensor:
        """The estimated gradient of `weights . action`, shaped like x."""
        movable = torch.where(self.reach > 0)[0]
        offsets = torch.diag(self.reach)[movable]
        offsets = torch.cat([offsets, -offsets])
        rows = max(1, _MAX_QUERIES // max(1, len(offsets)))
        values = []
        for points, memories, weight in zip(
            *(part.flatten(0, 1).split(rows) for part in (x, memory, weights)), strict=True
        ):
            probes = points.unsqueeze(1) + offsets
            actions, _ = self.inner.step(probes, memories.unsqueeze(1).expand(-1, len(offsets), -1))
            values.append((actions * weight.unsqueeze(1)).sum(-1))
        above, below = torch.cat(values).unflatten(0, x.shape[:2]).chunk(2, -1)
        slopes = torch.zeros_like(x)
        slopes[..., movable] = (above - below) / (2 * self.reach[movable])
        return slopes


def with_queried_gradients(agent: Agent, radius: Tensor) -> Agent:
    if isinstance(agent.actor, QueriedActor) or not radius.any():
        return agent
    return replace(agent, actor=QueriedActor(agent.actor, radius / 2))


@dataclass(frozen=True)
class AveragedActor:
    """A stochastic actor whose gradient is the mean over several of its samples."""

    inner: Actor

    @property
    def memory_size(self) -> int:
        return self.inner.memory_size

    def step(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        if not x.requires_grad:
            return self.inner.step(x, memory)
        drawn = self.inner.step(x.repeat(_SAMPLES, 1, 1), memory.repeat(_SAMPLES, 1, 1))
        actions, memories = (part.unflatten(0, (_SAMPLES, -1)) for part in drawn)
        return actions.mean(0), memories[0]


def with_averaged_gradients(agent: Agent) -> Agent:
    return replace(agent, actor=AveragedActor(agent.actor))
