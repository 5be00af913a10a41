"""Train, and attack each agent as soon as it is ready."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sarl_bench.compute import Compute
from sarl_bench.envs.lookup import get_environment
from sarl_bench.errors import NotFiniteError
from sarl_bench.evaluation.results import Scores
from sarl_bench.evaluation.threats import make_threat
from sarl_bench.files import write_atomically
from sarl_bench.policies.agent_file import read_agent_file, serialize_agent
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.scoring import ScoreTask
from sarl_bench.tasks.sources import Source
from sarl_bench.tasks.task import Task
from sarl_bench.tasks.training import Trained, TrainTask


def paper_task(source: Source, env: str, battery: Battery, compute: Compute) -> ScoreTask:
    """Under the paper's threat model."""
    threat = make_threat("own", source.agent, source.environment(env))
    return ScoreTask(compute, source, env, threat, battery)


class Run(NamedTuple):
    """One seed, trained and attacked."""

    train: TrainTask
    curve: list[tuple[int, float]]
    task: ScoreTask
    scores: Scores


def divergence(faults: Mapping[int, str], agent: str) -> NotFiniteError:
    causes = "; ".join(f"seed {seed}: {cause}" for seed, cause in faults.items())
    return NotFiniteError(
        f"Training {agent} diverged ({causes}). Any other seeds are kept. "
        "Lower the learning rates or kappa, or check the environment."
    )


def _compacted(path: Path) -> Path:
    copy = path.with_stem(f"{path.stem}-compact")
    write_atomically(copy, serialize_agent(read_agent_file(path), compact=True))
    return copy


def train_and_attack(
    runner: Runner, plan: Mapping[TrainTask, Battery], compact: bool = False
) -> list[Run]:
    """`compact` scores each agent as a compact file holds it."""
    attacked: dict[TrainTask, dict[int, ScoreTask]] = {}

    def attack(train: Task[Any], trained: Any) -> Iterator[ScoreTask]:
        if isinstance(train, TrainTask):
            paths = train.unpack(trained, runner.store.root / train.key)
            if compact:
                paths = {seed: _compacted(path) for seed, path in paths.items()}
            attacked[train] = {
                seed: paper_task(Source.from_file(path), train.env, plan[train], runner.compute)
                for seed, path in paths.items()
            }
            yield from attacked[train].values()

    unfinished = [train for train in plan if not runner.store.read(train.key, Trained)]
    later = sum(
        plan[train].seconds_after(train.recipe, get_environment(train.env)) * len(train.seeds)
        for train in unfinished
    )
    outcomes = runner.run(list(plan), attack, later)
    for train in plan:
        if faults := outcomes[train.key].faults:
            raise divergence(faults, train.agent)
    return [
        Run(train, outcomes[train.key].curves[seed], task, outcomes[task.key])
        for train in plan
        for seed, task in attacked[train].items()
    ]
