"""What every environment provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Indices = NDArray[np.intp]


class Simulators(Protocol):
    """A batch of deterministic simulators, any subset of which can be reset or stepped."""

    def reset(self, ids: Indices, seeds: Array) -> Array:
        """Start one episode for each of the n ids; returns observations [n, observation]."""
        ...

    def step(self, ids: Indices, actions: Array) -> tuple[Array, Array, Array]:
        """Apply actions [n, action]; returns observations, rewards [n] and episode ends [n].

        Simulators that are left out must be reset before their next use.
        """
        ...

    def internals(self, ids: Indices) -> dict[str, Array]:
        """Copies of `qpos` and `qvel` for MuJoCo, and of `lives` for Atari."""
        ...


@dataclass(frozen=True)
class Environment:
    """A task whose observations and actions are vectors.

    Attributes:
        name: Its canonical name.
        observation_size: Numbers in one observation.
        action_low: [action], the least useful action.
        action_high: [action], the greatest.
        max_steps: The time limit. Reaching it counts as a true end, as in the paper.
        simulators: Builds a batch from its size and a number of threads.
        epsilon: The default radius, in units of a scale.
        family: The paper's task that lends its settings to this one.
        discrete: Whether an action is a score for each choice, of which the highest is played.
        image: The shape of an observation that is a frame with pixels from 0 to 1.
    """

    name: str
    observation_size: int
    action_low: Array
    action_high: Array
    max_steps: int
    simulators: Callable[[int, int], Simulators]
    epsilon: float | None = None
    family: str | None = None
    discrete: bool = False
    image: tuple[int, int, int] | None = None

    @property
    def action_size(self) -> int:
        return len(self.action_low)


def action_kind(discrete: bool) -> str:
    return "discrete" if discrete else "continuous"
