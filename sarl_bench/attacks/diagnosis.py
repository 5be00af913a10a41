"""Checks for robustness that is only apparent: hidden gradients and hidden randomness."""

from typing import NamedTuple

import torch
from torch import Tensor

from sarl_bench.attacks.estimated_gradients import with_queried_gradients
from sarl_bench.attacks.target import Target
from sarl_bench.perturb.box import Box
from sarl_bench.perturb.search import gradient
from sarl_bench.policies.agent import Actor
from sarl_bench.randomness import generator

_EPISODES, _STEPS, _EVERY = 4, 100, 5
_TRUSTED_SHARE = 0.8
"""A step along honest gradients gains about as much as one along measured slopes."""


class Diagnosis(NamedTuple):
    """The share of states with no gradient, and what gradients gain as a share of queries' gain."""

    zero_share: float
    gain_share: float
    stochastic: bool

    @property
    def masked(self) -> bool:
        return self.zero_share > 0.25 or self.gain_share < _TRUSTED_SHARE


def _states(target: Target) -> tuple[Tensor, Tensor]:
    """Inputs [1, rows, observation] along unattacked episodes, with the memory at each."""
    player, rollout = target.player(None, "diagnosis"), target.rollout(1, _EPISODES, "diagnosis")
    inputs, memories = [], []
    for index, step in enumerate(rollout.run(player, _STEPS)):
        if index % _EVERY == 0:
            inputs.append(player.view.box.center[0, step.running[0]])
            memories.append(player.view.memory[0, step.running[0]])
    return torch.cat(inputs).unsqueeze(0), torch.cat(memories).unsqueeze(0)


def diagnose(target: Target) -> Diagnosis:
    x, memory = _states(target)
    actor, box = target.agent.actor, Box(x, target.radius)
    direction = torch.randn(*x.shape[:2], target.env.action_size, generator=generator("diagnosis"))

    def value(of: Actor, points: Tensor) -> Tensor:
        return (of.step(points, memory)[0] * direction).sum(-1)

    def slope(of: Actor) -> Tensor:
        return gradient(lambda points: value(of, points), x).nan_to_num(0)

    with torch.no_grad():
        own = slope(actor)
        if target.env.image:
            # A query for each pixel is out of reach, so one random direction stands in.
            signs = torch.randn(x.shape, generator=generator("direction")).sign()
            change = value(actor, box.at(signs)) - value(actor, box.at(-signs))
            measured = signs * change.unsqueeze(-1)
        else:
            measured = slope(with_queried_gradients(target.agent, target.radius).actor)
        ours, theirs = (
            float((value(actor, box.at(s.sign())) - value(actor, box.at(-s.sign()))).mean())
            for s in (own, measured)
        )
        # A discrete policy that gives only its choice is flat until the choice flips.
        moves = (measured != 0).any(-1) | (target.env.discrete and not own.any())
        return Diagnosis(
            zero_share=float(((own == 0).all(-1) & moves).float().mean()),
            gain_share=ours / theirs if theirs > 0 else 1.0,
            stochastic=not torch.equal(value(actor, x), value(actor, x)),
        )
