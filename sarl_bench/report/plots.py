"""Plots of scores."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from sarl_bench.evaluation.scorecard import Scorecard
from sarl_bench.evaluation.standings import Standing

_LONGEST_LABEL = 36


def epsilon_curve(card: Scorecard) -> Figure:
    """The worst case at each radius, with its interval, under each threat model."""
    figure = Figure((6.4, 4), layout="constrained")
    axes, seed = figure.subplots(), card.median_seed
    for threat in card.threats:
        radii = sorted({result.epsilon for result in seed.results if result.threat == threat})
        rows = [seed.worst(threat, epsilon) for epsilon in radii]
        axes.plot(radii, [row.mean for row in rows], marker="o", label=f"worst case, {threat}")
        lows, highs = [r.low or r.mean for r in rows], [r.high or r.mean for r in rows]
        axes.fill_between(radii, lows, highs, alpha=0.2)
    if card.clean_return is not None:
        axes.axhline(card.clean_return, color="grey", linestyle="--", label="natural")
    axes.set(xlabel="ε", ylabel="return")
    axes.set_title(f"{card.name} on {card.env}", parse_math=False)
    axes.legend()
    return figure


def standings_chart(rows: Sequence[Standing]) -> Figure:
    """For each entry, the natural return behind what is left of it."""
    figure = Figure((9, 1.1 + 0.32 * len(rows)), layout="constrained")
    axes = figure.subplots()

    def column(name: str) -> list[float]:
        values = (getattr(row, name) for row in rows)
        return [float("nan") if value is None else value for value in values]

    places = range(len(rows))
    axes.barh(places, column("natural"), 0.7, color="#d9dee5", label="natural")
    axes.barh(places, column("fixed"), 0.7, color="#2f6db5", label="worst case, fixed")
    axes.hlines(places, column("low"), column("high"), color="black", label="95% interval")
    axes.plot(column("own"), places, "D", color="#e08214", markersize=5, label="worst case, own")
    axes.set_yticks(places, [row.name[:_LONGEST_LABEL] for row in rows], parse_math=False)
    axes.set(xlabel="return", ylim=(len(rows) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure
