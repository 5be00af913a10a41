"""A user's own problem, from a JSON file or a Gymnasium toy-text environment."""

import json
from collections.abc import Hashable
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from sarl_bench.envs.base import Array
from sarl_bench.errors import InputError
from sarl_bench.tabular.problem import Problem, Transition

DEFAULT_GAMMA = 0.99
MAX_FILE_BYTES = 2**28
_END = "end"


class _File(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    format: Literal[1] = 1
    gamma: float = DEFAULT_GAMMA
    transitions: list[tuple[str, str, str, float, float]]
    perturbations: dict[str, list[str]] = {}
    policies: list[dict[str, str | dict[str, float]]] = []


def _policy(problem: Problem, choices: dict[str, str | dict[str, float]]) -> Array:
    states, actions = ({n: i for i, n in enumerate(ns)} for ns in (problem.states, problem.actions))
    policy = np.zeros(problem.rewards.shape)
    for state, choice in choices.items():
        for action, chance in ({choice: 1.0} if isinstance(choice, str) else choice).items():
            for kind, name, known in (("state", state, states), ("action", action, actions)):
                if name not in known:
                    raise InputError(
                        f"A policy names the {kind} {name!r}, which no transition has."
                    )
            policy[states[state], actions[action]] = chance
    return problem.checked_policy(policy)


def from_file(path: Path, gamma: float | None) -> tuple[Problem, list[Array]]:
    """The problem, and any policies that the file lists."""
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} must be a JSON file of at most 256 MiB. Check the path.")
    try:
        file = _File.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        raise InputError(f"{path}: {InputError.from_validation(error)}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
    sets: dict[Hashable, list[str]] = dict(file.perturbations.items())
    problem = Problem.build(file.transitions, sets, file.gamma if gamma is None else gamma)
    return problem, [_policy(problem, choices) for choices in file.policies]


def from_toy_text(name: str, gamma: float | None) -> Problem:
    """A state may be shown as any state one step away. Episodes end in one absorbing state."""
    import gymnasium

    try:
        table = gymnasium.make(name).get_wrapper_attr("P")
    except (gymnasium.error.Error, AttributeError, ImportError) as error:
        raise InputError(
            f"{name} is neither a file nor a Gymnasium task with a transition table, such as "
            f"FrozenLake-v1: {error}"
        ) from error
    transitions: list[Transition] = []
    sets: dict[Hashable, list[int]] = {}
    for state, choices in table.items():
        steps = [(action, *outcome) for action, outcomes in choices.items() for outcome in outcomes]
        transitions += [(state, a, _END if over else s, p, r) for a, p, s, r, over in steps]
        sets[state] = sorted({state, *(int(step[2]) for step in steps)})
    transitions += [(_END, action, _END, 1.0, 0.0) for action in table[0]]
    return Problem.build(transitions, sets, DEFAULT_GAMMA if gamma is None else gamma)
