"""Filling and judging rows of the paper's tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sarl_bench.envs.lookup import get_environment
from sarl_bench.evaluation.cells import (
    Cell,
    Row,
    attacks_for,
    judge_released,
    judge_retrained,
    judge_stored,
)
from sarl_bench.evaluation.certificates import paper_method
from sarl_bench.evaluation.references import References
from sarl_bench.evaluation.results import LOG_SMOOTHNESS, RETURN
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.pipeline import paper_task, train_and_attack
from sarl_bench.tasks.released import DDPG_PRESETS, released_file, released_source
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.scoring import ScoreTask
from sarl_bench.tasks.sources import Source
from sarl_bench.tasks.training import training_tasks

STORED_EPISODES = 20
FIRST_RETRAINING_SEED = 1000
"""Stored seeds count from 0, so a retraining check never repeats one."""
# The stored rows were measured with attack seed 0, so this one meets other episodes.
_FRESH_ATTACK_SEED = 1

Blanks = Mapping[Row, Sequence[Cell]]


def _battery(cells: Sequence[Cell], episodes: int = 50, seed: int = 0) -> Battery:
    metrics = {cell.metric for cell in cells}
    certify = paper_method(cells[0].agent) if metrics - {RETURN, LOG_SMOOTHNESS} else None
    return Battery(attacks_for(cells), episodes, LOG_SMOOTHNESS in metrics, certify, seed=seed)


def _not_run(cells: Sequence[Cell], note: str) -> list[Cell]:
    return [cell.model_copy(update={"note": note}) for cell in cells]


def fill_released(runner: Runner, references: References, rows: Blanks, folder: Path) -> list[Cell]:
    tasks: dict[Row, ScoreTask] = {}
    for row, cells in rows.items():
        if path := released_file(folder, row):
            battery = replace(_battery(cells), preset=DDPG_PRESETS.get(row[1:]))
            tasks[row] = paper_task(released_source(path), row.env, battery, runner.compute)
    outcomes = runner.run(list(tasks.values()))
    filled = []
    for row, cells in rows.items():
        if row in tasks:
            filled += [judge_released(references, c, outcomes[tasks[row].key]) for c in cells]
        else:
            filled += _not_run(cells, "no released agent")
    return filled


def fill_stored(runner: Runner, references: References, rows: Blanks) -> list[Cell]:
    tasks: dict[Row, ScoreTask] = {}
    for row, cells in rows.items():
        if (path := references.agent_path(row.env, row.agent)).exists():
            battery = _battery(cells, STORED_EPISODES, _FRESH_ATTACK_SEED)
            source = Source.from_file(path, stored_critic=True)
            tasks[row] = paper_task(source, row.env, battery, runner.compute)
    outcomes = runner.run(list(tasks.values()))
    filled = []
    for row, cells in rows.items():
        if task := tasks.get(row):
            seed = task.source.agent.seed
            filled += [judge_stored(references, c, outcomes[task.key], seed) for c in cells]
        else:
            (train,) = training_tasks(row.agent, row.env, [0], runner.compute)
            minutes = (train.seconds + _battery(cells).seconds(get_environment(row.env))) / 60
            command = f"sarl-bench references {row.agent} {row.env}"
            filled += _not_run(cells, f"`{command}` takes about {minutes:.0f} core-minutes")
    return filled


def fill_retrained(runner: Runner, references: References, rows: Blanks, seeds: int) -> list[Cell]:
    numbers = range(FIRST_RETRAINING_SEED, FIRST_RETRAINING_SEED + seeds)
    plan = {
        train: _battery(cells)
        for row, cells in rows.items()
        for train in training_tasks(row.agent, row.env, numbers, runner.compute)
    }
    runs = train_and_attack(runner, plan)
    filled = []
    for row, cells in rows.items():
        scores = [run.scores for run in runs if (run.train.env, run.train.agent) == row[1:]]
        filled += [judge_retrained(references, cell, scores) for cell in cells]
    return filled
