"""Threat models: which scale and radius define the box."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from sarl_bench.envs.base import Array, Environment
from sarl_bench.envs.ddpg_scales import DDPG_SCALES
from sarl_bench.envs.scales import fixed_scale
from sarl_bench.errors import InputError
from sarl_bench.policies.agent import Agent

ThreatName = Literal["own", "fixed"]
THREATS: tuple[ThreatName, ...] = ("own", "fixed")


@dataclass(frozen=True)
class Threat:
    """The agent sees observation + delta * scale, with |delta| <= epsilon in each dimension.

    Attributes:
        name: `own` uses the agent's scale and `fixed` the benchmark's.
        epsilon: The radius, in scales.
        scale: [observation], in raw units.
        standard: Whether this is the box that the benchmark defines for the environment.
    """

    name: ThreatName
    epsilon: float
    scale: Array
    standard: bool

    def radius(self, agent: Agent) -> Tensor:
        """[observation], in the units of the agent's input."""
        radius = self.epsilon * (self.scale / agent.normalizer.std)
        # Where an agent's std is about zero, no raw change can move its input beyond its clip.
        if self.name == "fixed":
            radius = np.minimum(radius, 2 * agent.normalizer.clip)
        return torch.from_numpy(radius).float()


def available_threats(agent: Agent, env: Environment) -> list[ThreatName]:
    if agent.scale is None:
        return ["fixed"]
    return ["own"] if fixed_scale(env) is None else list(THREATS)


def make_threat(
    name: ThreatName, agent: Agent, env: Environment, epsilon: float | None = None
) -> Threat:
    scale = agent.scale if name == "own" else fixed_scale(env)
    if name == "own" and scale is None:
        raise InputError(f"{agent.name} declares no scale of its own. Use --threat fixed.")
    default = env.epsilon if scale is not None else None
    if name == "own" and agent.algorithm == "ddpg" and env.family in DDPG_SCALES:
        default = DDPG_SCALES[env.family].epsilon
    radius = default if epsilon is None else epsilon
    if radius is None:
        units = "raw units" if scale is None else "units of the agent's scale"
        raise InputError(f"{env.name} has no standard radius. Give --epsilon, in {units}.")
    scale = np.ones(env.observation_size) if scale is None else scale
    return Threat(name, radius, scale, standard=radius == default)
