"""The `list` and `train` commands."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sarl_bench.cli import options
from sarl_bench.cli.options import api
from sarl_bench.cli.output import emit
from sarl_bench.registry import AGENTS, ATTACKS, BEST, ENVS, REGULARIZERS


def list_names(as_json: options.Json = False) -> None:
    """Show the environments, agents, regularisers and attacks."""
    names = {
        "envs": ENVS.names(),
        "agents": AGENTS.names(),
        "regularizers": REGULARIZERS.names(),
        "attacks": [*ATTACKS.names(), BEST],
    }
    lines = [f"{kind}: {', '.join(entries)}" for kind, entries in names.items()]
    emit(json.dumps(names) if as_json else "\n".join(lines))


def train(
    agent: Annotated[str, Argument(help="Such as sa-ppo-sgld; see `list`.")],
    env: Annotated[str, Argument(help="Such as hopper, or any Gymnasium id.")],
    seed: options.FirstSeed = 0,
    seeds: options.Seeds = 1,
    steps: Annotated[int | None, Option(help="Steps a seed.", show_default="the preset's")] = None,
    preset: options.Preset = None,
    settings: Annotated[list[str] | None, Option("--set", help="Such as kappa=0.3.")] = None,
    population: options.Population = None,
    workers: options.Workers = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    out: Annotated[Path | None, Option(help="A folder.", show_default="runs/AGENT-ENV")] = None,
    as_json: options.Json = False,
) -> None:
    """Train an agent. After an interruption, the same command resumes."""
    done = api.train(
        agent,
        env,
        seed=seed,
        seeds=seeds,
        steps=steps,
        preset=preset and preset.lower(),
        settings=options.assignments(settings),
        population=population,
        workers=workers,
        device=device.lower(),
        scheduler=scheduler,
        out=out,
    )
    emit(done.model_dump_json() if as_json else "\n".join(map(str, done.agents)))
