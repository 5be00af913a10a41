"""Successive halving: pick the most harmful of many adversaries on few episodes."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from sarl_bench.attacks.target import Target, Tensors
from sarl_bench.envs.base import Array
from sarl_bench.player import Adversary

Round = tuple[int, int]
"""How many of the best candidates take part, and how many more episodes each of them plays."""


def spread_of_minimum(values: Array) -> float:
    """The standard deviation of the least of as many draws, with replacement, from `values`."""
    ordered, count = np.sort(values), len(values)
    chances = -np.diff((1 - np.arange(count + 1) / count) ** count)
    return float(np.sqrt(chances @ (ordered - chances @ ordered) ** 2))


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
        returns = target.try_out(adversaries(field.tolist()), len(field), episodes, name, number)
        total[field] += returns.sum(1)
        played[field] += episodes
        field = field[np.argsort(total[field], kind="stable")]
    means = total / played
    return {
        "winner": torch.tensor(field[0]),
        "mean": torch.tensor(means[field[0]]),
        "spread": torch.tensor(spread_of_minimum(means)),
    }
