"""The cells of the paper's tables, each with our number, its reference and a verdict."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from sarl_bench.evaluation.references import References
from sarl_bench.evaluation.results import CERTIFIED_RATE, LOG_SMOOTHNESS, RETURN, Scores
from sarl_bench.evaluation.verdicts import (
    Band,
    Sample,
    Verdict,
    broken_return,
    episode_band,
    judge,
    prediction_band,
)
from sarl_bench.registry import BEST, PAPER_ATTACKS, PAPER_DQN_ATTACKS, PAPER_EPISODES

Origin = Literal["stored", "retrained", "released"]
_TUNED = ("rs", "rs-mad", BEST)
_PRIMARY = ("none", BEST, LOG_SMOOTHNESS, *PAPER_DQN_ATTACKS, CERTIFIED_RATE)


class Row(NamedTuple):
    """One agent in one environment, and where it comes from."""

    source: Origin
    env: str
    agent: str


class Cell(BaseModel, frozen=True):
    """`mean` is ours and `published` the paper's; the verdict compares `mean` with `reference`."""

    table: int
    env: str
    agent: str
    attack: str
    metric: str
    source: Origin
    preset: str | None = None
    mean: float | None = None
    std: float | None = None
    episodes: int | None = None
    published: float | None = None
    published_std: float | None = None
    reference: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = "not-run"
    note: str = ""

    @property
    def column(self) -> str:
        """Its name in a table's header, and among our stored seeds."""
        return self.attack if self.metric == RETURN else self.metric

    def judged(self, band: Band, verdict: Verdict, note: str = "") -> Cell:
        ends = (
            {"low": float(band.low), "high": float(band.high)} if math.isfinite(band.margin) else {}
        )
        changes = {"reference": float(band.reference), "verdict": verdict, "note": note}
        return self.model_copy(update=ends | changes)


def _number(value: Any) -> float | None:
    return None if pd.isna(value) else float(value)


def blank_cells(references: References, table: int, row: Row) -> list[Cell]:
    """The row's cells as the paper prints them, and log smoothness where we trained the agent."""
    printed = references.table(table)
    printed = printed[(printed["env"] == row.env) & (printed["agent"] == row.agent)]
    common: dict[str, Any] = {"table": table, **row._asdict()}
    cells = []
    for entry in printed.to_dict("records"):
        std = entry["std"]
        if entry["attack"] == BEST and pd.isna(std):
            std = printed.dropna(subset="std").sort_values("mean")["std"].iloc[0]
        numbers = {"published": entry["mean"], "published_std": _number(std)}
        cells.append(Cell(attack=entry["attack"], metric=entry["metric"], **numbers, **common))
    if row.source != "released" and any(cell.attack == BEST for cell in cells):
        cells.append(Cell(attack="none", metric=LOG_SMOOTHNESS, **common))
    return cells


def _measured(cell: Cell, seeds: Sequence[Scores]) -> Cell:
    if cell.metric != RETURN:
        mean = float(np.mean([scores.metrics[cell.metric] for scores in seeds]))
        return cell.model_copy(update={"mean": mean})
    results = [scores.result(cell.attack) for scores in seeds]
    mean, std = np.mean([(result.mean, result.std) for result in results], 0).tolist()
    return cell.model_copy(update={"mean": mean, "std": std, "episodes": results[0].episodes})


def _sample(cell: Cell) -> Sample:
    assert cell.mean is not None
    return Sample(cell.mean, cell.std or 0.0, cell.episodes or 1)


def _other_kind(references: References, cell: Cell) -> float:
    """The log smoothness of the other kind of agent: vanilla for a defense, and the reverse."""
    seeds = references.measured[references.measured["env"] == cell.env]
    kind = seeds["agent"].str.startswith("sa-")
    others = seeds[kind != cell.agent.startswith("sa-")]
    algorithm = "ddpg" if "ddpg" in cell.agent else "ppo"
    others = others[others["agent"].str.fullmatch(f"{algorithm}|sa-{algorithm}-.*")]
    return float(others[LOG_SMOOTHNESS].mean()) if len(others) else math.nan


def _broken(references: References, cell: Cell, reference: float, natural: float) -> float:
    if cell.metric == LOG_SMOOTHNESS:
        return _other_kind(references, cell)
    if cell.metric == CERTIFIED_RATE:
        return float(reference < 0.5)
    return broken_return(reference, natural) if cell.metric == RETURN else 0.0


def judge_released(references: References, cell: Cell, scores: Scores) -> Cell:
    """The authors' agent against their number."""
    assert cell.published is not None
    theirs = Sample(cell.published, cell.published_std or 0.0, PAPER_EPISODES)
    cell = _measured(cell, [scores])
    ours, tuned = _sample(cell), cell.attack in _TUNED
    spread = scores.result("rs" if tuned else cell.attack).findings.get("spread", 0.0)
    band = episode_band(ours, theirs, spread)
    if cell.metric != RETURN:
        band = metric_band(cell.metric, theirs.mean)
    natural = scores.result("none").mean
    verdict = judge(ours.mean, band, _broken(references, cell, theirs.mean, natural), tuned)
    if verdict == "fail":
        known = references.known_differences(cell.source, cell.env, cell.agent, cell.column)
        for entry in known.to_dict("records"):
            # A listed difference excuses only the number that was investigated.
            listed = Sample(entry["mean"], entry["std"], PAPER_EPISODES)
            if episode_band(ours, listed, spread).holds(ours.mean):
                return cell.judged(band, "differs", entry["reason"])
    return cell.judged(band, verdict)


def judge_stored(references: References, cell: Cell, scores: Scores, seed: int | None) -> Cell:
    """Our stored agent against what it scored when it was stored."""
    cell = _measured(cell, [scores])
    seeds = references.seeds(cell.env, cell.agent)
    before = seeds[seeds["seed"] == seed].iloc[0]
    if cell.metric == RETURN:
        theirs = Sample(before[cell.column], before[f"{cell.column}_std"], before["episodes"])
        spread = scores.result(cell.attack).findings.get("spread", 0.0)
        band = episode_band(_sample(cell), theirs, spread)
    else:
        band = metric_band(cell.metric, float(before[cell.column]))
    broken = _broken(references, cell, band.reference, before["none"])
    return cell.judged(band, judge(_sample(cell).mean, band, broken), cell.note)


def metric_band(metric: str, reference: float) -> Band:
    """Averages over many states, or the same ones, hardly vary: 10%, or 0.1 in a log or a rate."""
    return Band(reference, 0.1 if metric in (LOG_SMOOTHNESS, CERTIFIED_RATE) else reference / 10)


def judge_retrained(references: References, cell: Cell, seeds: Sequence[Scores]) -> Cell:
    """New seeds against our stored ones. Only a primary cell can fail."""
    cell = _measured(cell, seeds)
    stored = references.seeds(cell.env, cell.agent)
    alike = cell.preset == references.preset(cell.env, cell.agent)
    if not alike or cell.column not in stored or stored[cell.column].isna().all():
        return cell.model_copy(update={"verdict": "inconclusive", "note": "no stored seeds"})
    band = prediction_band(stored[cell.column].dropna().to_numpy(), len(seeds))
    broken = _broken(references, cell, band.reference, stored["none"].mean())
    verdict = judge(_sample(cell).mean, band, broken)
    if verdict == "fail" and cell.column not in _PRIMARY:
        return cell.judged(band, "inconclusive", "outside its interval, but not a primary cell")
    return cell.judged(band, verdict, f"{len(stored)} stored seeds")


def attacks_for(cells: Sequence[Cell]) -> tuple[str, ...]:
    """What must run to fill these cells."""
    wanted = [a for c in cells for a in (PAPER_ATTACKS if c.attack == BEST else [c.attack])]
    return tuple(dict.fromkeys(["none", *wanted]))
