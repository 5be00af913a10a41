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
        self._envs = [gymnasium.wrappers.FlattenObservation(make()) for _ in range(count)]
        # MuJoCo tasks have these, and can then be drawn.
        self.model, self.dt = (getattr(self._envs[0].unwrapped, n, None) for n in ("model", "dt"))

    def reset(self, ids: Indices, seeds: Array) -> Array:
        starts = [self._envs[i].reset(seed=int(seed)) for i, seed in zip(ids, seeds, strict=True)]
        return np.array([observation for observation, _ in starts], np.float64)

    def step(self, ids: Indices, actions: Array) -> tuple[Array, Array, Array]:
        space = self._envs[0].action_space
        if isinstance(space, gymnasium.spaces.Discrete):
            actions = (space.start + actions.argmax(1)).tolist()
        steps = [self._envs[i].step(action) for i, action in zip(ids, actions, strict=True)]
        observation, reward, terminated, truncated, _ = zip(*steps, strict=True)
        done = np.logical_or(terminated, truncated)
        return np.array(observation, np.float64), np.array(reward, np.float64), done

    def internals(self, ids: Indices) -> dict[str, Array]:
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
    discrete = isinstance(actions, gymnasium.spaces.Discrete) and bool(actions.n > 1)
    flat = isinstance(actions, gymnasium.spaces.Box) and len(actions.shape) == 1
    if not (observations.is_np_flattenable and (discrete or flat)):
        raise InputError(
            f"{name} observes {observations} and acts in {actions}. Choose an environment whose "
            "observations have a fixed size and whose actions are Discrete or a flat Box."
        )
    vector: Any = gymnasium.spaces.flatten_space(actions)
    return Environment(
        name,
        gymnasium.spaces.flatdim(observations),
        vector.low,
        vector.high,
        limit,
        lambda count, _threads: GymnasiumSimulators(make, count),
        discrete=discrete,
    )
