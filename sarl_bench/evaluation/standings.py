"""Ranking methods by their median seed's worst case under the `fixed` threat model."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import scipy
from pydantic import BaseModel

from sarl_bench.attacks.suite import SUITE_VERSION
from sarl_bench.evaluation.scorecard import Scorecard

_BOOTSTRAP_SEEDS = 3
"""With fewer, resampling seeds says nothing, and the interval is the one over episodes."""


class Standing(BaseModel):
    """One row of the leaderboard; `low` and `high` are a 95% interval for `fixed`."""

    task: str
    rank: int | None = None
    name: str
    env: str
    yours: bool
    seeds: int
    natural: float | None
    fixed: float | None
    low: float | None
    high: float | None
    attack: str | None
    own: float | None
    notes: str
    command: str


def _seed_interval(card: Scorecard) -> tuple[float, float]:
    def lower_median(values: np.ndarray, axis: int) -> np.ndarray:
        return np.quantile(values, 0.5, axis=axis, method="lower")

    means = [seed.worst("fixed").mean for seed in card.seeds]
    low, high = scipy.stats.bootstrap(
        [means], lower_median, method="percentile", rng=0
    ).confidence_interval
    return float(low), float(high)


def _obstacles(card: Scorecard) -> list[str]:
    """Why an entry has no rank."""
    other_suite = [f"suite version {card.suite}"] * (card.suite != SUITE_VERSION)
    return card.deviations + other_suite + ["not run under fixed"] * ("fixed" not in card.threats)


def _standing(card: Scorecard, yours: bool) -> Standing:
    fixed, own = card.worst.get("fixed"), card.worst.get("own")
    low, high = (fixed.low, fixed.high) if fixed else (None, None)
    if fixed and len(card.seeds) >= _BOOTSTRAP_SEEDS:
        low, high = _seed_interval(card)
    task = card.family or card.env
    notes = ["yours"] * yours + ["single seed"] * (len(card.seeds) == 1)
    notes += [f"played in {card.env}"] * (card.env != task) + ["has warnings"] * bool(card.warnings)
    if obstacles := _obstacles(card):
        notes.append(f"not ranked: {', '.join(obstacles)}")
    return Standing(
        task=task,
        name=card.name,
        env=card.env,
        yours=yours,
        seeds=len(card.seeds),
        natural=card.clean_return,
        fixed=fixed.mean if fixed else None,
        low=low,
        high=high,
        attack=fixed.attack if fixed else None,
        own=own.mean if own else None,
        notes="; ".join(notes),
        command=card.command,
    )


def standings(shipped: Sequence[Scorecard], users: Sequence[Scorecard]) -> list[Standing]:
    """By task, the ranked entries from the best down and then the unranked ones."""
    distinct = {card.model_dump_json(): card for card in users if card not in shipped}
    cards = [(card, False) for card in shipped] + [(card, True) for card in distinct.values()]
    rows = [(bool(_obstacles(card)), _standing(card, yours)) for card, yours in cards]
    rows.sort(key=lambda r: (r[1].task, r[0], math.inf if r[1].fixed is None else -r[1].fixed))
    places: Counter[str] = Counter()
    for unranked, standing in rows:
        if not unranked:
            places[standing.task] += 1
            standing.rank = places[standing.task]
    return [standing for _, standing in rows]
