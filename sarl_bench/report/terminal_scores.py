"""Scores and rankings in the terminal."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console

from sarl_bench.evaluation.scorecard import Scorecard
from sarl_bench.evaluation.standings import Standing
from sarl_bench.report.console import print_table
from sarl_bench.report.numbers import interval, number, with_spread


def print_scorecard(screen: Console, card: Scorecard) -> None:
    title = f"{card.name} on {card.env}, {card.provenance.episodes} episodes"
    if card.seeds[1:]:
        title += f"; seed {card.median_seed.seed}, the median of {len(card.seeds)}"
    rows = [
        [r.threat, f"{r.epsilon:g}", r.attack, with_spread(r.mean, r.std), f"{r.search_steps:,}"]
        for r in card.results
    ]
    print_table(screen, title, ["threat", "epsilon", "attack", "return", "search steps"], rows)
    for threat, worst in card.worst.items():
        bounds = interval(worst.low, worst.high)
        screen.print(f"Worst case under {threat}: {number(worst.mean)} {bounds} by {worst.attack}")
    for warning in card.warnings:
        screen.print(f"Warning: {warning}", style="yellow")
    if card.deviations:
        screen.print(f"Not comparable with the leaderboard: {'; '.join(card.deviations)}.")


def print_standings(screen: Console, standings: Sequence[Standing]) -> None:
    header = [
        "rank",
        "method",
        "seeds",
        "natural",
        "worst (fixed)",
        "attack",
        "worst (own)",
        "notes",
    ]
    for task, group in groupby(standings, key=lambda standing: standing.task):
        rows = [
            [
                str(s.rank or "-"),
                s.name,
                str(s.seeds),
                number(s.natural),
                f"{number(s.fixed)} {interval(s.low, s.high)}",
                s.attack or "",
                number(s.own),
                s.notes,
            ]
            for s in group
        ]
        print_table(screen, task, header, rows)
