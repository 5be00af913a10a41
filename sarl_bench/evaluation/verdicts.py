"""Deciding whether a measurement agrees with its reference."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from sarl_bench.envs.base import Array
from sarl_bench.evaluation.results import Result

Verdict = Literal["pass", "fail", "inconclusive", "differs", "stronger", "not-run"]

STANDARD_ERRORS = 3
RELATIVE_FLOOR = 0.02
"""Cells with almost no spread still move by a fraction of a percent between simulator builds."""
PREDICTION_LEVEL = 0.995
"""A default run judges nine primary cells, so at most 4.5% of honest runs should fail."""


class Sample(NamedTuple):
    """A mean return with the population std of its episodes."""

    mean: float
    std: float
    episodes: int

    @classmethod
    def of(cls, result: Result) -> Sample:
        return cls(result.mean, result.std, result.episodes)


class Band(NamedTuple):
    """Where a measurement may fall, around its reference."""

    reference: float
    margin: float

    @property
    def low(self) -> float:
        return self.reference - self.margin

    @property
    def high(self) -> float:
        return self.reference + self.margin

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


def episode_band(ours: Sample, theirs: Sample, search_spread: float = 0.0) -> Band:
    """For one agent attacked twice: 3 pooled standard errors plus 2%.

    Args:
        search_spread: How much a scan's result moves with its critics' seeds. Both sides have it.
    """
    # Pooled, since two episodes that happen to be equal do not show that there is no spread.
    squares = ours.episodes * ours.std**2 + theirs.episodes * theirs.std**2
    pooled = squares / max(ours.episodes + theirs.episodes - 2, 1)
    variance = pooled * (1 / ours.episodes + 1 / theirs.episodes) + 2 * search_spread**2
    margin = STANDARD_ERRORS * math.sqrt(variance) + RELATIVE_FLOOR * abs(theirs.mean)
    return Band(theirs.mean, margin)


def prediction_band(stored: Array, new_seeds: int = 1) -> Band:
    """Student's prediction interval for the mean of new seeds; it needs two stored ones."""
    count, mean = len(stored), float(np.mean(stored))
    if count < 2:
        return Band(mean, math.inf)
    spread = np.std(stored, ddof=1) * math.sqrt(1 / count + 1 / new_seeds)
    return Band(mean, float(stdtrit(count - 1, (1 + PREDICTION_LEVEL) / 2) * spread))


def broken_return(reference: float, natural: float) -> float:
    """What a broken run would give: an attack that does nothing, or an agent that earns nothing."""
    return natural if reference < natural - abs(natural) / 4 else 0.0


def judge(value: float, band: Band, broken: float, may_be_stronger: bool = False) -> Verdict:
    """`broken` is a value that the band must exclude for agreement to mean anything."""
    if band.holds(value):
        return "inconclusive" if band.holds(broken) else "pass"
    return "stronger" if may_be_stronger and value < band.low else "fail"
