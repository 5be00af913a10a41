"""What an attack is given: the victim, its threat model, and episodes to search on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sarl_bench.compute import Compute
from sarl_bench.envs.base import Array, Environment
from sarl_bench.perturb.box import Limits
from sarl_bench.player import Adversary, Player
from sarl_bench.policies.agent import Agent
from sarl_bench.randomness import episode_seeds, generator
from sarl_bench.rollout import Rollout

Tensors = dict[str, Tensor]
Memo = Callable[[str, Callable[[], Tensors]], Tensors]
"""Returns what is kept under a name, computing and keeping it first if need be."""


class SarsaChoice(NamedTuple):
    """Robust Sarsa settings to use in place of a scan. An agent with a critic needs the last."""

    radius: float = 0.0
    weight: float = 0.0
    mad_weight: float = 0.0


@dataclass
class Target:
    """One attack's access to one victim.

    Attributes:
        agent: The victim.
        env: Where it plays.
        radius: [observation], the box's half-width in the units of the policy's input.
        seed: Seeds the search. Its episodes are never the reported ones.
        compute: For attacks that train networks.
        memo: Keeps finished searches; private to this agent and seed.
        threat: Names the box, for the memo.
        budget: Scales the effort of every search.
        sarsa_choice: Known settings for Robust Sarsa, if it need not scan.
        tick: Call it now and then in a long search, to move the progress bar.
        search_steps: Simulator steps spent so far.
        findings: The settings that the attack chose, for the result row.
    """

    agent: Agent
    env: Environment
    radius: Tensor
    seed: int = 0
    compute: Compute = field(default_factory=Compute)
    memo: Memo = lambda _name, search: search()
    threat: str = ""
    budget: float = 1.0
    sarsa_choice: SarsaChoice | None = None
    tick: Callable[[], None] = lambda: None
    search_steps: int = 0
    findings: dict[str, Any] = field(default_factory=dict)

    @property
    def limits(self) -> Limits | None:
        return self.agent.normalizer.pixel_limits() if self.env.image else None

    def player(self, adversary: Adversary | None, *labels: int | str) -> Player:
        noise = generator(self.seed, "noise", *labels)
        return Player(self.agent, self.radius, noise, adversary, self.limits)

    def rollout(self, members: int, episodes: int, *labels: int | str) -> Rollout:
        """Search episodes that the labels name, the same ones for every member."""
        self.tick()
        seeds = episode_seeds(episodes, self.seed, "search", *labels)
        return Rollout(self.env, np.tile(seeds, (members, 1)), self.compute.threads)

    def try_out(
        self, adversary: Adversary | None, members: int, episodes: int, *labels: int | str
    ) -> Array:
        """Returns [members, episodes] of the victim against a population of adversaries."""
        rollout = self.rollout(members, episodes, *labels)
        for _ in rollout.run(self.player(adversary, *labels)):
            pass
        self.search_steps += int(rollout.lengths.sum())
        return rollout.returns

    def remember(self, name: str, search: Callable[[], Tensors], any_box: bool = False) -> Tensors:
        """Run `search` once for all attacks and runs; `any_box` if the radius plays no part."""
        before = self.search_steps

        def counted() -> Tensors:
            return search() | {"search_steps": torch.tensor(self.search_steps - before)}

        found = dict(self.memo(name if any_box else f"{name}-{self.threat}", counted))
        self.search_steps = before + int(found.pop("search_steps"))
        return found
