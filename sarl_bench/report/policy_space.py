"""Worst-case value over the policies of the three-state example."""

import numpy as np
from matplotlib.figure import Figure

from sarl_bench.tabular.solver import worst_case
from sarl_bench.tabular.theorems import three_states, two_actions

_POINTS = 41


def policy_space(gamma: float) -> Figure:
    """A panel for each state, over the policies that act alike in S2 and S3."""
    problem, chances = three_states(gamma), np.linspace(0, 1, _POINTS)
    in_first, in_others = np.meshgrid(chances, chances)
    value = worst_case(problem, two_actions(np.stack([in_first, in_others, in_others], -1))).value
    figure = Figure((11, 3.6), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for index, (axes, state) in enumerate(zip(panels, problem.states, strict=True)):
        image = axes.pcolormesh(chances, chances, value[..., index], vmin=0, vmax=value.max())
        axes.set(title=f"from {state}", xlabel="P(A1) in S1", aspect="equal")
    panels[0].set_ylabel("P(A1) in S2 and S3")
    figure.colorbar(image, ax=panels, label="worst-case value")
    return figure
