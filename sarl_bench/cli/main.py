"""The `sarl-bench` command. Exit status: 0 success, 1 a failed verdict, 2 bad input."""

import logging
import sys
from typing import Annotated

import typer

from sarl_bench.cli import recording, reproducing, scoring, tabular, training
from sarl_bench.cli.output import reserve_stdout
from sarl_bench.errors import SarlError
from sarl_bench.user_code import import_user_module

app = typer.Typer(
    help="The benchmark for reinforcement learning under attacks on observations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _plugins(
    plugin: Annotated[
        list[str] | None,
        typer.Option(help="Import this module or file first, for what it registers."),
    ] = None,
) -> None:
    for module in plugin or ():
        import_user_module(module)


app.command("list")(training.list_names)
app.command()(training.train)
app.command()(scoring.score)
app.command()(scoring.certify)
app.command()(scoring.leaderboard)
app.command()(scoring.verify)
app.command()(recording.record)
app.command()(reproducing.reproduce)
app.command()(reproducing.references)
app.command()(tabular.tabular)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    if "--json" in sys.argv:
        reserve_stdout()
    try:
        app()
    except SarlError as error:
        sys.exit(_refuse(str(error)))
    except OSError as error:
        sys.exit(_refuse(f"{error}. Check the path and the free space; finished work is kept."))


def _refuse(message: str) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return 2
