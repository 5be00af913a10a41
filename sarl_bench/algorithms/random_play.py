"""Scales for DQN's inputs and rewards, measured once under random actions."""

import numpy as np

from sarl_bench.envs.base import Environment
from sarl_bench.policies.normalizer import Normalizer
from sarl_bench.rollout import Rollout

_STEPS = 200
_CONTRAST = 4.0
"""Brings objects to about unit size once the background is gone."""


def random_play_scales(env: Environment) -> tuple[Normalizer, float]:
    """A normaliser, and a divisor that brings Q-values near 1, where Huber and hinge expect them.

    Frames lose their background, since sparse inputs learn faster. Vectors are standardised.
    """
    rng, rollout = np.random.default_rng(0), Rollout(env, np.arange(2 if env.image else 50)[None])
    steps = rollout.run(lambda _moment: rng.random((*rollout.shape, env.action_size)), _STEPS)
    seen = np.concatenate([step.observation[step.running] for step in steps]).astype(float)
    if env.image:
        return Normalizer(np.median(seen, 0), np.full(seen.shape[1], 1 / _CONTRAST), np.inf), 1.0
    spread = np.where(seen.std(0) > 1e-6, seen.std(0), 1)
    return Normalizer(seen.mean(0), spread, np.inf), max(1.0, np.abs(rollout.returns).max())
