"""The benchmark's own scale for each of the paper's tasks: the unit of the `fixed` threat model."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from sarl_bench.envs.base import Array, Environment

SCALES_FILE = Path(__file__).with_name("fixed_scales.json")


@cache
def _scales() -> dict[str, list[float]]:
    return json.loads(SCALES_FILE.read_text())["scales"]


def fixed_scale(env: Environment) -> Array | None:
    """[observation], if the environment observes what one of the paper's tasks does."""
    if env.image:
        return np.ones(env.observation_size)
    scale = _scales().get(env.family or "", [])
    return np.array(scale) if len(scale) == env.observation_size else None
