"""The `tabular` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sarl_bench
from sarl_bench.cli import options
from sarl_bench.cli.output import emit

_STATES_SHOWN = 8


def _numbers(values: Sequence[float]) -> str:
    shown = ", ".join(f"{round(value, 4):g}" for value in values[:_STATES_SHOWN])
    return shown + ", ..." * (len(values) > _STATES_SHOWN)


def tabular(
    problem: Annotated[
        str | None, Argument(help="A JSON file, or an id like FrozenLake-v1.")
    ] = None,
    gamma: Annotated[float | None, Option(help="The discount.", show_default="0.99")] = None,
    plot: Annotated[Path, Option(help="For the example.")] = Path("results/policy-space.png"),
    as_json: options.Json = False,
) -> None:
    """Solve a finite SA-MDP exactly: by default the paper's example, with Theorems 3 to 5."""
    from sarl_bench.report.console import console, print_table

    solved, screen = sarl_bench.solve_tabular(problem, gamma=gamma), console(stderr=as_json)
    title = f"{len(solved.states)} states, {len(solved.actions)} actions, gamma {solved.gamma:g}"
    policy = f"P({solved.actions[0]})" if len(solved.actions) == 2 else "likeliest action"
    rows = [list(map(_numbers, (p.policy, p.value, p.worst_case_value))) for p in solved.policies]
    print_table(screen, title, [policy, "value", "worst-case value"], rows)
    for evidence in solved.theorems:
        verdict = "" if evidence.holds else " (not shown at this gamma)"
        screen.print(f"Theorem {evidence.theorem}{verdict}. {evidence.text}")
    if problem is None:
        from sarl_bench.report.figures import save
        from sarl_bench.report.policy_space import policy_space

        save(policy_space(solved.gamma), plot)
        screen.print(f"Worst-case value over the policy space: {plot}")
    if as_json:
        emit(solved.model_dump_json())
