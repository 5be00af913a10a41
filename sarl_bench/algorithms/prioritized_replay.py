"""Prioritised replay (Schaul et al., 2016) that stores each observation once, frames as bytes."""

from typing import NamedTuple

import torch
from torch import Tensor

from sarl_bench.algorithms.dqn_settings import DqnSettings
from sarl_bench.envs.base import Environment
from sarl_bench.errors import InputError

MAX_BYTES = 32 * 2**30
_LEAST_LOSS = 1e-5


class Minibatch(NamedTuple):
    """Observations are raw, [members, batch, observation]; the rest is [members, batch].

    Attributes:
        following: The observation `n_step` steps later.
        reward: The discounted sum up to there.
        discount: Of the value there; 0 if the episode ended first.
        weight: The importance weight, at most 1.
    """

    rows: Tensor
    observation: Tensor
    following: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor
    weight: Tensor


class PrioritizedReplay:
    """A ring that gets one row from each simulator a step, so a successor is that many rows on.

    A row has priority 0, and is never drawn, until its successors are there. It stays so if a
    time limit came first: the agent cannot see the clock, so that end would be pure surprise.
    """

    def __init__(self, env: Environment, settings: DqnSettings, members: int, device: str) -> None:
        self._settings, self._levels = settings, 255 if env.image else 1
        slots, dtype = settings.simulators, torch.uint8 if env.image else torch.float32
        steps = max(min(settings.replay_size, settings.steps) // slots, settings.n_step + 1)
        shape = members, steps * slots, env.observation_size
        if (size := torch.Size(shape).numel() * dtype.itemsize) > MAX_BYTES:
            raise InputError(
                f"The replay would take {size / 2**30:.0f} GiB, and the limit is 32. "
                "Lower --set replay_size or --population."
            )
        self._observations = torch.zeros(shape, dtype=dtype, device=device)
        self._outcomes = torch.zeros(*shape[:2], 4, device=device)
        self._priorities = torch.zeros(shape[:2], device=device)
        self._highest = torch.ones(members, 1, device=device)

    def _rows_of(self, step: int) -> slice:
        start = step * self._settings.simulators % self._priorities.shape[1]
        return slice(start, start + self._settings.simulators)

    def add(self, step: int, observation: Tensor, outcome: Tensor) -> None:
        """`outcome` [members, simulators, 4] is: action, reward, not ended, not out of time."""
        rows = self._rows_of(step)
        stored = observation if self._levels == 1 else (observation * self._levels).round_()
        self._observations[:, rows], self._outcomes[:, rows] = stored, outcome
        self._priorities[:, rows] = 0
        if (ready := step - self._settings.n_step) >= 0:
            in_time = [self._outcomes[:, self._rows_of(s), 3] for s in range(ready, step)]
            self._priorities[:, self._rows_of(ready)] = self._highest * torch.stack(in_time).amin(0)

    def sample(self, shares: Tensor, beta: Tensor) -> Minibatch:
        """Rows at these `shares` [members, batch], in [0, 1), of the total priority."""
        settings, priorities = self._settings, self._priorities
        totals = priorities.double().cumsum(1)
        rows = torch.searchsorted(totals, shares * totals[:, -1:], right=True)
        # A diverged member's priorities are NaN, and its rows must still exist.
        rows = rows.clamp(max=priorities.shape[1] - 1)
        members = torch.arange(len(rows), device=rows.device).unsqueeze(1)

        def later(table: Tensor, steps: int) -> Tensor:
            return table[members, (rows + steps * settings.simulators) % table.shape[1]]

        outcomes = [later(self._outcomes, step).unbind(2) for step in range(settings.n_step)]
        reward, discount = torch.zeros_like(outcomes[0][1]), torch.ones_like(outcomes[0][1])
        for _, earned, ongoing, _ in outcomes:
            reward, discount = reward + discount * earned, discount * settings.gamma * ongoing
        now, following = (
            later(self._observations, steps) * (1 / self._levels) for steps in (0, settings.n_step)
        )
        least = priorities.masked_fill(priorities == 0, torch.inf).amin(1, keepdim=True)
        weight = (least / later(priorities, 0)) ** beta
        return Minibatch(rows, now, following, outcomes[0][0].long(), reward, discount, weight)

    def reprioritize(self, rows: Tensor, loss: Tensor) -> None:
        priority = (loss + _LEAST_LOSS) ** self._settings.priority_exponent
        self._priorities.scatter_(1, rows, priority)
        self._highest.copy_(torch.maximum(self._highest, priority.amax(1, keepdim=True)))

    def state(self) -> dict[str, Tensor]:
        return {
            "observations": self._observations,
            "outcomes": self._outcomes,
            "priorities": self._priorities,
            "highest": self._highest,
        }
