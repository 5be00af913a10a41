"""Training and attacking the seeds that `reference_results/` records."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from sarl_bench.attacks.robust_sarsa import plain_critic, winning_critic
from sarl_bench.errors import InputError
from sarl_bench.evaluation.certificates import paper_method
from sarl_bench.evaluation.references import FORMAT_VERSION, SEED_KEY, References
from sarl_bench.evaluation.results import Scores
from sarl_bench.files import write_atomically
from sarl_bench.policies.agent_file import read_agent_file, serialize_agent
from sarl_bench.registry import BEST, PAPER_ATTACKS, PAPER_DQN_ATTACKS
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.fingerprint import code_digest, library_versions
from sarl_bench.tasks.pipeline import Run, train_and_attack
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.scoring import ScoreTask
from sarl_bench.tasks.training import TrainTask

_CURVE_POINTS = 50
_GAMES = 20
"""Episodes on Atari, where one takes as long as thirty on Hopper."""


def reference_battery(train: TrainTask) -> Battery:
    method = paper_method(train.agent)
    if not train.recipe.discrete:
        return Battery(("none", *PAPER_ATTACKS, "sarsa"), smoothness=True, certify=method)
    return Battery(("none", *PAPER_DQN_ATTACKS), _GAMES, certify=method)


def _row(train: TrainTask, task: ScoreTask, scores: Scores) -> dict[str, Any]:
    row: dict[str, Any] = {"format": FORMAT_VERSION, "env": train.env, "agent": train.agent}
    row |= {
        "seed": task.source.agent.seed,
        "preset": train.preset,
        "episodes": task.battery.episodes,
    }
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


def _shipped_file(runner: Runner, task: ScoreTask, scores: Scores) -> bytes:
    """The agent as it was scored, with the critics of its Sarsa attacks if it met them."""
    agent = task.source.agent
    if not agent.discrete:
        mad_weight = scores.result("rs-mad").findings["mad_weight"]
        target = task.target(runner.store)
        critics = {"rs": winning_critic(target), "sarsa": plain_critic(target)}
        agent = replace(
            agent,
            networks={**agent.networks, **critics},
            settings={**agent.settings, "mad_weight": mad_weight},
        )
    return serialize_agent(agent, compact=True)


def _coarse_curve(run: Run) -> pd.DataFrame:
    curve = pd.DataFrame(run.curve, columns=["step", "return"])
    bins = curve["step"] * _CURVE_POINTS // (run.train.recipe.steps + 1)
    labels = {"env": run.train.env, "agent": run.train.agent, "seed": run.task.source.agent.seed}
    coarse = curve.groupby(bins).mean().round().astype(int)
    return coarse.assign(**labels)[[*SEED_KEY, *curve.columns]]


def _merge(path: Path, old: pd.DataFrame, new: pd.DataFrame) -> None:
    """Write the file again, with the new seeds' rows in place of any old ones."""
    kept = old[~old.set_index(SEED_KEY).index.isin(new.set_index(SEED_KEY).index)]
    table = pd.concat([kept, new]) if len(kept) else new
    write_atomically(path, table.sort_values(SEED_KEY, kind="stable").to_csv(index=False))


def most_typical(seeds: pd.DataFrame, at_hand: Collection[int | None]) -> int:
    """Of the seeds whose agents are at hand, the nearest in rank to the lower median."""
    ranked = seeds.sort_values(BEST, kind="stable")["seed"].tolist()
    middle = (len(ranked) - 1) // 2
    return int(min(set(ranked) & set(at_hand), key=lambda s: (abs(ranked.index(s) - middle), s)))


def _ship_median_agents(runner: Runner, references: References, runs: Sequence[Run]) -> None:
    methods: dict[tuple[str, str], dict[int | None, Run]] = defaultdict(dict)
    for run in runs:
        methods[run.train.env, run.train.agent][run.task.source.agent.seed] = run
    for method, new in methods.items():
        path = references.agent_path(*method)
        kept = [read_agent_file(path).seed] if path.exists() else []
        if chosen := new.get(most_typical(references.seeds(*method), [*kept, *new])):
            write_atomically(path, _shipped_file(runner, chosen.task, chosen.scores))


def add_references(
    runner: Runner, references: References, trainings: Sequence[TrainTask]
) -> list[dict[str, Any]]:
    """Add or replace one row a seed, with its curve, and keep the median seed's agent."""
    references.curves  # noqa: B018  # A damaged file is better found before training.
    for train in trainings:
        if (stored := references.preset(train.env, train.agent)) not in (None, train.preset):
            raise InputError(
                f"{references.folder} holds {train.agent} on {train.env} in the {stored} preset, "
                "and one method's seeds must be alike. Choose another --out."
            )
    plan = {train: reference_battery(train) for train in trainings}
    runs = train_and_attack(runner, plan, compact=True)
    rows = [_row(run.train, run.task, run.scores) for run in runs]
    # Other commands may be adding rows too, so read again, and one at a time.
    with runner.store.lock("references"):
        latest = References(references.folder)
        _merge(latest.measured_path, latest.measured, pd.DataFrame(rows))
        _merge(latest.curves_path, latest.curves, pd.concat(map(_coarse_curve, runs)))
        _ship_median_agents(runner, References(references.folder), runs)
    return rows
