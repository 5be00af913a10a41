"""Plots of our stored seeds in one environment."""

import pandas as pd
from matplotlib.figure import Figure

from sarl_bench.registry import BEST

_PANELS = {"none": "natural return", BEST: "return under the best attack"}


def seeds_figure(seeds: pd.DataFrame, curves: pd.DataFrame, published: pd.DataFrame) -> Figure:
    """Box plots over seeds with the paper's agent marked, and learning curves.

    Args:
        seeds: Rows of `measured.csv`.
        curves: Rows of `curves.csv`.
        published: The paper's returns, with a column for each of `none` and `best`, by agent.
    """
    figure = Figure((11, 4), layout="constrained")
    *boxes, learning = figure.subplots(1, 3, width_ratios=[1, 1, 1.3])
    boxes[1].sharey(boxes[0])
    agents = list(dict.fromkeys(seeds["agent"]))
    for axes, (column, title) in zip(boxes, _PANELS.items(), strict=True):
        values = [seeds.loc[seeds["agent"] == agent, column] for agent in agents]
        labels = [f"{agent} ({len(own)})" for agent, own in zip(agents, values, strict=True)]
        axes.boxplot(values, widths=0.5, showfliers=False, medianprops={"color": "black"})
        for place, own in enumerate(values, 1):
            axes.plot([place] * len(own), own, ".", color=f"C{place - 1}", alpha=0.7)
        places, papers = range(1, len(agents) + 1), published[column].reindex(agents)
        axes.plot(places, papers, "kx", markersize=9, label="the paper's agent")
        axes.set_xticks(places, labels, fontsize=8, rotation=30, ha="right", rotation_mode="anchor")
        axes.set_xlabel("method (seeds)", fontsize=8)
        axes.set_title(title, fontsize=10)
    figure.legend(*boxes[0].get_legend_handles_labels(), loc="outside lower left", frameon=False)
    for agent in agents:
        own = curves[curves["agent"] == agent]
        points = own.groupby(own.groupby("seed").cumcount())
        steps, returns = points["step"].mean(), points["return"]
        # On a common axis of steps, the longest training would squeeze the others into a corner.
        share = 100 * steps / steps.max()
        learning.plot(share, returns.median(), label=f"{agent}, {steps.max() / 1e6:.0f}M steps")
        learning.fill_between(share, returns.quantile(0.25), returns.quantile(0.75), alpha=0.2)
    learning.set_title("training return: median and middle half", fontsize=10)
    learning.set_xlabel("% of training")
    lines = learning.get_legend_handles_labels()
    figure.legend(*lines, loc="outside lower right", ncols=3, frameon=False, fontsize=8)
    return figure
