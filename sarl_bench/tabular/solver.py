"""Exact values, by iterating Bellman operators. Policies are [..., states, actions]."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sarl_bench.envs.base import Array
from sarl_bench.errors import InputError
from sarl_bench.tabular.problem import Problem

_PRECISION = 1e-12
"""Of the largest possible value."""


class WorstCase(NamedTuple):
    """`value` and `adversary` (what is shown) are [..., states]; `q` is [..., states, actions]."""

    value: Array
    q: Array
    adversary: Array


class PerformanceBound(NamedTuple):
    """Theorem 5: `loss` = max(V - worst-case V), against alpha times the largest TV distance."""

    loss: Array
    distance: Array
    printed: Array
    """With the paper's alpha, which can fail when rewards differ in sign."""
    safe: Array
    """With alpha = 2 max|R| / (1 - gamma)^2, which always holds."""


def action_values(problem: Problem, value: Array) -> Array:
    """Q(s, a) = E[R + gamma V(s')], for values [..., states]."""
    following = (problem.transitions @ value.reshape(-1, value.shape[-1]).T).T
    return problem.rewards + problem.gamma * following.reshape(*value.shape, -1)


def _fixed_point(problem: Problem, operator: Callable[[Array], Array], start: Array) -> Array:
    """The fixed point lies between the least and greatest change, extrapolated (MacQueen, 1966)."""
    gamma, value = problem.gamma, start
    for _ in range(int(np.log(_PRECISION) / np.log(max(gamma, 1e-3))) + 1):
        change = operator(value) - value
        value = value + change
        if gamma * np.ptp(change, axis=-1).max() <= _PRECISION * problem.largest_reward:
            break
    middle = (change.min(-1, keepdims=True) + change.max(-1, keepdims=True)) / 2
    return value + gamma / (1 - gamma) * middle


def worst_case(problem: Problem, policy: Array) -> WorstCase:
    """Theorem 2: the fixed point of (LV)(s) = min over B(s) of sum_a pi(a | shown) Q(s, a)."""
    policy = problem.checked_policy(policy)
    acting, owners = policy[..., problem.shown, :], problem.owners

    def outcomes(value: Array) -> Array:
        return np.einsum("...a,...a", acting, action_values(problem, value).take(owners, -2))

    def operator(value: Array) -> Array:
        return np.minimum.reduceat(outcomes(value), problem.starts, -1)

    value = _fixed_point(problem, operator, np.zeros(policy.shape[:-1]))
    is_worst = outcomes(value) == operator(value)[..., owners]
    places = np.where(is_worst, np.arange(len(owners)), len(owners))
    adversary = problem.shown[np.minimum.reduceat(places, problem.starts, -1)]
    return WorstCase(value, action_values(problem, value), adversary)


def values(problem: Problem, policy: Array, adversary: Array | None = None) -> Array:
    """Theorem 1: V [..., states] when state s is always shown as `adversary[s]`, or as itself."""
    truth = np.arange(len(problem.states))
    shown = truth if adversary is None else np.asarray(adversary)
    if shown.shape != truth.shape or not np.isin(shown, truth).all():
        raise InputError(
            f"An adversary must give one state's index for each of {len(truth)} states."
        )
    return worst_case(replace(problem, shown=shown, starts=truth), policy).value


def optimal_policy(problem: Problem) -> Array:
    """[states, actions]: a deterministic policy that is best when nothing is perturbed."""
    start = np.zeros(len(problem.states))
    best = _fixed_point(problem, lambda value: action_values(problem, value).max(-1), start)
    return np.eye(len(problem.actions))[action_values(problem, best).argmax(-1)]


def performance_bound(problem: Problem, policy: Array) -> PerformanceBound:
    policy, gamma = problem.checked_policy(policy), problem.gamma
    loss = (values(problem, policy) - worst_case(problem, policy).value).max(-1)
    gaps = np.abs(policy[..., problem.shown, :] - policy[..., problem.owners, :])
    distance = gaps.sum(-1).max(-1) / 2
    unit = 2 * problem.largest_reward * distance
    printed, safe = unit * (1 + gamma / (1 - gamma) ** 2), unit / (1 - gamma) ** 2
    return PerformanceBound(loss, distance, printed, safe)
