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
        """Apply actions [n, action]; returns observations, rewards [n] and episode ends [n]."""
        ...

    def physics(self, ids: Indices) -> dict[str, Array]:
        """Copies of `qpos` and `qvel`, or nothing where the simulator is not MuJoCo."""
        ...


@dataclass(frozen=True)
class Environment:
    """A task with vector observations and continuous actions.

    Attributes:
        name: Its canonical name.
        observation_size: Numbers in one observation.
        action_low: [action], the least useful action.
        action_high: [action], the greatest.
        max_steps: The time limit. Reaching it counts as a true end, as in the paper.
        simulators: Builds a batch from its size and a number of threads.
        epsilon: The default radius, in units of a scale.
        family: The paper's task that lends its settings to this one.
    """

    name: str
    observation_size: int
    action_low: Array
    action_high: Array
    max_steps: int
    simulators: Callable[[int, int], Simulators]
    epsilon: float | None = None
    family: str | None = None

    @property
    def action_size(self) -> int:
        return len(self.action_low)
