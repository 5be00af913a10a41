"""The search attack: linear directors, tuned on true return by restarted cross-entropy runs."""

from functools import partial

import torch
from torch import Tensor

from sarl_bench.attacks.budgets import step_budget
from sarl_bench.attacks.directors import Features, push
from sarl_bench.attacks.evolution import Evolution
from sarl_bench.attacks.racing import race
from sarl_bench.attacks.target import Target, Tensors
from sarl_bench.player import Adversary

_PATIENCE = 10
"""Generations without a gain of `_GAIN` after which a run is over."""
_GAIN = 0.01
_MAX_RUNS = 8
_FINALISTS = 12
_ROUNDS = ((_FINALISTS, 6), (4, 24))


def linear_directors(features: Features, weights: Tensor) -> Adversary:
    """`weights` is [members, features, action]."""
    return lambda view: push(view, features.main_axes(view.box.center) @ weights)


def _evolve(
    target: Target, features: Features, run: int, last_step: int
) -> list[tuple[float, Tensor]]:
    """One run's best few directors, each with the fitness of the generation that it came from."""
    shape = torch.Size([features.size, target.env.action_size])
    evolution = Evolution(target, partial(linear_directors, features), shape, f"search-{run}")
    history: list[tuple[float, Tensor, Tensor]] = []
    record, stale = float("inf"), 0
    while not history or (stale < _PATIENCE and target.search_steps < last_step):
        champion, fitness = evolution.step()
        history.append((fitness, evolution.mean, champion))
        stale += 1
        if fitness + _GAIN * abs(fitness) < record:
            record, stale = fitness, 0
    best = sorted(history, key=lambda entry: entry[0])[:3]
    return [(fitness, director) for fitness, *directors in best for director in directors]


def _search(target: Target, features: Features) -> Tensors:
    budget = step_budget(target, "search")
    last_step = target.search_steps + budget
    found = _evolve(target, features, 0, last_step)
    for run in range(1, _MAX_RUNS):
        if target.search_steps < last_step - budget // 10:
            found += _evolve(target, features, run, last_step)
    found.sort(key=lambda entry: entry[0])
    finalists = torch.stack([director for _, director in found[:_FINALISTS]])
    rounds = ((len(finalists), _ROUNDS[0][1]), *_ROUNDS[1:])
    outcome = race(target, lambda m: linear_directors(features, finalists[m]), rounds, "search")
    return {"weights": finalists[outcome["winner"]].unsqueeze(0)}


def search(target: Target) -> Adversary:
    features = Features.of(target)
    found = target.remember("search", lambda: _search(target, features))
    return linear_directors(features, found["weights"])
