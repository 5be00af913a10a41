import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch

import sarl_bench
from sarl_bench.attacks.target import Target
from sarl_bench.compute import Compute
from sarl_bench.envs.lookup import get_environment
from sarl_bench.envs.physics import paper_model
from sarl_bench.envs.scales import fixed_scale
from sarl_bench.errors import InputError
from sarl_bench.evaluation.certificates import largest_changes
from sarl_bench.evaluation.red_flags import result_flags
from sarl_bench.evaluation.results import LOG_SMOOTHNESS, Result
from sarl_bench.evaluation.scorecard import Scorecard
from sarl_bench.evaluation.standings import standings
from sarl_bench.policies.agent_file import serialize_agent
from sarl_bench.policies.layers import Linear
from sarl_bench.policies.network import Network
from sarl_bench.registry import ATTACKS
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.pipeline import paper_task
from sarl_bench.tasks.sources import Source
from sarl_bench.tasks.store import Store


def test_the_suite_reports_both_threats_and_its_trace_replays_in_plain_mujoco(vanilla):
    card = sarl_bench.score(vanilla, episodes=2, budget=0.005, trace="t.npz", workers=1)
    assert [r.threat for r in card.results] == ["own"] * 7 + ["fixed"] * 7
    assert card.worst_return == min(r.mean for r in card.results[7:]) < card.clean_return / 2
    assert card.deviations == ["other than 50 episodes", "another search budget"]

    trace, agent = np.load("t.npz"), sarl_bench.load(vanilla)
    assert np.bincount(trace["episode"], trace["reward"]).mean() == pytest.approx(card.worst_return)
    reach = 0.075 * fixed_scale(get_environment("hopper"))
    assert 0.99 < (np.abs(trace["seen"] - trace["obs"]) / reach).max() <= 1
    actions = agent.actor(agent.normalizer(trace["seen"][None]))[0]
    np.testing.assert_allclose(actions, trace["action"], atol=1e-4)
    model = paper_model("hopper.xml")
    data = mujoco.MjData(model)
    for row in np.flatnonzero(np.diff(trace["episode"]) == 0)[:100]:
        data.qpos, data.qvel, data.ctrl = (trace[key][row] for key in ("qpos", "qvel", "action"))
        mujoco.mj_step(model, data, 4)
        np.testing.assert_allclose(data.qpos, trace["qpos"][row + 1], atol=1e-6)


def test_several_radii_draw_a_curve(vanilla, cli):
    options = ["--attacks", "mad", "--episodes", 2, "--threat", "own", "--epsilon", "0.5,0"]
    rows = json.loads(cli("score", vanilla, *options, "--json").stdout)["results"]
    assert [row["epsilon"] for row in rows] == [0, 0.5]
    assert rows[1]["mean"] < rows[0]["mean"] / 2
    assert Path("results/epsilon-curve.png").read_bytes().startswith(b"\x89PNG")


def test_a_task_outside_the_paper_needs_a_radius():
    def policy(obs):
        return -obs[..., 2:]

    with pytest.raises(InputError, match="Give --epsilon, in raw units"):
        sarl_bench.score(policy, "Pendulum-v1", attacks="random")
    card = sarl_bench.score(policy, "Pendulum-v1", attacks="random", epsilon=0.1, episodes=2)
    assert "a radius or task that is not standard" in card.deviations


def test_a_folder_of_different_methods_is_refused(vanilla, defended):
    Path("mixed").mkdir()
    for path in (vanilla, defended):
        shutil.copy(path, "mixed")
    with pytest.raises(InputError, match="mixes ppo on hopper, sa-ppo-convex on hopper"):
        sarl_bench.score("mixed")


def result(attack, mean, threat="fixed"):
    numbers = {"epsilon": 0.075, "mean": mean, "std": 10, "episodes": 50, "search_steps": 0}
    return Result(attack=attack, threat=threat, **numbers)


@pytest.mark.parametrize(("noise", "flagged"), [(500, True), (995, False), (2000, False)])
def test_noise_that_beats_gradients_is_flagged(noise, flagged):
    assert bool(list(result_flags([result("mad", 1000), result("random", noise)]))) == flagged


@pytest.fixture
def card(vanilla):
    return sarl_bench.score(
        vanilla, attacks="none,random", episodes=2, threat="fixed", out="e.json"
    )


def test_methods_rank_by_their_median_seed_and_cheap_runs_do_not(card):
    def method(name, means, **changes):
        seeds = [card.seeds[0].model_copy(update={"results": [result("mad", m)]}) for m in means]
        return card.model_copy(update={"name": name, "seeds": seeds, "deviations": []} | changes)

    cheap = method("cheap", [9000], deviations=["fewer episodes"])
    rows = standings([method("lucky", [100, 200, 5000]), method("steady", [300])], [cheap])
    assert [(r.rank, r.name, r.fixed) for r in rows] == [
        (1, "steady", 300),
        (2, "lucky", 200),
        (None, "cheap", 9000),
    ]
    assert (rows[1].low, rows[1].high) == (100, 5000)
    assert "single seed" in rows[0].notes


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", "=1+1", "[/bold]$\\frac$"])
def test_a_name_stays_text(name, card, cli):
    Path("named.json").write_text(card.model_copy(update={"name": name}).to_file_text())
    assert name in cli("leaderboard", "named.json", "--env", "hopper").stdout
    assert Path("results/leaderboard.html").read_text().count("<script>") == 1
    with Path("results/leaderboard.csv").open() as file:
        names = [row["name"] for row in csv.DictReader(file)]
    assert ("'=1+1" if name == "=1+1" else name) in names


def test_an_entry_verifies_and_an_inflated_one_does_not(card, vanilla, defended):
    assert Scorecard.read(Path("e.json")) == card
    assert sarl_bench.verify("e.json", vanilla).passed
    entry = json.loads(Path("e.json").read_text())
    for row in entry["seeds"][0]["results"]:
        row |= {"mean": 10 * row["mean"], "std": 0}
    Path("inflated.json").write_text(json.dumps(entry))
    assert not sarl_bench.verify("inflated.json", vanilla).passed
    with pytest.raises(InputError, match="checksums differ"):
        sarl_bench.verify("e.json", defended)


@pytest.mark.parametrize("method", ["tightest", "ibp", "crown-ibp", "crown"])
@pytest.mark.parametrize("which", ["vanilla", "defended"])
def test_no_attack_exceeds_a_certificate(which, method, request):
    agent = sarl_bench.load(request.getfixturevalue(which))
    target = Target(agent, get_environment("hopper"), torch.full((11,), 0.075))
    for attack in ("mad", "critic", "random"):
        for step in target.rollout(1, 4).run(target.player(ATTACKS[attack](target)), 30):
            x = agent.normalizer(step.observation)
            change = (torch.tensor(step.action) - agent.actor(x)).abs()[0]
            assert (change <= largest_changes(agent, x[0], target.radius, method) + 1e-5).all()


def test_convex_training_certifies_far_better(vanilla, defended):
    loose, tight = (
        sarl_bench.certify(path, episodes=1).certificates for path in (vanilla, defended)
    )
    assert tight["kl-bound"] < loose["kl-bound"] / 10
    assert tight["range-bound"] == pytest.approx(tight["l1-bound"] / 3)


def test_smoothness_has_its_closed_form(vanilla, tmp_path):
    # With one moving action, a linear policy's largest change is the radius times |weights|_1.
    weight = torch.zeros(1, 3, 11)
    weight[0, 1] = torch.linspace(-0.2, 0.3, 11)
    agent = replace(sarl_bench.load(vanilla), actor=Network((Linear(weight, torch.zeros(1, 3)),)))
    Path("linear.safetensors").write_bytes(serialize_agent(agent))
    source = Source.from_file(Path("linear.safetensors"))
    task = paper_task(source, "hopper", Battery((), smoothness=True), Compute())
    probed = task.run(Store(tmp_path))
    expected = 2 * np.log10(0.075 * weight.abs().sum().item())
    assert probed.metrics[LOG_SMOOTHNESS] == pytest.approx(expected, abs=1e-4)
