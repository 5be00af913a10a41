"""Filling and judging rows of the paper's tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sarl_bench.algorithms.trainer import Preset
from sarl_bench.attacks.target import SarsaChoice
from sarl_bench.envs.atari import HOW_TO_INSTALL, is_playable
from sarl_bench.envs.base import Environment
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
from sarl_bench.evaluation.results import LOG_SMOOTHNESS, RETURN, Scores
from sarl_bench.policies.agent import Agent
from sarl_bench.registry import PAPER_EPISODES
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.pipeline import paper_task, train_and_attack
from sarl_bench.tasks.reference_runs import reference_battery
from sarl_bench.tasks.released import AUTHORS_CHOICES, released_file, released_source
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.scoring import ScoreTask
from sarl_bench.tasks.sources import BUNDLED_CRITICS, Source
from sarl_bench.tasks.training import training_tasks

STORED_EPISODES, STORED_COSTLY_EPISODES, STORED_GAMES = 20, 10, 2
FIRST_RETRAINING_SEED = 1000
"""Stored seeds count from 0, so a retraining check never repeats one."""
# The stored rows were measured with attack seed 0, so this one meets other episodes.
_FRESH_ATTACK_SEED = 1
_NO_ATARI = f"needs the atari extra: {HOW_TO_INSTALL}"

Blanks = Mapping[Row, Sequence[Cell]]
Land = Callable[[list[Cell]], None]
"""Takes a group of cells as soon as it is judged."""


def _battery(cells: Sequence[Cell], episodes: int = PAPER_EPISODES, seed: int = 0) -> Battery:
    metrics = {cell.metric for cell in cells}
    certify = paper_method(cells[0].agent) if metrics - {RETURN, LOG_SMOOTHNESS} else None
    return Battery(attacks_for(cells), episodes, LOG_SMOOTHNESS in metrics, certify, seed=seed)


def _not_run(cells: Sequence[Cell], note: str) -> list[Cell]:
    return [cell.model_copy(update={"note": note}) for cell in cells]


def _fill(
    runner: Runner,
    stages: Sequence[Blanks],
    plan: Callable[[Row, Sequence[Cell]], ScoreTask | str],
    judge: Callable[[Cell, ScoreTask, Scores], Cell],
    land: Land,
) -> None:
    """`plan` gives a row's task, or why it has none."""
    planned = [{row: plan(row, cells) for row, cells in rows.items()} for rows in stages]

    def ready(stage: int, outcomes: Mapping[str, Scores]) -> None:
        filled = []
        for row, task in planned[stage].items():
            if isinstance(task, str):
                filled += _not_run(stages[stage][row], task)
            else:
                filled += [judge(cell, task, outcomes[task.key]) for cell in stages[stage][row]]
        land(filled)

    tasks = [[task for task in rows.values() if isinstance(task, ScoreTask)] for rows in planned]
    runner.run_stages(tasks, ready)


def fill_released(runner: Runner, references: References, rows: Blanks, folder: Path) -> list[Cell]:
    def plan(row: Row, cells: Sequence[Cell]) -> ScoreTask | str:
        if not (path := released_file(folder, row)):
            return "no released agent"
        battery = replace(_battery(cells), sarsa_choice=AUTHORS_CHOICES.get(row[1:]))
        return paper_task(released_source(path), row.env, battery, runner.compute)

    def judge(cell: Cell, _task: ScoreTask, scores: Scores) -> Cell:
        return judge_released(references, cell, scores)

    filled: list[Cell] = []
    _fill(runner, [rows], plan, judge, filled.extend)
    return filled


def _how_to_run(runner: Runner, row: Row) -> str:
    env, commands = get_environment(row.env), []
    presets: list[Preset | None] = ["short", "paper"] if env.image else [None]
    for preset in presets:
        (train,) = training_tasks(row.agent, row.env, [0], runner.compute, preset=preset)
        minutes = (train.seconds + reference_battery(train).seconds_after(train.recipe, env)) / 60
        commands.append(
            f"{minutes:.0f} core-minutes" if minutes < 180 else f"{minutes / 60:.0f} core-hours"
        )
    times = ", or with `--preset paper` ".join(commands)
    return f"`sarl-bench references {row.agent} {row.env}` takes about {times}"


def _stored_episodes(agent: Agent, env: Environment) -> int:
    """Fewer where an attacked episode is long and its simulator or its networks are large."""
    if env.image:
        return STORED_GAMES
    large = agent.algorithm == "ddpg" or env.family == "humanoid"
    return STORED_COSTLY_EPISODES if large and env.max_steps >= 1000 else STORED_EPISODES


def fill_stored(
    runner: Runner, references: References, stages: Sequence[Blanks], land: Land
) -> None:
    def plan(row: Row, cells: Sequence[Cell]) -> ScoreTask | str:
        env, path = get_environment(row.env), references.agent_path(row.env, row.agent)
        if not path.exists():
            return _how_to_run(runner, row)
        if not is_playable(env):
            return _NO_ATARI
        source = Source.from_file(path, stored_critic=True)
        battery = _battery(cells, _stored_episodes(source.agent, env), _FRESH_ATTACK_SEED)
        if "rs" in source.agent.networks:
            choice = SarsaChoice(mad_weight=source.agent.settings["mad_weight"])
            battery = replace(battery, sarsa_choice=choice)
        return paper_task(source, row.env, battery, runner.compute)

    def judge(cell: Cell, task: ScoreTask, scores: Scores) -> Cell:
        agent, battery = task.source.agent, task.battery
        critics = " and ".join(
            a for a in battery.attacks if a in BUNDLED_CRITICS and a in agent.networks
        )
        note = f"seed {agent.seed}, {battery.episodes} episodes"
        note += f", stored critic for {critics}" * bool(critics)
        labelled = cell.model_copy(update={"preset": agent.settings.get("preset"), "note": note})
        return judge_stored(references, labelled, scores, agent.seed)

    _fill(runner, stages, plan, judge, land)


def fill_retrained(
    runner: Runner, references: References, rows: Blanks, seeds: int, preset: Preset | None
) -> list[Cell]:
    """`preset` is for the DQN rows."""
    numbers = range(FIRST_RETRAINING_SEED, FIRST_RETRAINING_SEED + seeds)
    plan = {
        train: _battery(cells)
        for row, cells in rows.items()
        if is_playable(env := get_environment(row.env))
        for train in training_tasks(
            row.agent, row.env, numbers, runner.compute, preset=preset if env.discrete else None
        )
    }
    runs = train_and_attack(runner, plan)
    filled = []
    for row, cells in rows.items():
        if own := [run for run in runs if (run.train.env, run.train.agent) == row[1:]]:
            label, scores = {"preset": own[0].train.preset}, [run.scores for run in own]
            filled += [
                judge_retrained(references, c.model_copy(update=label), scores) for c in cells
            ]
        else:
            filled += _not_run(cells, _NO_ATARI)
    return filled
