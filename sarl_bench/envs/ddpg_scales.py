"""The paper's DDPG constants: radius, critic rate, and spreads measured on vanilla agents."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sarl_bench.envs.base import Array, Environment
from sarl_bench.envs.scales import fixed_scale


class DdpgScales(NamedTuple):
    epsilon: float
    critic_lr: float
    observation: Array
    action: Array


DDPG_SCALES = {
    env: DdpgScales(e["epsilon"], e["critic_lr"], np.array(e["observation"]), np.array(e["action"]))
    for env, e in json.loads(Path(__file__).with_suffix(".json").read_text()).items()
}


def ddpg_scales(env: Environment) -> DdpgScales:
    """The paper's where it has them; otherwise the benchmark's scale, or raw units."""
    published = DDPG_SCALES.get(env.family or "")
    if published and len(published.observation) == env.observation_size:
        return published
    scale = fixed_scale(env)
    scale = np.ones(env.observation_size) if scale is None else scale
    return DdpgScales(env.epsilon or 0.0, 1e-3, scale, np.ones(env.action_size))
