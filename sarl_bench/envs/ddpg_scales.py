"""The spreads that the paper's DDPG experiments measured on vanilla agents, and their radii."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sarl_bench.envs.base import Array


class DdpgScales(NamedTuple):
    epsilon: float
    observation: Array
    action: Array


DDPG_SCALES = {
    env: DdpgScales(entry["epsilon"], np.array(entry["observation"]), np.array(entry["action"]))
    for env, entry in json.loads(Path(__file__).with_suffix(".json").read_text()).items()
}
