"""Each command parses its options, calls the Python API and prints. Heavy imports wait for that."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import sarl_bench
from sarl_bench.cli import options
from sarl_bench.registry import AGENTS, ATTACKS, BEST, ENVS, REGULARIZERS

# The API validates its own arguments, so strings from the shell go to it as they are.
api: Any = sarl_bench


def list_names(as_json: options.Json = False) -> None:
    """Show the environments, agents, regularisers and attacks."""
    names = {
        "envs": ENVS.names(),
        "agents": AGENTS.names(),
        "regularizers": REGULARIZERS.names(),
        "attacks": [*ATTACKS.names(), BEST],
    }
    lines = [f"{kind}: {', '.join(entries)}" for kind, entries in names.items()]
    print(json.dumps(names) if as_json else "\n".join(lines))


def train(
    agent: Annotated[str, Argument(help="Such as sa-ppo-sgld; see `list`.")],
    env: Annotated[str, Argument(help="Such as hopper, or any Gymnasium id.")],
    seed: options.FirstSeed = 0,
    seeds: options.Seeds = 1,
    steps: Annotated[int | None, Option(help="Steps a seed.", show_default="the paper's")] = None,
    settings: Annotated[list[str] | None, Option("--set", help="Such as kappa=0.3.")] = None,
    population: options.Population = 4,
    workers: options.Workers = None,
    device: options.Device = "cpu",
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
        settings=options.assignments(settings),
        population=population,
        workers=workers,
        device=device,
        out=out,
    )
    print(done.model_dump_json() if as_json else "\n".join(map(str, done.agents)))


def score(
    file: options.AgentFile,
    env: options.Env = None,
    attacks: Annotated[list[str] | None, Option(help="A,B,...", show_default="the suite")] = None,
    episodes: options.Episodes = 50,
    epsilon: Annotated[list[str] | None, Option(help="Several radii draw a curve.")] = None,
    threat: Annotated[str | None, Option(help="own or fixed.", show_default="both")] = None,
    budget: Annotated[float, Option(help="Scales the effort of every search.")] = 1.0,
    seed: Annotated[int, Option(help="Seeds the searches and the episodes.")] = 0,
    name: Annotated[str | None, Option(help="The method's name on the leaderboard.")] = None,
    trace: Annotated[
        Path | None, Option(help="Save the headline attack's episodes (.npz).")
    ] = None,
    out: Annotated[Path | None, Option(help="Save the result (.json).")] = None,
    plot: Annotated[Path, Option(help="Where the curve goes.")] = Path("results/epsilon-curve.png"),
    workers: options.Workers = None,
    device: options.Device = "cpu",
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
        device=device,
    )
    screen = console(stderr=as_json)
    print_scorecard(screen, card)
    if as_json:
        print(card.model_dump_json())
    if len({(result.threat, result.epsilon) for result in card.results}) > len(card.threats):
        from sarl_bench.report.plots import epsilon_curve, save

        save(epsilon_curve(card), plot)
        screen.print(f"Return against epsilon: {plot}")


def certify(
    file: options.AgentFile,
    env: options.Env = None,
    method: Annotated[str, Option(help="tightest, ibp, crown-ibp or crown.")] = "tightest",
    episodes: options.Episodes = 50,
    epsilon: Annotated[float | None, Option(help="The radius.", show_default="standard")] = None,
    threat: Annotated[str | None, Option(help="own or fixed.", show_default="own")] = None,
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
    print(done.model_dump_json() if as_json else done.describe())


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
        print(board.model_dump_json())


def verify(
    entry: Annotated[Path, Argument(help="A result file that `score --out` wrote.")],
    file: options.AgentFile,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Score an agent again and check it against a leaderboard entry."""
    done = api.verify(entry, file, workers=workers)
    print(done.model_dump_json() if as_json else "\n".join(map(str, done.checks)))
    raise Exit(0 if done.passed else 1)


def reproduce(
    table: Annotated[list[str] | None, Option(help="A table's number.", show_default="all")] = None,
    env: Annotated[list[str] | None, Option(help="Only these environments.")] = None,
    agent: Annotated[list[str] | None, Option(help="Only these agents.")] = None,
    retrain: Annotated[str, Option(help="none, default (Hopper's PPO agents) or all.")] = "default",
    seeds: Annotated[int, Option(help="New seeds for each retrained row.")] = 1,
    released: Annotated[
        Path | None, Option(help="Judge the authors' agents in this folder.")
    ] = None,
    workers: options.Workers = None,
    device: options.Device = "cpu",
    out: options.Out = Path("results"),
    as_json: options.Json = False,
) -> None:
    """Reproduce the paper's tables, with a verdict in each cell."""
    from sarl_bench.report.console import console
    from sarl_bench.report.terminal_tables import print_cells, print_claims

    screen = console(stderr=as_json)
    done = api.reproduce(
        table=options.listed(table),
        env=options.listed(env),
        agent=options.listed(agent),
        retrain=retrain.lower(),
        seeds=seeds,
        released=released,
        workers=workers,
        device=device,
        out=out,
        show=lambda cells: print_cells(screen, cells),
    )
    print_claims(screen, done.claims)
    counts = Counter(cell.verdict for cell in done.cells).most_common()
    screen.print(
        f"Cells: {', '.join(f'{n} {verdict}' for verdict, n in counts)}. Written to {out}."
    )
    if as_json:
        print(done.model_dump_json())
    raise Exit(1 if done.failures else 0)


def references(
    agents: Annotated[str, Argument(help="One agent, or several with commas.")],
    envs: Annotated[str, Argument(help="One environment, or several with commas.")],
    seed: options.FirstSeed = 0,
    seeds: options.Seeds = 1,
    population: options.Population = 4,
    workers: options.Workers = None,
    device: options.Device = "cpu",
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
        workers=workers,
        device=device,
        out=out,
    )
    print(json.dumps({"rows": rows}) if as_json else f"Recorded {len(rows)} seed(s) in {out}.")


COMMANDS: dict[str, Callable[..., None]] = {
    "list": list_names,
    "train": train,
    "score": score,
    "certify": certify,
    "leaderboard": leaderboard,
    "verify": verify,
    "reproduce": reproduce,
    "references": references,
}
