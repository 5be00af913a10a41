from dataclasses import replace
from functools import partial
from importlib import import_module

import pandas as pd
import pytest
from filelock import FileLock, Timeout

import sarl_bench
from sarl_bench.compute import Compute
from sarl_bench.evaluation.cells import Row, blank_cells
from sarl_bench.evaluation.references import References
from sarl_bench.evaluation.results import LOG_SMOOTHNESS
from sarl_bench.evaluation.scorecard import Scorecard
from sarl_bench.files import file_digest
from sarl_bench.policies.agent_file import read_agent_file
from sarl_bench.registry import AGENTS
from sarl_bench.report.seed_plots import seeds_figure
from sarl_bench.tasks import reference_runs
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.entries import is_current
from sarl_bench.tasks.pipeline import paper_task
from sarl_bench.tasks.reproduction import fill_stored
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.sources import Source
from sarl_bench.tasks.store import Store


@pytest.mark.parametrize(("at_hand", "chosen"), [([0, 1, 2, 3, 4], 3), ([0, 1, 4], 4), ([2], 2)])
def test_the_shipped_seed_is_the_nearest_to_the_median(at_hand, chosen):
    seeds = pd.DataFrame({"seed": [0, 1, 2, 3, 4], "best": [10, 90, 20, 50, 60]})
    assert reference_runs.most_typical(seeds, at_hand) == chosen


def test_added_seeds_keep_the_old_ones_and_a_stored_agent_trains_no_critic(tmp_path, monkeypatch):
    brief = sarl_bench.recipe("ppo", "hopper").changed(steps=2048, epochs=1)
    monkeypatch.setitem(AGENTS.added, "ppo", lambda _env: brief)
    full = reference_runs.reference_battery
    monkeypatch.setattr(
        reference_runs, "reference_battery", lambda t: replace(full(t), episodes=5, budget=0.01)
    )
    monkeypatch.setattr("sarl_bench.attacks.robust_sarsa.GRID", ((0.1, 1.0),))
    monkeypatch.setattr("sarl_bench.attacks.robust_sarsa._CRITIC_ROUNDS", ((1, 2),))
    quick_score = partial(sarl_bench.score, attacks=["none", "mad"], episodes=2)
    monkeypatch.setattr("sarl_bench.api.references.score", quick_score)
    write = reference_runs.write_atomically

    def write_while_others_wait(path, content):
        with pytest.raises(Timeout):
            FileLock(Store.default().root / "references.lock").acquire(blocking=False)
        write(path, content)

    monkeypatch.setattr(reference_runs, "write_atomically", write_while_others_wait)
    rows = [sarl_bench.references("ppo", "hopper", seed=s, workers=1, out=tmp_path) for s in (0, 1)]
    references, row = References(tmp_path), Row("stored", "hopper", "ppo")
    assert references.measured["best"].tolist() == [new["best"] for (new,) in rows]
    shipped = read_agent_file(references.agent_path("hopper", "ppo"))
    assert shipped.seed == references.measured["best"].idxmin()
    assert set(references.curves["seed"]) == {0, 1}
    (entry,) = Scorecard.read(references.entry_path("hopper", "ppo")).seeds
    assert entry.sha256 == file_digest(references.agent_path("hopper", "ppo"))

    monkeypatch.delattr("sarl_bench.api.references.score")
    sarl_bench.references("ppo", "hopper", workers=1, out=tmp_path)

    monkeypatch.delattr("sarl_bench.attacks.robust_sarsa.train_critics")
    cells, blanks = [], {row: blank_cells(references, 4, row)}
    fill_stored(Runner(workers=1), references, [blanks], cells.extend)
    assert {cell.attack for cell in cells} >= {"sarsa", "rs"}
    assert all(cell.verdict in ("pass", "inconclusive") for cell in cells)
    assert all("20 episodes, stored critic for sarsa and rs" in cell.note for cell in cells)


@pytest.mark.parametrize("name", ["measured.csv", "curves.csv"])
@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\xfe\x00",
        b"format;env;agent;seed;step\n1;hopper;ppo;0;9",
        b"format,step,env,agent,seed\n1,9,hopper",
    ],
)
def test_a_damaged_table_is_named_before_any_training(name, content, tmp_path, monkeypatch):
    monkeypatch.delattr(reference_runs, "train_and_attack")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(sarl_bench.InputError, match=f"{name} is not a comma-separated table"):
        sarl_bench.references("ppo", "hopper", out=tmp_path)


def test_each_stored_method_ships_one_of_its_seeds_and_entries_match_the_files():
    references = References()
    paths = []
    for (env, name), seeds in references.measured.groupby(["env", "agent"]):
        paths.append(references.agent_path(env, name))
        agent = read_agent_file(paths[-1])
        assert (agent.env, agent.name) == (env, name)
        assert agent.seed in set(seeds["seed"])
        assert is_current(references.entry_path(env, name), paths[-1]), (env, name)
    assert sum(path.stat().st_size for path in paths) < 50e6


def test_an_entry_is_stale_for_another_file_or_suite_and_when_damaged(tmp_path, monkeypatch):
    references, method = References(), ("hopper", "ppo")
    entry, agent = references.entry_path(*method), references.agent_path(*method)
    assert not is_current(entry, references.agent_path("walker2d", "ppo"))
    (tmp_path / "cut.json").write_bytes(entry.read_bytes()[:99])
    assert not is_current(tmp_path / "cut.json", agent)
    monkeypatch.setattr("sarl_bench.tasks.entries.SUITE_VERSION", 0)
    assert not is_current(entry, agent)


def test_reproduce_shows_one_environment_first_and_every_cell_once(monkeypatch):
    def unmeasured(_runner, _references, stages, land):
        for rows in stages:
            land([cell for blanks in rows.values() for cell in blanks])

    monkeypatch.setattr(import_module("sarl_bench.api.reproduce"), "fill_stored", unmeasured)
    shown = []
    done = sarl_bench.reproduce(table=[1, 4, 8], retrain="none", show=shown.append)
    first, second, rest = ({(cell.table, cell.env) for cell in group} for group in shown)
    assert (first, second) == ({(1, "hopper")}, {(1, "walker2d"), (1, "humanoid")})
    assert {table for table, _ in rest} == {4, 8}
    assert done.cells == [cell for group in shown for cell in group]
    assert len({(c.table, c.env, c.agent, c.column) for c in done.cells}) == len(done.cells)


def test_the_box_plots_hide_no_seed():
    references = References()
    for env, seeds in references.measured.groupby("env"):
        curves = references.curves.query("env == @env")
        for axes in seeds_figure(seeds, curves, references.headlines(env)).axes[:2]:
            low, high = axes.get_ylim()
            assert low < seeds["best"].min() <= seeds["none"].max() < high, env


@pytest.mark.parametrize(("env", "agent"), [("reacher", "ddpg"), ("walker2d", "ppo-adv100")])
@pytest.mark.parametrize("attack_seed", [2, 6])
def test_short_episodes_give_the_stored_smoothness_under_any_attack_seed(env, agent, attack_seed):
    references = References()
    source = Source.from_file(references.agent_path(env, agent))
    task = paper_task(source, env, Battery((), smoothness=True, seed=attack_seed), Compute())
    stored = references.seeds(env, agent).set_index("seed")[LOG_SMOOTHNESS][source.agent.seed]
    assert task.run(Store.default()).metrics[LOG_SMOOTHNESS] == pytest.approx(stored, abs=0.01)
