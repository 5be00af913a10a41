"""Train, and attack each agent as soon as it is ready."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sarl_bench.compute import Compute
from sarl_bench.envs.lookup import get_environment
from sarl_bench.errors import NotFiniteError
from sarl_bench.evaluation.results import Scores
from sarl_bench.evaluation.threats import make_threat
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.scoring import ScoreTask, attack_seconds
from sarl_bench.tasks.sources import Source
from sarl_bench.tasks.task import Task
from sarl_bench.tasks.training import Trained, TrainTask


@dataclass(frozen=True)
class Battery:
    """What to measure on an agent, in the paper's threat model."""

    attacks: tuple[str, ...]
    metrics: tuple[str, ...] = ()
    episodes: int = 50
    seed: int = 0

    def task(self, source: Source, env: str, compute: Compute) -> ScoreTask:
        threat = make_threat("own", source.agent, source.environment(env))
        return ScoreTask(
            compute, source, env, threat, self.attacks, self.episodes, self.seed, self.metrics
        )

    def seconds(self, env: str) -> float:
        return sum(attack_seconds(a, get_environment(env), self.episodes) for a in self.attacks)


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


def train_and_attack(runner: Runner, plan: Mapping[TrainTask, Battery]) -> list[Run]:
    attacked: dict[TrainTask, dict[int, ScoreTask]] = {}

    def attack(train: Task[Any], trained: Any) -> Iterator[ScoreTask]:
        if isinstance(train, TrainTask):
            paths = train.unpack(trained, runner.store.root / train.key)
            attacked[train] = {
                seed: plan[train].task(Source.from_file(path), train.env, runner.compute)
                for seed, path in paths.items()
            }
            yield from attacked[train].values()

    unfinished = [train for train in plan if not runner.store.read(train.key, Trained)]
    later = sum(plan[train].seconds(train.env) * len(train.seeds) for train in unfinished)
    outcomes = runner.run(list(plan), attack, later)
    for train in plan:
        if faults := outcomes[train.key].faults:
            raise divergence(faults, train.agent)
    return [
        Run(train, outcomes[train.key].curves[seed], task, outcomes[task.key])
        for train in plan
        for seed, task in attacked[train].items()
    ]
