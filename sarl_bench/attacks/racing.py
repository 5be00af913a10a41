"""Successive halving: pick the most harmful of many adversaries on few episodes."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from sarl_bench.attacks.target import Target, Tensors
from sarl_bench.envs.base import Array
from sarl_bench.player import Adversary
from sarl_bench.rollout import Rollout

Round = tuple[int, int]
"""How many of the best candidates take part, and how many more episodes each of them plays."""
_PLACES = 4
"""At least so many candidates play to the end: the spread of the minimum rests on them."""


def spread_of_minimum(values: Array) -> float:
    """The standard deviation of the least of as many draws, with replacement, from `values`."""
    ordered, count = np.sort(values), len(values)
    chances = -np.diff((1 - np.arange(count + 1) / count) ** count)
    return float(np.sqrt(chances @ (ordered - chances @ ordered) ** 2))


def _abandon_losers(rollout: Rollout, earlier: Array, reward: Array, places: int) -> None:
    """Stop candidates whose victim is still earning and already past `places` finished ones."""
    totals, finished = earlier + rollout.returns.sum(1), ~rollout.running.any(1)
    if finished.sum() >= places:
        cutoff = np.sort(totals[finished])[places - 1]
        rollout.running[(totals > cutoff) & (reward.sum(1) > 0)] = False


def race(
    target: Target,
    adversaries: Callable[[list[int]], Adversary],
    rounds: Sequence[Round],
    name: str,
) -> Tensors:
    """The `winner`'s index, its `mean` return, and the `spread` that other candidates would give.

    Args:
        adversaries: Builds the population that holds the candidates with these indices.
        rounds: The first has all the candidates.
    """
    total, played = np.zeros((2, rounds[0][0]))
    field = np.arange(len(total))
    for number, (entrants, episodes) in enumerate(rounds):
        field, episodes = field[:entrants], math.ceil(episodes * min(target.budget, 1))
        rollout = target.rollout(len(field), episodes, name, number)
        places = max(_PLACES, *(count for count, _ in [*rounds, (0, 0)][number + 1 :]))
        for step in rollout.run(target.player(adversaries(field.tolist()), name, number)):
            if step.done.any() or rollout.lengths.max() % 50 == 0:
                _abandon_losers(rollout, total[field], step.reward, places)
        target.search_steps += int(rollout.lengths.sum())
        total[field] += rollout.returns.sum(1)
        played[field] += episodes
        field = field[np.argsort(total[field], kind="stable")]
    means = total / played
    return {
        "winner": torch.tensor(field[0]),
        "mean": torch.tensor(means[field[0]]),
        "spread": torch.tensor(spread_of_minimum(means)),
    }
