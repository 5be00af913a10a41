"""DDPG's exploration noise."""

from sarl_bench.envs.base import Array
from sarl_bench.rollout import Moment

_PULL, _SIGMA, _DT = 0.15, 0.2, 0.01


def ornstein_uhlenbeck(drift: Array, moment: Moment, noise: Array) -> Array:
    """Advance `drift` [members, slots, action] in place; it starts each episode at zero."""
    drift[moment.fresh] = 0
    drift += -_PULL * _DT * drift + _SIGMA * _DT**0.5 * noise
    return drift
