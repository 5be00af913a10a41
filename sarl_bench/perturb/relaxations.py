"""Lines that enclose an activation over an interval, for CROWN."""

from typing import NamedTuple

import torch
from torch import Tensor

from sarl_bench.policies.network import Activation

# A chord over a narrower interval is mostly rounding error. Flattening it keeps it sound.
_MIN_WIDTH = 1e-4


class Line(NamedTuple):
    slope: Tensor
    intercept: Tensor


def tangent_slope(reach: Tensor) -> Tensor:
    """At least, and within 1% of, the slope of the tangent to tanh through (-reach, tanh -reach).

    The tangent touches at a point d where sinh 2d is a little above the reach; the last term is
    fitted to that excess from below. A steeper line is still sound. Unlike a table of touch
    points, a formula vectorises and has a gradient.
    """
    square = reach * reach
    excess = square / (7.7 + square * (1.75 + 0.29 * reach.abs()))
    return 2 / (1 + (1 + square * (1 + excess)).sqrt())


def _tanh_lines(lower: Tensor, upper: Tensor) -> tuple[Line, Line]:
    """On one side of zero, the chord and the middle tangent; across it, a tangent from each end."""
    middle = (lower + upper) / 2
    at_lower, at_middle, at_upper = lower.tanh(), middle.tanh(), upper.tanh()
    chord = (at_upper - at_lower) / (upper - lower).clamp(min=_MIN_WIDTH)
    tangent = 1 - at_middle * at_middle
    tangent_intercept = at_middle - tangent * middle
    # Masks of floats compile to vector code; `where` on stored booleans does not.
    concave, convex = (lower >= 0).to(lower.dtype), (upper < 0).to(lower.dtype)
    crossing = 1 - concave - convex

    chord_below, from_upper = concave * chord, crossing * tangent_slope(upper)
    chord_above, from_lower = convex * chord, crossing * tangent_slope(lower)
    below = Line(
        convex * tangent + chord_below + from_upper,
        convex * tangent_intercept
        + (concave * at_lower - chord_below * lower)
        + (crossing * at_upper - from_upper * upper),
    )
    above = Line(
        concave * tangent + chord_above + from_lower,
        concave * tangent_intercept
        + (convex * at_upper - chord_above * upper)
        + (crossing * at_lower - from_lower * lower),
    )
    return below, above


def _relu_lines(lower: Tensor, upper: Tensor) -> tuple[Line, Line]:
    crossing = (lower < 0) & (upper > 0)
    chord = upper / torch.where(crossing, upper - lower, 1.0)
    below = Line((upper > -lower).to(lower.dtype), torch.zeros_like(lower))
    above = Line(
        torch.where(crossing, chord, below.slope), torch.where(crossing, -chord * lower, 0.0)
    )
    return below, above


LINES = {"tanh": _tanh_lines, "relu": _relu_lines}


def enclosing_lines(activation: Activation, lower: Tensor, upper: Tensor) -> tuple[Line, Line]:
    """The lines below and above the activation on [lower, upper], element by element."""
    return LINES[activation](lower, upper)
