"""The inner maximisation by convex relaxation: IBP, CROWN-IBP and CROWN."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from sarl_bench.perturb.box import Box
from sarl_bench.perturb.relaxations import enclosing_lines
from sarl_bench.policies.network import Mlp, activate


class Interval(NamedTuple):
    """Bounds on a layer's output over a box, each [members, batch, out]."""

    lower: Tensor
    upper: Tensor

    def deviation(self, value: Tensor) -> Tensor:
        """How far the output can be from `value`, which lies in the interval."""
        return torch.maximum(self.upper - value, value - self.lower)


# Inside this module, intervals are [members, features, batch], as the layers compute them.


def _propagate(network: Mlp, box: Box) -> list[Interval]:
    """IBP's interval after every linear layer: the center goes to Wc + b, the radius to |W|r."""
    members, _, size = box.center.shape
    rows = box.radius.shape[1] if box.radius.ndim == 3 else 1
    center, radius = box.center.mT, box.radius.expand(members, rows, size).mT
    intervals: list[Interval] = []
    for layer in network.layers:
        if intervals:
            lower, upper = (activate(network.activation, end) for end in intervals[-1])
            center, radius = (upper + lower) / 2, (upper - lower) / 2
        center, radius = layer(center), torch.bmm(layer.weight.abs(), radius)
        intervals.append(Interval(center - radius, center + radius))
    return intervals


def _substitute_back(network: Mlp, box: Box, hidden: Sequence[Interval]) -> Interval:
    """CROWN's backward pass for the layer that follows the hidden layers with these ranges.

    Each output and its negative is bounded above by an affine function of the layer before,
    down to the input. Coefficients are [members, features, 2 * out, batch].
    """
    *earlier, last = network.layers[: len(hidden) + 1]
    coefficients = torch.cat([last.weight.mT, -last.weight.mT], 2).unsqueeze(3)
    constant = torch.cat([last.bias, -last.bias], 1).unsqueeze(2)
    for layer, interval in zip(earlier[::-1], hidden[::-1], strict=True):
        below, above = enclosing_lines(network.activation, *interval)
        low, high = (
            line.intercept + line.slope * layer.bias.unsqueeze(2) for line in (below, above)
        )
        constant = constant + _times_line(coefficients, low, high).sum(1)
        scaled = _times_line(coefficients, below.slope, above.slope)
        coefficients = torch.bmm(layer.weight.mT, scaled.flatten(2)).unflatten(2, scaled.shape[2:])
    ends = (box.center - box.radius).mT, (box.center + box.radius).mT
    upper, negated_lower = (constant + _times_line(coefficients, *ends).sum(1)).chunk(2, 1)
    return Interval(-negated_lower, upper)


def _times_line(coefficients: Tensor, below: Tensor, above: Tensor) -> Tensor:
    """Positive coefficients multiply `above` and negative ones `below`."""
    return coefficients * below.unsqueeze(2) + coefficients.relu() * (above - below).unsqueeze(2)


def _finish(network: Mlp, bounds: Interval) -> Interval:
    return Interval(*((end.tanh() if network.squash else end).mT for end in bounds))


def ibp(network: Mlp, box: Box) -> Interval:
    """Interval bound propagation (Gowal et al., 2018)."""
    return _finish(network, _propagate(network, box)[-1])


def crown_ibp(network: Mlp, box: Box, ibp_weight: Tensor | float = 0.0) -> Interval:
    """w * IBP + (1 - w) * CROWN-IBP (Zhang et al., 2020), with w = `ibp_weight`."""
    *hidden, loose = _propagate(network, box)
    tight = _substitute_back(network, box, hidden)
    mixed = (t + ibp_weight * (i - t) for t, i in zip(tight, loose, strict=True))
    return _finish(network, Interval(*mixed))


def crown(network: Mlp, box: Box) -> Interval:
    """CROWN (Zhang et al., 2018): every hidden range comes from its own backward pass."""
    intervals: list[Interval] = []
    for _ in network.layers:
        intervals.append(_substitute_back(network, box, intervals))
    return _finish(network, intervals[-1])


def scheduled_bounds(network: Mlp, box: Box, ibp_weight: Tensor | None) -> Interval:
    """The bounds used in training. None stands for a weight of 1, which skips the CROWN pass."""
    return ibp(network, box) if ibp_weight is None else crown_ibp(network, box, ibp_weight)
