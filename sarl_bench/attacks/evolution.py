"""The cross-entropy method on true return, with episodes cut short once they decide nothing."""

from collections.abc import Callable
from typing import NamedTuple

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
    """Returns [members, episodes] and the step at which each ended (or 0), within `horizon`.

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


class Generation(NamedTuple):
    """`fitness` is the elite's mean projected return; `fall` is when the champion's victim fell."""

    fitness: float
    champion: Tensor
    mean: Tensor
    fall: int
    luckiest: float

    @property
    def hit_or_miss(self) -> bool:
        """Whether the elite does much worse on average than the best single episode did."""
        return self.fitness > self.luckiest + abs(self.luckiest) / 4


class Evolution:
    """One run of the method: a diagonal Gaussian over parameters that moves towards low returns.

    With a `deadline`, only falls before that step count. Such falls are rare at first, and an
    ordinary run is drawn past them to later ones that are easier to cause.
    """

    def __init__(
        self,
        target: Target,
        population: Population,
        shape: torch.Size,
        name: str,
        deadline: int = 0,
    ) -> None:
        self._target, self._population, self._name = target, population, name
        self._rng, self._deadline = generator(target.seed, name), deadline
        self._mean, self._std = torch.zeros(shape), torch.ones(shape)
        self._generations, self._seen_a_fall = 0, False

    def step(self) -> Generation:
        noise = torch.randn(_CANDIDATES, *self._mean.shape, generator=self._rng)
        candidates = self._mean + self._std * noise
        label = f"{self._name}-{self._generations}"
        steady = self._generations >= 2 and not self._seen_a_fall
        horizon = self._deadline or (_TRIAL_WITHOUT_FALLS if steady else _LONGEST_TRIAL)
        returns, ends = self._trial(candidates, 1, horizon, label)
        self._generations += 1
        self._seen_a_fall |= bool(ends.any())
        shortlist = np.argsort(returns[:, 0], kind="stable")[:_SHORTLIST]
        candidates, fitness, ends = candidates[shortlist], returns[shortlist, 0], ends[shortlist, 0]
        follow_luck = self._deadline and np.count_nonzero(ends) < _SHORTLIST
        if ends.any() and not follow_luck:
            # One fall may be luck, so the shortlist must repeat it from other starts.
            horizon = int(1.3 * ends.max()) if ends.all() else horizon
            again, _ = self._trial(candidates, _RETRIES, horizon, f"{label}-again")
            fitness = (fitness + again.sum(1)) / (1 + _RETRIES)
        elite = np.argsort(fitness, kind="stable")[:_ELITE]
        leaders = elite[ends[elite] > 0] if follow_luck else elite
        if len(leaders):
            self._move_towards(candidates[leaders])
        if follow_luck:
            # The retries were skipped, so credit the run with how often it causes a fall.
            elite = np.arange(_SHORTLIST)
        best = elite[0]
        summary = float(fitness[elite].mean()), candidates[best], self._mean, int(ends[best])
        return Generation(*summary, luckiest=float(returns.min()))

    def _trial(
        self, candidates: Tensor, episodes: int, horizon: int, label: str
    ) -> tuple[Array, Array]:
        shape = len(candidates), episodes
        return projected_returns(self._target, self._population(candidates), shape, horizon, label)

    def _move_towards(self, ranked: Tensor) -> None:
        weights = torch.log((len(ranked) + 0.5) / torch.arange(1, len(ranked) + 1))
        weights /= weights.sum()
        variance = torch.tensordot(weights, (ranked - self._mean).square(), 1)
        self._std = self._std.square().lerp(variance, _SMOOTHING).sqrt()
        self._mean = torch.tensordot(weights, ranked, 1)
