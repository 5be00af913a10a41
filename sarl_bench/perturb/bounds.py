"""The inner maximisation by convex relaxation: IBP, CROWN-IBP and CROWN."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from sarl_bench.perturb.box import Box
from sarl_bench.perturb.leads import best_rival
from sarl_bench.perturb.relaxations import enclosing_lines
from sarl_bench.policies.network import Network, activate


class Interval(NamedTuple):
    """Bounds on a layer's output over a box, each [members, batch, out]."""

    lower: Tensor
    upper: Tensor

    def deviation(self, value: Tensor) -> Tensor:
        """How far the output can be from `value`, which lies in the interval."""
        return torch.maximum(self.upper - value, value - self.lower)


_MANY_FUNCTIONS = 100

# Inside this module, intervals are [members, features, batch], as the layers compute them.


def _propagate(network: Network, box: Box) -> list[Interval]:
    """IBP's interval after every linear layer: the center goes to Wc + b, the radius to |W|r."""
    box = box.symmetric()
    members, _, size = box.center.shape
    rows = box.radius.shape[1] if box.radius.ndim == 3 else 1
    center, radius = box.center.mT, box.radius.expand(members, rows, size).mT
    intervals: list[Interval] = []
    for layer in network.layers:
        if intervals:
            lower, upper = (activate(network.activation, end) for end in intervals[-1])
            center, radius = (upper + lower) / 2, (upper - lower) / 2
        center, radius = layer(center), replace(layer, weight=layer.weight.abs()).multiply(radius)
        intervals.append(Interval(center - radius, center + radius))
    return intervals


def _upper_bound(
    network: Network, box: Box, hidden: Sequence[Interval], coefficients: Tensor, constant: Tensor
) -> Tensor:
    """CROWN's backward pass, for affine functions of the last hidden layer with these ranges.

    Each is bounded above by an affine function of the layer before, down to the input.

    Args:
        coefficients: [members, features, functions, batch or 1].
        constant: [members, functions, batch or 1].
    """
    for layer, interval in zip(network.layers[: len(hidden)][::-1], hidden[::-1], strict=True):
        below, above = enclosing_lines(network.activation, *interval)
        bias = layer.offsets(interval.lower.shape[1])
        low, high = (line.intercept + line.slope * bias for line in (below, above))
        if coefficients.shape[3] == 1 and coefficients.shape[2] > _MANY_FUNCTIONS:
            # Scaling the weights and not the many functions spares a matrix for each state.
            constant = constant + _dot_line(coefficients, low, high)
            scaled_weights = (
                layer.weight.unsqueeze(3) * line.slope.unsqueeze(2) for line in (below, above)
            )
            coefficients = _dot_line(coefficients, *scaled_weights).transpose(1, 2)
            continue
        constant = constant + _times_line(coefficients, low, high).sum(1)
        scaled = _times_line(coefficients, below.slope, above.slope)
        coefficients = layer.multiply_transposed(scaled.flatten(2)).unflatten(2, scaled.shape[2:])
    return constant + _times_line(coefficients, *(end.mT for end in box.ends)).sum(1)


def _substitute_back(network: Network, box: Box, hidden: Sequence[Interval]) -> Interval:
    """Bounds on the linear layer that follows: each output and its negative is bounded above."""
    last = network.layers[len(hidden)]
    coefficients = torch.cat([last.weight.mT, -last.weight.mT], 2).unsqueeze(3)
    constant = torch.cat([last.bias, -last.bias], 1).unsqueeze(2)
    upper, negated_lower = _upper_bound(network, box, hidden, coefficients, constant).chunk(2, 1)
    return Interval(-negated_lower, upper)


def _times_line(coefficients: Tensor, below: Tensor, above: Tensor) -> Tensor:
    """Positive coefficients multiply `above` and negative ones `below`."""
    return coefficients * below.unsqueeze(2) + coefficients.relu() * (above - below).unsqueeze(2)


def _dot_line(coefficients: Tensor, below: Tensor, above: Tensor) -> Tensor:
    """`_times_line` summed over features, as products, for coefficients that all states share."""
    shared = coefficients.squeeze(3).mT
    total = shared @ below.flatten(2) + shared.relu() @ (above - below).flatten(2)
    return total.unflatten(2, below.shape[2:])


def _finish(network: Network, bounds: Interval) -> Interval:
    return Interval(*((end.tanh() if network.squash else end).mT for end in bounds))


def ibp(network: Network, box: Box) -> Interval:
    """Interval bound propagation (Gowal et al., 2018)."""
    return _finish(network, _propagate(network, box)[-1])


def crown_ibp(network: Network, box: Box, ibp_weight: Tensor | float = 0.0) -> Interval:
    """w * IBP + (1 - w) * CROWN-IBP (Zhang et al., 2020), with w = `ibp_weight`."""
    *hidden, loose = _propagate(network, box)
    tight = _substitute_back(network, box, hidden)
    mixed = (t + ibp_weight * (i - t) for t, i in zip(tight, loose, strict=True))
    return _finish(network, Interval(*mixed))


def _crown_ranges(network: Network, box: Box, layers: int) -> list[Interval]:
    # IBP is exact on the first layer.
    intervals = _propagate(replace(network, layers=network.layers[:1]), box)[:layers]
    for _ in range(1, layers):
        intervals.append(_substitute_back(network, box, intervals))
    return intervals


def crown(network: Network, box: Box) -> Interval:
    """CROWN (Zhang et al., 2018): each hidden range has its own backward pass. No convolutions."""
    return _finish(network, _crown_ranges(network, box, len(network.layers))[-1])


def scheduled_bounds(network: Network, box: Box, ibp_weight: Tensor | None) -> Interval:
    """The bounds used in training. None stands for a weight of 1, which skips the CROWN pass."""
    return ibp(network, box) if ibp_weight is None else crown_ibp(network, box, ibp_weight)


def lead_bound(
    network: Network,
    box: Box,
    choice: Tensor,
    ibp_weight: Tensor | float | None,
    crown_ranges: bool = False,
) -> Tensor:
    """[members, batch]: an upper bound on max over x and a != a* of Q(x, a) - Q(x, a*).

    The differences are folded into the last layer, so what all actions share cancels.

    Args:
        choice: a* as a one-hot [members, batch, action].
        ibp_weight: As in `scheduled_bounds`.
        crown_ranges: Whether hidden ranges come from CROWN and not from IBP.
    """
    last, picks, depth = network.layers[-1], choice.mT, len(network.layers) - 1
    coefficients = last.weight.mT.unsqueeze(3) - last.multiply_transposed(picks).unsqueeze(2)
    constant = last.bias.unsqueeze(2) - last.bias.unsqueeze(1) @ picks
    hidden = _crown_ranges(network, box, depth) if crown_ranges else _propagate(network, box)[:-1]
    ends = [activate(network.activation, end) for end in hidden[-1]] if hidden else None
    bound = constant + _times_line(coefficients, *(ends or (e.mT for e in box.ends))).sum(1)
    if ibp_weight is not None:
        tight = _upper_bound(network, box, hidden, coefficients, constant)
        bound = tight + ibp_weight * (bound - tight)
    return best_rival(bound.mT, choice)
