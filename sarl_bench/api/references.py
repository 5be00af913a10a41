"""`references`: regenerate or extend our stored seeds."""

from pathlib import Path
from typing import Any

from sarl_bench.algorithms.trainer import Preset
from sarl_bench.api.arguments import (
    Names,
    Population,
    Seed,
    SeedCount,
    Workers,
    check_writable,
    checked,
)
from sarl_bench.compute import DeviceChoice
from sarl_bench.envs.atari import check_installed
from sarl_bench.envs.lookup import get_environment
from sarl_bench.errors import InputError
from sarl_bench.evaluation.references import References
from sarl_bench.tasks.reference_runs import add_references
from sarl_bench.tasks.reproduction import FIRST_RETRAINING_SEED
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.training import training_tasks


@checked
def references(
    agents: Names,
    envs: Names,
    *,
    seed: Seed = 0,
    seeds: SeedCount = 1,
    population: Population | None = None,
    preset: Preset | None = None,
    workers: Workers | None = None,
    device: DeviceChoice = "auto",
    scheduler: str | None = None,
    out: Path = Path("reference_results"),
) -> list[dict[str, Any]]:
    """Train at full length, run the paper's attacks, and record one row a seed in `out`."""
    if seed + seeds > FIRST_RETRAINING_SEED:
        raise InputError(f"Seeds from {FIRST_RETRAINING_SEED} on are kept for retraining checks.")
    check_writable(out)
    for env in envs:
        check_installed(get_environment(env))
    runner, numbers = Runner.configured(workers, device, scheduler), range(seed, seed + seeds)
    tasks = [
        task
        for env in envs
        for agent in agents
        for task in training_tasks(
            agent, env, numbers, runner.compute, population=population, preset=preset
        )
    ]
    return add_references(runner, References(out), tasks)
