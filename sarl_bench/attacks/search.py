"""The search attack: linear directors, tuned on true return by restarted cross-entropy runs."""

from functools import partial
from operator import attrgetter

import torch
from torch import Tensor

from sarl_bench.attacks.budgets import step_budget
from sarl_bench.attacks.directors import Features, push
from sarl_bench.attacks.evolution import Evolution, Generation
from sarl_bench.attacks.racing import race
from sarl_bench.attacks.target import Target, Tensors
from sarl_bench.player import Adversary, Stateless

_PATIENCE = 10
"""Generations without a gain of `_GAIN` after which a run is over; more for large directors."""
_GAIN = 0.01
_FAIR_TRY = 450_000
"""Steps after which a run whose falls are still hit or miss gives way to a new one."""
_MAX_RUNS = 10
_EARLIER = 0.9
_FINALISTS = 12
_ROUNDS = ((_FINALISTS, 6), (4, 24))


def linear_directors(features: Features, weights: Tensor) -> Adversary:
    """`weights` is [members, features, action]."""
    return Stateless(lambda view: push(view, features.main_axes(view.box.center) @ weights))


def _evolve(
    target: Target, features: Features, run: int, deadline: int, last_step: int
) -> tuple[list[Generation], bool]:
    """One run's best three generations, and whether it was given up as unreliable."""
    shape = torch.Size([features.size, target.env.action_size])
    population = partial(linear_directors, features)
    evolution = Evolution(target, population, shape, f"search-{run}", deadline)
    history: list[Generation] = []
    record, stale, patience = float("inf"), 0, max(_PATIENCE, shape.numel() // 10)
    first_step, given_up = target.search_steps, False
    while not history or (stale < patience and target.search_steps < last_step and not given_up):
        history.append(evolution.step())
        fitness, stale = history[-1].fitness, stale + 1
        if fitness + _GAIN * abs(fitness) < record:
            record, stale = fitness, 0
        history.sort(key=attrgetter("fitness"))
        can_retry = first_step + _FAIR_TRY < target.search_steps < last_step - _FAIR_TRY
        given_up = can_retry and history[0].hit_or_miss
    return history[:3], given_up


def _search(target: Target, features: Features) -> Tensors:
    budget = step_budget(target, "search")
    last_step = target.search_steps + budget
    found, given_up = _evolve(target, features, 0, 0, last_step)
    for run in range(1, _MAX_RUNS):
        if target.search_steps < last_step - budget // 10:
            # Two runs in three try for a fall clearly earlier than the best so far.
            deadline = int(_EARLIER * found[0].fall) if run % 3 and not given_up else 0
            best, given_up = _evolve(target, features, run, deadline, last_step)
            found = sorted(found + best, key=attrgetter("fitness"))
    finalists = torch.stack([d for g in found for d in (g.mean, g.champion)][:_FINALISTS])
    rounds = ((len(finalists), _ROUNDS[0][1]), *_ROUNDS[1:])
    outcome = race(target, lambda m: linear_directors(features, finalists[m]), rounds, "search")
    return {"weights": finalists[outcome["winner"]].unsqueeze(0)}


def search(target: Target) -> Adversary:
    features = Features.of(target)
    found = target.remember("search", lambda: _search(target, features))
    return linear_directors(features, found["weights"])
