"""Any Gymnasium environment as a batch of simulators."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from sarl_bench.envs.base import Array, Environment, Indices
from sarl_bench.errors import InputError

DEFAULT_TIME_LIMIT = 1000


class GymnasiumSimulators:
    def __init__(self, make: Callable[[], gymnasium.Env[Any, Any]], count: int) -> None:
        self._envs = [make() for _ in range(count)]

    def reset(self, ids: Indices, seeds: Array) -> Array:
        starts = [self._envs[i].reset(seed=int(seed)) for i, seed in zip(ids, seeds, strict=True)]
        return np.array([observation for observation, _ in starts], np.float64)

    def step(self, ids: Indices, actions: Array) -> tuple[Array, Array, Array]:
        steps = [self._envs[i].step(action) for i, action in zip(ids, actions, strict=True)]
        observation, reward, terminated, truncated, _ = zip(*steps, strict=True)
        done = np.logical_or(terminated, truncated)
        return np.array(observation, np.float64), np.array(reward, np.float64), done

    def physics(self, ids: Indices) -> dict[str, Array]:
        states: list[Any] = [getattr(self._envs[i].unwrapped, "data", None) for i in ids]
        fields = [field for field in ("qpos", "qvel") if hasattr(states[0], field)]
        return {field: np.array([getattr(state, field) for state in states]) for field in fields}


def from_gymnasium(name: str, make: Callable[[], gymnasium.Env[Any, Any]]) -> Environment:
    """Describe the environment that `make` builds, or say why it does not fit."""
    try:
        probe = make()
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"Gymnasium cannot make {name!r}: {error}") from error
    observations, actions = probe.observation_space, probe.action_space
    limit = (probe.spec and probe.spec.max_episode_steps) or DEFAULT_TIME_LIMIT
    probe.close()
    if not (
        isinstance(observations, gymnasium.spaces.Box)
        and isinstance(actions, gymnasium.spaces.Box)
        and len(observations.shape) == len(actions.shape) == 1
    ):
        raise InputError(
            f"{name} observes {observations} and acts in {actions}. "
            "Choose an environment whose observations and actions are both flat Box spaces."
        )
    return Environment(
        name,
        observations.shape[0],
        actions.low,
        actions.high,
        limit,
        lambda count, _threads: GymnasiumSimulators(make, count),
    )
