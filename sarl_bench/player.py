"""A frozen agent acting on what an adversary shows it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from sarl_bench.envs.base import Array
from sarl_bench.errors import InputError, NotFiniteError
from sarl_bench.perturb.box import Box, Limits
from sarl_bench.perturb.search import Objective, Search
from sarl_bench.policies.agent import Actor, Agent
from sarl_bench.policies.stable_baselines import plain_network
from sarl_bench.rollout import Moment
from sarl_bench.tape import Tape


@dataclass(frozen=True)
class View:
    """What an adversary knows at one step. Observations are in the units of the policy's input.

    Attributes:
        box: The true observations [members, slots, observation] and how far they may move.
        actor: The victim's network; call it through `act`.
        memory: Its memory now.
        fresh: [members, slots], true where an episode has just begun.
        running: [members, slots], false where it is over.
        generator: The attack's random stream.
        notes: Kept from step to step, for adversaries with a memory.
    """

    box: Box
    actor: Actor
    memory: Tensor
    fresh: Tensor
    running: Tensor
    generator: torch.Generator
    notes: dict[str, Any]

    def act(self, x: Tensor) -> Tensor:
        """The victim's actions if it saw x, with gradients. Its memory does not move on."""
        return self.actor.step(x, self.memory)[0]

    def noise(self, draws: int = 1) -> Tensor:
        """[draws, members, slots, observation], standard normal and the same for every member."""
        members, slots, size = self.box.center.shape
        noise = torch.randn(draws, 1, slots, size, generator=self.generator)
        return noise.expand(-1, members, -1, -1)

    def maximize(self, objective: Objective, search: Search) -> Tensor:
        return search.maximize(objective, self.box, self.noise(search.draws))


Adversary = Callable[[View], Tensor]
"""Returns the observations to show, shaped like `view.box.center`."""


@dataclass(frozen=True)
class Stateless:
    """An adversary fit for a `Tape`: it reads only the box, the victim's actions and noise."""

    adversary: Adversary

    def __call__(self, view: View) -> Tensor:
        return self.adversary(view)


def _taped(adversary: Adversary) -> Adversary:
    # Not in the view's notes: that would be a cycle, and tapes would pile up until a collection.
    tape: Tape | None = None

    def on_tape(view: View) -> Tensor:
        nonlocal tape
        tape = tape or Tape(lambda x: adversary(replace(view, box=replace(view.box, center=x))))
        return tape(view.box.center)

    return on_tape


class Player:
    """A controller for `Rollout`. It holds every adversary to the box."""

    def __init__(
        self,
        agent: Agent,
        radius: Tensor,
        generator: torch.Generator,
        adversary: Adversary | None = None,
        limits: Limits | None = None,
    ) -> None:
        self.agent, self._limits = agent, limits
        self.shift = torch.zeros(())
        """The latest perturbation, in the units of the policy's input."""
        # Other actors have a memory, or run code that a tape cannot see.
        if isinstance(adversary, Stateless) and plain_network(agent.actor):
            adversary = _taped(adversary)
        self._radius, self._generator, self._adversary = radius, generator, adversary
        self._memory: Tensor | None = None
        self._notes: dict[str, Any] = {}

    def __call__(self, moment: Moment) -> Array:
        with torch.no_grad():
            view = self.look(moment)
            return self.show(self._adversary(view) if self._adversary else None).numpy()

    def look(self, moment: Moment) -> View:
        """The first half of a step, for an adversary that is not a plain function."""
        actor, starts = self.agent.actor, torch.from_numpy(moment.fresh)
        if self._memory is None:
            self._memory = torch.zeros(*starts.shape, actor.memory_size)
        elif actor.memory_size:
            self._memory = self._memory.masked_fill(starts.unsqueeze(-1), 0)
        self._box = Box(self.agent.normalizer(moment.observation), self._radius, self._limits)
        # The adversary gets copies, so that writing to them cannot move the real box.
        limits = self._limits and (self._limits[0].clone(), self._limits[1].clone())
        box = Box(self._box.center.clone(), self._radius.clone(), limits)
        running, memory = torch.tensor(moment.running), self._memory.clone()
        self.view = View(box, actor, memory, starts, running, self._generator, self._notes)
        return self.view

    def show(self, seen: Tensor | None) -> Tensor:
        """The second half: the action for `seen`, or for the truth. The memory moves on."""
        truth = self._box.center
        if seen is not None and getattr(seen, "shape", None) != truth.shape:
            raise InputError(f"An adversary must return a tensor of shape {tuple(truth.shape)}.")
        seen = truth if seen is None else self._box.project(seen.to(truth.dtype))
        self.shift = seen - truth
        assert self._memory is not None
        action, self._memory = self.agent.actor.step(seen, self._memory)
        if not action.isfinite().all():
            culprit = self.agent.name if seen.isfinite().all() else "The adversary"
            raise NotFiniteError(f"{culprit} returned NaN or infinity. Check its weights and code.")
        return action
