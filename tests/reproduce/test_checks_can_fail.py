"""Each planted fault must turn its row red."""

import mujoco
import pytest

import sarl_bench
from sarl_bench.attacks.uniform import random
from sarl_bench.compute import Compute
from sarl_bench.envs import physics
from sarl_bench.evaluation.cells import Row, blank_cells, judge_retrained
from sarl_bench.evaluation.references import References
from sarl_bench.evaluation.results import LOG_SMOOTHNESS
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.pipeline import paper_task
from sarl_bench.tasks.reproduction import fill_released
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.sources import Source


@pytest.fixture
def verdict_of(released):
    """Judges one cell of the authors' Hopper PPO, in this process so that a planted fault holds."""
    references, row = References(), Row("released", "hopper", "ppo")

    def verdict(attack):
        rows = {row: [c for c in blank_cells(references, 1, row) if c.column == attack]}
        (cell,) = fill_released(Runner(workers=1), references, rows, released())
        return cell.verdict

    return verdict


def test_honest_cells_pass(verdict_of):
    assert [verdict_of("none"), verdict_of("mad")] == ["pass", "pass"]


def test_a_mad_that_is_really_random_fails(verdict_of, monkeypatch):
    monkeypatch.setattr("sarl_bench.attacks.mad.mad", random)
    assert verdict_of("mad") == "fail"


def test_stock_physics_fails(verdict_of, monkeypatch):
    def stock(file):
        return mujoco.MjModel.from_xml_string(physics._read(file)[0])

    monkeypatch.setattr(physics, "paper_model", stock)
    assert verdict_of("none") == "fail"


@pytest.mark.parametrize("claimed", ["ppo", "sa-ppo-sgld", "sa-ppo-convex"])
def test_a_vanilla_agent_passed_off_as_sa_ppo_fails(claimed, vanilla):
    references = References()
    task = paper_task(Source.from_file(vanilla), "hopper", Battery((), smoothness=True), Compute())
    cells = blank_cells(references, 1, Row("retrained", "hopper", claimed))
    (cell,) = (cell for cell in cells if cell.metric == LOG_SMOOTHNESS)
    verdict = judge_retrained(references, cell, [task.run(Runner().store)]).verdict
    assert verdict == ("pass" if claimed == "ppo" else "fail")


def test_a_failed_cell_makes_the_run_a_failure(monkeypatch):
    monkeypatch.setattr("sarl_bench.tasks.scoring.certificates", lambda *_: {"kl-bound": 1e-3})
    done = sarl_bench.reproduce(table=8, env="hopper", agent="ppo", retrain="none", workers=1)
    assert [cell.metric for cell in done.failures] == ["kl-bound"]
