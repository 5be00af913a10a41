"""The commands for the paper's tables and our references."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from sarl_bench.cli import options
from sarl_bench.cli.options import api
from sarl_bench.cli.output import emit


def reproduce(
    table: Annotated[list[str] | None, Option(help="A table's number.", show_default="all")] = None,
    env: Annotated[list[str] | None, Option(help="Only these environments.")] = None,
    agent: Annotated[list[str] | None, Option(help="Only these agents.")] = None,
    retrain: Annotated[str, Option(help="none, default (Hopper's PPO agents) or all.")] = "default",
    seeds: Annotated[int, Option(help="New seeds for each retrained row.")] = 1,
    released: Annotated[
        Path | None, Option(help="Judge the authors' agents in this folder.")
    ] = None,
    preset: options.Preset = None,
    workers: options.Workers = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    out: options.Out = Path("results"),
    as_json: options.Json = False,
) -> None:
    """Reproduce the paper's tables, with a verdict in each cell."""
    from sarl_bench.report.console import console
    from sarl_bench.report.layout import tally
    from sarl_bench.report.terminal_tables import print_cells, print_claims

    screen = console(stderr=as_json)
    done = api.reproduce(
        table=options.listed(table),
        env=options.listed(env),
        agent=options.listed(agent),
        retrain=retrain.lower(),
        seeds=seeds,
        released=released,
        preset=preset and preset.lower(),
        workers=workers,
        device=device.lower(),
        scheduler=scheduler,
        out=out,
        show=lambda cells: print_cells(screen, cells),
    )
    print_claims(screen, done.claims)
    screen.print(f"Cells: {tally(done.cells)}. Tables and {done.files[-1].name} are in {out}.")
    if as_json:
        emit(done.model_dump_json())
    raise Exit(1 if done.failures else 0)


def references(
    agents: Annotated[str, Argument(help="One agent, or several with commas.")],
    envs: Annotated[str, Argument(help="One environment, or several with commas.")],
    seed: options.FirstSeed = 0,
    seeds: options.Seeds = 1,
    population: options.Population = None,
    preset: options.Preset = None,
    workers: options.Workers = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    out: options.Out = Path("reference_results"),
    as_json: options.Json = False,
) -> None:
    """Regenerate reference rows, or add seeds to them."""
    rows = api.references(
        agents,
        envs,
        seed=seed,
        seeds=seeds,
        population=population,
        preset=preset and preset.lower(),
        workers=workers,
        device=device.lower(),
        scheduler=scheduler,
        out=out,
    )
    emit(json.dumps({"rows": rows}) if as_json else f"Recorded {len(rows)} seed(s) in {out}.")
