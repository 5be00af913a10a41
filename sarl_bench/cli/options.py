"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import sarl_bench
from sarl_bench.errors import InputError

# The API validates its own arguments, so strings from the shell go to it as they are.
api: Any = sarl_bench

Json = Annotated[bool, Option("--json", help="Print one JSON object on stdout.")]
Workers = Annotated[int | None, Option(help="Cores to use.", show_default="all")]
Device = Annotated[str, Option(help="Where networks are updated: cpu, cuda or auto.")]
Scheduler = Annotated[str | None, Option(help="Send the tasks to this Dask scheduler.")]
FirstSeed = Annotated[int, Option(help="The first seed.")]
Seeds = Annotated[int, Option(help="How many seeds.")]
Population = Annotated[int | None, Option(help="How many seeds train as one batched computation.")]
Preset = Annotated[str | None, Option(help="For DQN agents: short or paper.", show_default="short")]
AgentFile = Annotated[
    str,
    Argument(
        help="An agent file, a folder of seeds, a released checkpoint, a Stable-Baselines3 zip, "
        "or module:function."
    ),
]
Env = Annotated[str | None, Option(help="Such as hopper or Hopper-v5.", show_default="the agent's")]
Episodes = Annotated[int, Option(help="Episodes to report on.")]
Epsilon = Annotated[float | None, Option(help="The radius.", show_default="standard")]
Threat = Annotated[str | None, Option(help="own or fixed.", show_default="own")]
Budget = Annotated[float, Option(help="Scales the effort of every search.")]
Out = Annotated[Path, Option(help="The folder to write in.")]


def listed(values: list[str] | None) -> list[str] | None:
    """An option may be repeated, or hold several values with commas between them."""
    return None if not values else " ".join(values).replace(",", " ").split()


def assignments(pairs: list[str] | None) -> dict[str, str | list[str]]:
    """`--set name=value` pairs; a value with commas is a list."""
    settings: dict[str, str | list[str]] = {}
    for pair in pairs or ():
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"--set takes name=value, such as kappa=0.3, not {pair!r}.")
        items = value.strip("[](),").split(",")
        settings[name.lower().replace("-", "_")] = items if "," in value else value
    return settings
