"""The commands that score agents and rank the scores."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from sarl_bench.cli import options
from sarl_bench.cli.options import api
from sarl_bench.cli.output import emit
from sarl_bench.registry import PAPER_EPISODES


def score(
    file: options.AgentFile,
    env: options.Env = None,
    attacks: Annotated[list[str] | None, Option(help="A,B,...", show_default="the suite")] = None,
    episodes: options.Episodes = PAPER_EPISODES,
    epsilon: Annotated[list[str] | None, Option(help="Several radii draw a curve.")] = None,
    threat: Annotated[str | None, Option(help="own or fixed.", show_default="both")] = None,
    budget: options.Budget = 1.0,
    seed: Annotated[int, Option(help="Seeds the searches and the episodes.")] = 0,
    name: Annotated[str | None, Option(help="The method's name on the leaderboard.")] = None,
    trace: Annotated[
        Path | None, Option(help="Save the headline attack's episodes (.npz).")
    ] = None,
    out: Annotated[Path | None, Option(help="Save the result (.json).")] = None,
    plot: Annotated[Path, Option(help="Where the curve goes.")] = Path("results/epsilon-curve.png"),
    workers: options.Workers = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Attack an agent and report the return that it keeps."""
    from sarl_bench.report.console import console
    from sarl_bench.report.terminal_scores import print_scorecard

    card = api.score(
        file,
        env,
        attacks=options.listed(attacks),
        episodes=episodes,
        epsilon=options.listed(epsilon),
        threat=threat and threat.lower(),
        budget=budget,
        seed=seed,
        name=name,
        trace=trace,
        out=out,
        workers=workers,
        device=device.lower(),
        scheduler=scheduler,
    )
    screen = console(stderr=as_json)
    print_scorecard(screen, card)
    if as_json:
        emit(card.model_dump_json())
    if len({(result.threat, result.epsilon) for result in card.results}) > len(card.threats):
        from sarl_bench.report.figures import save
        from sarl_bench.report.plots import epsilon_curve

        save(epsilon_curve(card), plot)
        screen.print(f"Return against epsilon: {plot}")


def certify(
    file: options.AgentFile,
    env: options.Env = None,
    method: Annotated[str, Option(help="tightest, ibp, crown-ibp or crown.")] = "tightest",
    episodes: options.Episodes = PAPER_EPISODES,
    epsilon: options.Epsilon = None,
    threat: options.Threat = None,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Bound how far any attack can move one action."""
    done = api.certify(
        file,
        env,
        method=method.lower(),
        episodes=episodes,
        epsilon=epsilon,
        threat=threat and threat.lower(),
        workers=workers,
    )
    emit(done.model_dump_json() if as_json else done.describe())


def leaderboard(
    entries: Annotated[list[Path] | None, Argument(help="More result files or folders.")] = None,
    env: Annotated[str | None, Option(help="Only this environment.")] = None,
    out: Annotated[Path, Option(help="The page, or its folder.")] = Path(
        "results/leaderboard.html"
    ),
    as_json: options.Json = False,
) -> None:
    """Rank the reference agents and your own scores; write an HTML page and a CSV file."""
    from sarl_bench.report.console import console
    from sarl_bench.report.terminal_scores import print_standings

    board = api.leaderboard(entries or [], env=env, out=out)
    screen = console(stderr=as_json)
    print_standings(screen, board.entries)
    screen.print(f"Written to {' and '.join(map(str, board.files))}.")
    if as_json:
        emit(board.model_dump_json())


def verify(
    entry: Annotated[Path, Argument(help="A result file that `score --out` wrote.")],
    file: options.AgentFile,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Score an agent again and check it against a leaderboard entry."""
    done = api.verify(entry, file, workers=workers)
    emit(done.model_dump_json() if as_json else "\n".join(map(str, done.checks)))
    raise Exit(0 if done.passed else 1)
