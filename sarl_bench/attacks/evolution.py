"""The cross-entropy method on true return, with episodes cut short once they decide nothing."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sarl_bench.attacks.target import Target
from sarl_bench.envs.base import Array
from sarl_bench.player import Adversary
from sarl_bench.randomness import generator

Population = Callable[[Tensor], Adversary]
"""Builds adversaries from their parameters [members, ...]."""

_CANDIDATES = 48
_SHORTLIST = 12
_RETRIES = 3
_ELITE = 6
_SMOOTHING = 0.2
_LONGEST_TRIAL = 500
_TRIAL_WITHOUT_FALLS = 150


def projected_returns(
    target: Target, adversary: Adversary, shape: tuple[int, int], horizon: int, label: str
) -> tuple[Array, Array]:
    """Returns [members, episodes] and which episodes ended, after at most `horizon` steps.

    The trial stops soon after a quarter of them end. An unfinished episode is credited with its
    recent reward for all the steps it has left.
    """
    rollout = target.rollout(*shape, label)
    rewards: list[Array] = []
    for step in rollout.run(target.player(adversary, label)):
        rewards.append(step.reward)
        if shape[1] == 1 and rollout.running.mean() <= 1 - _SHORTLIST / _CANDIDATES:
            horizon = min(horizon, int(1.15 * len(rewards)))
        if len(rewards) >= horizon:
            break
    target.search_steps += int(rollout.lengths.sum())
    pace = np.mean(rewards[len(rewards) // 2 :], 0)
    left = rollout.running * (target.env.max_steps - rollout.lengths)
    return rollout.returns + pace * left, np.where(rollout.running, 0, rollout.lengths)


class Evolution:
    """One run of the method: a diagonal Gaussian over parameters that moves towards low returns."""

    def __init__(
        self, target: Target, population: Population, shape: torch.Size, name: str
    ) -> None:
        self._target, self._population, self._name = target, population, name
        self._rng = generator(target.seed, name)
        self.mean, self._std = torch.zeros(shape), torch.ones(shape)
        self.generation = 0
        self._horizon = _LONGEST_TRIAL
        self._seen_a_fall = False

    def step(self) -> tuple[Tensor, float]:
        """One generation; returns its best candidate and the elite's mean projected return."""
        noise = torch.randn(_CANDIDATES, *self.mean.shape, generator=self._rng)
        candidates = self.mean + self._std * noise
        label = f"{self._name}-{self.generation}"
        returns, ends = self._trial(candidates, 1, self._horizon, label)
        shortlist = np.argsort(returns[:, 0], kind="stable")[:_SHORTLIST]
        candidates, fitness, ends = candidates[shortlist], returns[shortlist, 0], ends[shortlist]
        if ends.any():
            # One fall may be luck, so the shortlist must repeat it from other starts.
            horizon = int(1.3 * ends.max()) if ends.all() else self._horizon
            again, _ = self._trial(candidates, _RETRIES, horizon, f"{label}-again")
            fitness = (fitness + again.sum(1)) / (1 + _RETRIES)
        self._seen_a_fall |= bool(ends.any())
        self.generation += 1
        short = self.generation >= 2 and not self._seen_a_fall
        self._horizon = _TRIAL_WITHOUT_FALLS if short else _LONGEST_TRIAL
        elite = np.argsort(fitness, kind="stable")[:_ELITE]
        self._move_towards(candidates[elite])
        return candidates[elite[0]], float(fitness[elite].mean())

    def _trial(
        self, candidates: Tensor, episodes: int, horizon: int, label: str
    ) -> tuple[Array, Array]:
        shape = len(candidates), episodes
        return projected_returns(self._target, self._population(candidates), shape, horizon, label)

    def _move_towards(self, ranked: Tensor) -> None:
        weights = torch.log((len(ranked) + 0.5) / torch.arange(1, len(ranked) + 1))
        weights /= weights.sum()
        variance = torch.tensordot(weights, (ranked - self.mean).square(), 1)
        self._std = self._std.square().lerp(variance, _SMOOTHING).sqrt()
        self.mean = torch.tensordot(weights, ranked, 1)
