"""Training and attacking the seeds that `reference_results/` records."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from sarl_bench.attacks.robust_sarsa import winning_critic
from sarl_bench.evaluation.certificates import paper_method
from sarl_bench.evaluation.references import FORMAT_VERSION, References
from sarl_bench.evaluation.results import Scores
from sarl_bench.files import write_atomically
from sarl_bench.policies.agent_file import serialize_agent
from sarl_bench.registry import BEST, PAPER_ATTACKS
from sarl_bench.tasks.fingerprint import code_digest, library_versions
from sarl_bench.tasks.pipeline import train_and_attack
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.scoring import Battery, ScoreTask
from sarl_bench.tasks.training import TrainTask

_ATTACKS = ("none", *PAPER_ATTACKS, "sarsa")


def _row(train: TrainTask, task: ScoreTask, scores: Scores) -> dict[str, Any]:
    row: dict[str, Any] = {"format": FORMAT_VERSION, "env": train.env, "agent": train.agent}
    row |= {"seed": task.source.agent.seed, "episodes": task.battery.episodes}
    for attack in (*task.battery.attacks, BEST):
        result = scores.result(attack)
        row |= {attack: round(result.mean, 2), f"{attack}_std": round(result.std, 2)}
    row |= {name: float(f"{value:.4g}") for name, value in scores.metrics.items()}
    row |= {"population": f"{train.seeds[0]}-{train.seeds[-1]}", **train.compute.model_dump()}
    return (
        row
        | library_versions()
        | {"code": code_digest(), "settings": train.recipe.model_dump_json()}
    )


def _with_critic(runner: Runner, task: ScoreTask, scores: Scores) -> bytes:
    agent = task.source.agent
    bundled = replace(
        agent,
        networks={**agent.networks, "rs": winning_critic(task.target(runner.store))},
        settings={**agent.settings, "mad_weight": scores.result("rs-mad").findings["mad_weight"]},
    )
    return serialize_agent(bundled)


def add_references(
    runner: Runner, references: References, trainings: Sequence[TrainTask]
) -> list[dict[str, Any]]:
    """Add or replace one row a seed, with its curve, and keep the median seed's agent."""
    plan = {
        train: Battery(_ATTACKS, smoothness=True, certify=paper_method(train.agent))
        for train in trainings
    }
    runs = train_and_attack(runner, plan)
    rows = [_row(run.train, run.task, run.scores) for run in runs]
    table = pd.concat([frame for frame in (references.measured, pd.DataFrame(rows)) if len(frame)])
    table = table.drop_duplicates(["env", "agent", "seed"], keep="last")
    table = table.sort_values(["env", "agent", "seed"])
    write_atomically(references.measured_path, table.to_csv(index=False))
    for (env, agent), seeds in table.groupby(["env", "agent"]):
        median = seeds.sort_values(BEST)["seed"].iloc[(len(seeds) - 1) // 2]
        for run in runs:
            if (run.train.env, run.train.agent, run.task.source.agent.seed) == (env, agent, median):
                path = references.agent_path(run.train.env, run.train.agent)
                write_atomically(path, _with_critic(runner, run.task, run.scores))
    for run in runs:
        curve = pd.DataFrame(run.curve, columns=["step", "return"])
        coarse = curve.groupby(curve["step"] * 50 // (run.train.recipe.steps + 1)).mean().round()
        name = f"{run.train.agent}-{run.train.env}-seed{run.task.source.agent.seed}.csv"
        write_atomically(
            references.folder / "curves" / name, coarse.astype(int).to_csv(index=False)
        )
    return rows
