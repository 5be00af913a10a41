import numpy as np
import pandas as pd
import pytest

from sarl_bench.evaluation.cells import Row, blank_cells, judge_released, judge_retrained
from sarl_bench.evaluation.claims import advantage_verdict, median_verdict
from sarl_bench.evaluation.references import References
from sarl_bench.evaluation.results import Result, Scores
from sarl_bench.evaluation.verdicts import (
    PREDICTION_LEVEL,
    Band,
    Sample,
    episode_band,
    judge,
    prediction_band,
)
from sarl_bench.registry import PAPER_ATTACKS


def test_the_episode_band_is_three_standard_errors_and_two_percent():
    band = episode_band(Sample(0, 21, 50), Sample(1000, 28, 50))
    assert band == pytest.approx((1000, 3 * 5 + 20))


def test_two_games_of_the_same_agent_seldom_leave_the_band_of_twenty():
    rng = np.random.default_rng(0)
    games = rng.choice([21.0, 20.0, 19.0], (2000, 22), p=[0.6, 0.3, 0.1])
    pairs = [[Sample(g.mean(), g.std(), len(g)) for g in np.split(row, [2])] for row in games]
    assert np.mean([not episode_band(new, old).holds(new.mean) for new, old in pairs]) < 0.01


def test_prediction_bands_cover_what_they_claim():
    draws = np.random.default_rng(0).normal(size=(8000, 4))
    misses = np.mean([not prediction_band(row[:3]).holds(row[3]) for row in draws])
    assert misses == pytest.approx(1 - PREDICTION_LEVEL, abs=0.0025)


@pytest.mark.parametrize(
    ("value", "margin", "tuned", "verdict"),
    [
        (950, 100, False, "pass"),
        (950, 2500, False, "inconclusive"),
        (800, 100, False, "fail"),
        (800, 100, True, "stronger"),
        (1200, 100, True, "fail"),
    ],
)
def test_each_verdict(value, margin, tuned, verdict):
    assert judge(value, Band(1000, margin), broken=3000, may_be_stronger=tuned) == verdict


@pytest.mark.parametrize(("mean", "verdict"), [(1500, "pass"), (2300, "differs"), (3100, "fail")])
def test_a_listed_difference_excuses_only_its_own_number(mean, verdict):
    references = References()
    entry = {"source": "released", "env": "hopper", "agent": "ppo", "column": "mad"}
    vars(references)["differences"] = pd.DataFrame(
        [entry | {"mean": 2300, "std": 99, "reason": "why"}]
    )
    common = {"threat": "own", "epsilon": 0.075, "std": 100, "episodes": 50, "search_steps": 0}
    means = dict.fromkeys(PAPER_ATTACKS, mean) | {"none": 3200}
    scores = Scores(results=[Result(attack=a, mean=m, **common) for a, m in means.items()])
    cells = blank_cells(references, 1, Row("released", "hopper", "ppo"))
    (cell,) = (cell for cell in cells if cell.attack == "mad")
    assert judge_released(references, cell, scores).verdict == verdict


def test_claims_need_enough_seeds_and_can_fail():
    seeds = pd.Series(np.arange(15.0))
    assert [median_verdict(seeds, m, 15) for m in (6.5, 99)] == ["pass", "fail"]
    assert median_verdict(seeds[:3], 99, 15) == "inconclusive"
    verdicts = [advantage_verdict(seeds + shift, seeds)[0] for shift in (8, 0.5, -8)]
    assert verdicts == ["pass", "inconclusive", "fail"]


def fails_as(row, claimed, references):
    """Whether a stored seed, judged as a retrained `claimed` agent by the other seeds, fails."""
    others = References()
    vars(others)["measured"] = references.measured.drop(row.name)
    common = {"threat": "own", "epsilon": 0.075, "std": 0, "episodes": 50, "search_steps": 0}
    results = [Result(attack=a, mean=row[a], **common) for a in ("none", *PAPER_ATTACKS)]
    scores = Scores(results=results, metrics={"log-smoothness": row["log-smoothness"]})
    cells = blank_cells(references, 1, Row("retrained", row["env"], claimed))
    return any(judge_retrained(others, cell, [scores]).verdict == "fail" for cell in cells)


@pytest.mark.parametrize("env", ["hopper", "walker2d"])
def test_leaving_out_each_stored_seed_honest_runs_pass_and_impostors_fail(env):
    references, defenses = References(), ("sa-ppo-sgld", "sa-ppo-convex")
    # Methods with few seeds have bands too wide to fail, and would flatter the rate.
    rows = [
        row for agent in ("ppo", *defenses) for _, row in references.seeds(env, agent).iterrows()
    ]
    assert np.mean([fails_as(row, row["agent"], references) for row in rows]) <= 0.05
    for claimed in defenses:
        assert {fails_as(r, claimed, references) for r in rows if r["agent"] == "ppo"} == {True}
