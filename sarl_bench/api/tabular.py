"""`tabular`: exact values of a finite SA-MDP."""

import re
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from sarl_bench.api.arguments import checked
from sarl_bench.envs.base import Array
from sarl_bench.tabular import theorems
from sarl_bench.tabular.problem import Problem
from sarl_bench.tabular.reading import DEFAULT_GAMMA, from_file, from_toy_text
from sarl_bench.tabular.solver import optimal_policy, values, worst_case


class PolicyValues(BaseModel):
    """One entry a state in each list."""

    policy: list[float]
    """With two actions, the chance of the first; otherwise the index of the likeliest."""
    probabilities: list[list[float]]
    value: list[float]
    worst_case_value: list[float]
    adversary: list[str]


class Solution(BaseModel):
    states: list[str]
    actions: list[str]
    gamma: float
    policies: list[PolicyValues]
    theorems: list[theorems.Evidence]


def _solve(problem: Problem, policy: Array) -> PolicyValues:
    worst = worst_case(problem, policy)
    return PolicyValues(
        policy=(policy[:, 0] if policy.shape[1] == 2 else policy.argmax(1)).tolist(),
        probabilities=policy.tolist(),
        value=(values(problem, policy).round(9) + 0).tolist(),
        worst_case_value=(worst.value.round(9) + 0).tolist(),
        adversary=[problem.states[index] for index in worst.adversary],
    )


@checked
def solve_tabular(problem: str | Path | None = None, *, gamma: float | None = None) -> Solution:
    """Solve a JSON file or a toy-text id; with neither, the paper's example and its theorems.

    Without policies of its own, a problem gets its unattacked optimum and the uniform policy.
    """
    evidence: list[theorems.Evidence] = []
    if problem is None:
        found = theorems.three_states(DEFAULT_GAMMA if gamma is None else gamma)
        policies = list(theorems.two_actions(theorems.EXAMPLE_POLICIES))
        evidence = theorems.evidence(found.gamma)
    elif re.fullmatch(r"[\w/]+-v\d+", str(problem)) and not Path(problem).exists():
        found, policies = from_toy_text(str(problem), gamma), []
    else:
        found, policies = from_file(Path(problem), gamma)
    uniform = np.full(found.rewards.shape, 1 / len(found.actions))
    return Solution(
        states=found.states,
        actions=found.actions,
        gamma=found.gamma,
        policies=[_solve(found, policy) for policy in policies or (optimal_policy(found), uniform)],
        theorems=evidence,
    )
