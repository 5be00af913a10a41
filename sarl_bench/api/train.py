"""`train`: seeds of one agent, saved as files."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from sarl_bench.agents.lookup import get_recipe
from sarl_bench.algorithms.trainer import Preset, Recipe
from sarl_bench.api.arguments import Population, Seed, SeedCount, Workers, check_writable, checked
from sarl_bench.compute import DeviceChoice
from sarl_bench.envs.atari import check_installed
from sarl_bench.envs.base import Environment
from sarl_bench.envs.lookup import get_environment
from sarl_bench.files import write_atomically
from sarl_bench.tasks.pipeline import divergence
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.training import Trained, TrainTask, training_tasks

_log = logging.getLogger(__name__)


class Training(BaseModel):
    agents: list[Path]
    curves: list[Path]
    us_per_step: float | None
    """Wall time per step and agent, after compiling, over the steps that learn."""
    note: str


def recipe(agent: str, env: Environment | str, preset: Preset | None = None) -> Recipe:
    """A registered agent's settings, to start a new defense from."""
    return get_recipe(agent, get_environment(env) if isinstance(env, str) else env, preset)


def _set_aside(path: Path, content: bytes) -> None:
    """Never overwrite another agent: it may have taken hours."""
    if path.exists() and path.read_bytes() != content:
        folder = next(
            f for n in count(1) if not (f := path.parent / f"replaced-{n}" / path.name).exists()
        )
        folder.parent.mkdir(exist_ok=True)
        for old in path.parent.glob(f"{path.stem}.*"):
            shutil.move(old, folder.parent)
        _log.warning("%s held another agent, which is now in %s.", path, folder.parent)


@checked
def train(
    agent: str,
    env: str,
    *,
    seed: Seed = 0,
    seeds: SeedCount = 1,
    steps: int | None = None,
    preset: Preset | None = None,
    settings: Mapping[str, Any] | None = None,
    population: Population | None = None,
    workers: Workers | None = None,
    device: DeviceChoice = "auto",
    scheduler: str | None = None,
    out: Path | None = None,
) -> Training:
    """Train seeds `seed` to `seed + seeds - 1`. An interrupted run resumes when called again.

    Args:
        steps: Environment steps for each seed; every schedule is rescaled to it.
        preset: `short` or `paper`, for DQN agents, where `short` is the default.
        settings: Changes to the agent's recipe, such as `{"kappa": 0.3}`.
        population: How many seeds train as one batched computation; the recipe's if not given.
        out: The folder for agent files and learning curves; `runs/AGENT-ENV` if not given.
    """
    runner = Runner.configured(workers, device, scheduler)
    changes = dict(settings or {}) | ({} if steps is None else {"steps": steps})
    numbers = range(seed, seed + seeds)
    tasks = training_tasks(agent, env, numbers, runner.compute, changes, population, preset)
    check_installed(get_environment(env))
    folder = out or Path("runs", tasks[0].name)
    check_writable(folder)
    if note := tasks[0].recipe.note:
        _log.warning(note)
    paths: dict[int, Path] = {}

    def save(task: TrainTask, trained: Trained) -> Iterator[TrainTask]:
        for number, content in trained.agents.items():
            _set_aside(folder / task.file_name(number), content)
        for number, path in task.unpack(trained, folder).items():
            lines = [f"{step},{value}\n" for step, value in trained.curves[number]]
            write_atomically(path.with_suffix(".csv"), "".join(["step,return\n", *lines]))
            paths[number] = path
        yield from ()

    outcomes: list[Trained] = list(runner.run(tasks, save).values())
    if faults := {number: cause for o in outcomes for number, cause in o.faults.items()}:
        raise divergence(faults, tasks[0].agent)
    seconds = sum(o.learning_seconds for o in outcomes) / min(runner.workers, len(tasks))
    learned = sum(o.learning_steps for o in outcomes)
    return Training(
        agents=[paths[number] for number in numbers],
        curves=[paths[number].with_suffix(".csv") for number in numbers],
        us_per_step=1e6 * seconds / learned if learned else None,
        note=note,
    )
