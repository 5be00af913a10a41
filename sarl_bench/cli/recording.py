"""The `record` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from sarl_bench.cli import options
from sarl_bench.cli.options import api
from sarl_bench.cli.output import emit


def record(
    file: options.AgentFile,
    env: options.Env = None,
    attack: Annotated[
        str | None, Option(help="See `list`.", show_default="search or pgd10")
    ] = None,
    epsilon: options.Epsilon = None,
    threat: options.Threat = None,
    budget: options.Budget = 1.0,
    seed: Annotated[int, Option(help="Seeds the search and the episode.")] = 0,
    steps: Annotated[int, Option(help="The most steps to show.")] = 1000,
    out: Annotated[Path, Option(help="The GIF.")] = Path("results/episode.gif"),
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Write a GIF of one episode, clean beside attacked."""
    done = api.record(
        file,
        env,
        attack=attack,
        epsilon=epsilon,
        threat=threat and threat.lower(),
        budget=budget,
        seed=seed,
        steps=steps,
        out=out,
        workers=workers,
    )
    emit(done.model_dump_json() if as_json else str(done.file))
