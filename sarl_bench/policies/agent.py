"""A trained agent, as attacks and scores see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor

from sarl_bench.envs.base import Array, Environment, action_kind
from sarl_bench.errors import InputError
from sarl_bench.policies.network import Network
from sarl_bench.policies.normalizer import Normalizer


class Actor(Protocol):
    @property
    def memory_size(self) -> int:
        """Numbers carried from step to step; they are zero when an episode starts."""
        ...

    def step(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Inputs [members, batch, observation] and memories to actions and the next memories."""
        ...


@dataclass(frozen=True)
class Agent:
    """A frozen policy with what is known about it.

    Attributes:
        name: The method's name, or the file's.
        algorithm: Decides which of the paper's forms of an attack applies.
        actor: Maps normalised observations to deterministic actions.
        normalizer: Maps raw observations to the actor's inputs. Perturbations are added after it.
        action_size: Numbers in one action.
        discrete: Whether they are scores of choices, of which the highest is played.
        scale: [observation], the raw size of one unit of epsilon under the `own` threat model.
        env: The environment that it was trained in.
        seed: Its training seed.
        action_std: [action], the spread of its exploration noise.
        reward_scale: What rewards were divided by in training.
        networks: Whichever it has of `value` (V(s)), `q` (Q(s, a)), `rs` (a Robust Sarsa critic)
            and `adversary` (a learned perturbation).
        settings: How it was trained.
        companions: Other files that it was read from.
    """

    name: str
    algorithm: str
    actor: Actor
    normalizer: Normalizer
    action_size: int
    discrete: bool = False
    scale: Array | None = None
    env: str | None = None
    seed: int | None = None
    action_std: Tensor | None = None
    reward_scale: float | None = None
    networks: Mapping[str, Actor] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    companions: tuple[Path, ...] = ()

    @property
    def observation_size(self) -> int:
        return int(self.normalizer.mean.shape[-1])

    def feedforward(self, name: str) -> Network | None:
        network = self.networks.get(name)
        return network if isinstance(network, Network) else None

    def check_fits(self, env: Environment, family: str | None) -> None:
        """Refuse another task, even one of the same sizes (Walker2d and HalfCheetah are).

        Args:
            family: The paper's task that the agent was trained on a version of, if any.
        """
        remedy = f"Use --env {self.env}." if self.env else "Name the environment it was made for."
        if self.discrete != env.discrete:
            raise InputError(
                f"{self.name} takes {action_kind(self.discrete)} actions, but {env.name} has "
                f"{action_kind(env.discrete)} ones. {remedy}"
            )
        if (self.observation_size, self.action_size) != (env.observation_size, env.action_size):
            raise InputError(
                f"{self.name} maps {self.observation_size} observations to {self.action_size} "
                f"actions, but {env.name} has {env.observation_size} and {env.action_size}. "
                + remedy
            )
        if family and env.family not in (None, family):
            raise InputError(f"{self.name} was trained in {self.env}, not {env.name}. {remedy}")
