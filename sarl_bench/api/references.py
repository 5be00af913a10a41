"""`references`: regenerate or extend our stored seeds."""

import logging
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
from sarl_bench.api.score import score
from sarl_bench.compute import DeviceChoice
from sarl_bench.envs.atari import check_installed
from sarl_bench.envs.lookup import get_environment
from sarl_bench.envs.scales import fixed_scale
from sarl_bench.errors import InputError
from sarl_bench.evaluation.references import References
from sarl_bench.files import shipped_references
from sarl_bench.tasks.entries import is_current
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
    """Train at full length, run the paper's attacks, and record one row a seed in `out`.

    Each method's median agent is kept there too, with its leaderboard entry.
    """
    if seed + seeds > FIRST_RETRAINING_SEED:
        raise InputError(f"Seeds from {FIRST_RETRAINING_SEED} on are kept for retraining checks.")
    check_writable(out)
    for environment in map(get_environment, envs):
        check_installed(environment)
        if environment.epsilon is None:
            raise InputError(
                f"{environment.name} has no standard radius, so it can have no references. "
                "Use `train`, and then `score --epsilon`."
            )
    runner, numbers = Runner.configured(workers, device, scheduler), range(seed, seed + seeds)
    tasks = [
        task
        for env in envs
        for agent in agents
        for task in training_tasks(
            agent, env, numbers, runner.compute, population=population, preset=preset
        )
    ]
    if out.resolve() != shipped_references().resolve():
        logging.getLogger(__name__).warning(
            "`reproduce` and `leaderboard` read the package's references, not %s. To add to "
            "those, run this in a clone installed with `pip install -e .`.",
            out,
        )
    stored = References(out)
    rows = add_references(runner, stored, tasks)
    for env, agent in dict.fromkeys((task.env, task.agent) for task in tasks):
        path, entry = stored.agent_path(env, agent), stored.entry_path(env, agent)
        if fixed_scale(get_environment(env)) is not None and not is_current(entry, path):
            score(
                path,
                threat="fixed",
                name=f"{agent} (ours)",
                out=entry,
                workers=workers,
                device=device,
                scheduler=scheduler,
            )
    return rows
