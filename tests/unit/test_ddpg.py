import copy
import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from scipy.stats import norm
from torch import nn

import sarl_bench
from sarl_bench.attacks import robust_sarsa, sarsa_replay
from sarl_bench.attacks.robust_sarsa import GRID
from sarl_bench.attacks.target import SarsaChoice, Target
from sarl_bench.compute import Compute
from sarl_bench.envs.lookup import get_environment
from sarl_bench.evaluation.cells import Row, blank_cells
from sarl_bench.evaluation.certificates import largest_changes
from sarl_bench.evaluation.references import References
from sarl_bench.evaluation.threats import make_threat
from sarl_bench.perturb.box import Box
from sarl_bench.policies.layers import Linear
from sarl_bench.policies.network import Network
from sarl_bench.registry import ATTACKS
from sarl_bench.regularizers.distances import l2, mean_square
from sarl_bench.regularizers.neighborhood import Neighborhood
from sarl_bench.tasks.reproduction import fill_released
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.store import Store


def trainer(agent="ddpg", env="hopper", compute=None, **changes):
    recipe = sarl_bench.recipe(agent, env).changed(hidden=(16, 16), **changes)
    return recipe.trainer(get_environment(env), [0], compute or Compute())


def as_module(network):
    layers = []
    for layer in network.layers:
        layers += [nn.Linear(*layer.weight.shape[:0:-1]), nn.ReLU()]
        layers[-2].load_state_dict({"weight": layer.weight[0], "bias": layer.bias[0]})
    return nn.Sequential(*layers[:-1], nn.Tanh() if network.squash else nn.Identity())


def test_updates_equal_a_textbook_ddpg():
    torch.manual_seed(0)
    learner = trainer(steps=99, tau=0.1, critic_lr=1e-2, actor_lr=1e-2).learner
    replay = learner.replay.normal_()[0]
    actor, critic = as_module(learner.actor), as_module(learner.critic)
    slow_actor, slow_critic = copy.deepcopy((actor, critic))
    adams = {n: torch.optim.Adam(n.parameters(), 1e-2) for n in (actor, critic)}

    def descend(network, loss):
        adams[network].zero_grad()
        loss.backward()
        adams[network].step()

    for rows in torch.randint(100, (5, 1, 64)):
        learner.learn(rows, 0.0)
        x, action, reward, ongoing = replay[rows[0]].split([11, 3, 1, 1], 1)
        after = replay[(rows[0] + 1) % 100, :11]
        goal = reward + 0.99 * ongoing * slow_critic(torch.cat([after, slow_actor(after)], 1))
        descend(critic, (critic(torch.cat([x, action], 1)) - goal.detach()).square().mean() / 2)
        descend(actor, -critic(torch.cat([x, actor(x)], 1)).mean())
        for slow, fast in ((slow_actor, actor), (slow_critic, critic)):
            for target, parameter in zip(slow.parameters(), fast.parameters(), strict=True):
                target.data.lerp_(parameter.data, 0.1)
    torch.testing.assert_close(learner.actor(x[None])[0], actor(x), atol=1e-4, rtol=1e-3)


def test_only_rows_whose_successor_is_the_next_step_are_sampled():
    run, sampled = trainer(env="halfcheetah", steps=200, replay_size=30), []

    def record(rows, _growth):
        ring = run.learner.replay[0]
        sampled.append((ring[rows[0]].clone(), ring[(rows[0] + 1) % 30, :17].clone()))

    run.learner.learn = record
    for iteration in range(10):
        run.advance(iteration)
    rows, successors = (torch.cat(part) for part in zip(*sampled, strict=True))
    following = {}
    for row, successor in zip(rows.tolist(), successors.tolist(), strict=True):
        assert following.setdefault(tuple(row), successor) == successor
    assert len(following) > 90


@pytest.mark.parametrize("robust", ["sa-ddpg-sgld", "sa-ddpg-convex"])
def test_a_regulariser_changes_nothing_before_its_ramp(robust):
    runs = [trainer(agent, steps=80) for agent in ("ddpg", robust)]
    for iteration in range(11):
        for run in runs:
            run.advance(iteration)
        weights = (run.learner.actor.layers[0].weight for run in runs)
        assert torch.equal(*weights) == (iteration < 10)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("agent", ["sa-ddpg-sgld", "sa-ddpg-convex"])
def test_cuda_graphs_play_and_learn_as_the_processor_does(agent, monkeypatch, caplog):
    monkeypatch.setattr(Compute, "for_updates", lambda self, _count: self)
    changes = {"steps": 40, "random_share": 0.2, "kappa": 1, "mixed_precision": False}
    runs = [
        trainer(agent, compute=compute, solver_steps=2, **changes)
        for compute in (Compute(), Compute(compiled=True, device="cuda"))
    ]
    before = torch.cat([p.flatten() for p in runs[0].learner.actor.parameters()])
    for run, iteration in product(runs, range(20)):
        run.advance(iteration)
    here, there = (
        torch.cat([p.flatten() for p in run.learner.actor.parameters()]).cpu() for run in runs
    )
    assert (here - there).norm() < 0.01 * (here - before).norm()
    torch.testing.assert_close(*(run.learner.replay.cpu() for run in runs), atol=1e-2, rtol=0)
    assert "uncompiled" not in caplog.text


def test_critics_come_out_the_same_in_groups_of_any_size(monkeypatch):
    env, run = get_environment("hopper"), trainer(steps=20)
    target = Target(run.agent(0, "ddpg"), env, torch.ones(11), budget=1e-4)
    pairs, values = torch.randn(1, 50, 14, generator=torch.Generator().manual_seed(0)), []
    for size in (2, 5):
        monkeypatch.setattr(sarsa_replay, "_CRITICS_IN_CACHE", size)
        critics = sarsa_replay.train_replay_critics(target, GRID[::6], "rs")
        values.append(critics(pairs.expand(5, -1, -1)))
    torch.testing.assert_close(*values, atol=1e-3, rtol=0)


def test_an_interrupted_scan_trains_only_the_critics_that_it_had_not_finished(
    monkeypatch, tmp_path
):
    agent, trained = trainer(steps=20).agent(0, "ddpg"), []
    train_group = sarsa_replay._train_group

    def scan(memo, stop_at=None):
        def watched(target, replay, grid, members):
            if members[0] == stop_at:
                raise KeyboardInterrupt
            trained.append(members[0])
            return train_group(target, replay, grid, members)

        monkeypatch.setattr(sarsa_replay, "_train_group", watched)
        target = Target(agent, get_environment("hopper"), torch.ones(11), memo=memo, budget=1e-4)
        critics = robust_sarsa._critics(target, "rs", GRID[:9])
        return critics.parameters(), target.search_steps

    with pytest.raises(KeyboardInterrupt):
        scan(Store(tmp_path).tensors_once, stop_at=6)
    resumed = scan(Store(tmp_path).tensors_once)
    assert trained == [0, 3, 6]
    assert len(list(tmp_path.glob("*.tensors"))) == 3
    torch.testing.assert_close(resumed, scan(lambda _, search: search()), atol=0, rtol=0)


def test_ddpg_learns_to_balance():
    settings = {
        "hidden": (32, 32),
        "actor_lr": 1e-3,
        "critic_lr": 3e-3,
        "tau": 0.02,
        "random_share": 0.2,
        "evaluate_every": 500,
        "evaluation_episodes": 2,
    }
    done = sarl_bench.train("ddpg", "inverted-pendulum", steps=4500, settings=settings)
    assert sarl_bench.score(done.agents[0], attacks="none", episodes=5).clean_return > 40


@pytest.mark.parametrize("solver", ["sgld", "convex"])
@pytest.mark.parametrize("regularizer", ["mean-square", "l2"])
def test_every_regulariser_and_solver_makes_the_actor_smoother(regularizer, solver):
    def sensitivity(kappa):
        changes = {"regularizer": regularizer, "solver": solver, "kappa": kappa, "ramp_start": 0}
        run = trainer(steps=100, epsilon=1.0, actor_lr=3e-3, critic_lr=1e-2, **changes)
        for iteration in range(run.iterations):
            run.advance(iteration)
        x = torch.randn(1, 200, 11, generator=torch.Generator().manual_seed(0))
        return run.learner.actor(x).std(1).mean()

    assert sensitivity(1000) < sensitivity(0) / 3


def test_the_l2_distance_is_twice_the_total_variation_of_smoothed_policies():
    network = Network((Linear(torch.tensor([[[3.0], [4.0]]]), torch.zeros(1, 2)),))
    x, sigma = torch.zeros(1, 1, 1), torch.full((1, 1, 2), 2.0)
    around = Neighborhood(
        network, Box(x, torch.tensor(0.01)), network(x), sigma, None, x[None], None
    )
    assert float(l2(around)) == pytest.approx(2 * (2 * norm.cdf(0.05 / 4) - 1), rel=1e-3)
    assert math.isclose(mean_square(around), (0.03**2 + 0.04**2) / 2, rel_tol=1e-5)


@pytest.mark.parametrize("attack", ["random", "critic", "mad", "rs", "rs-mad", "search"])
def test_attacks_on_a_released_agent_stay_within_its_certificate(attack, released):
    agent = sarl_bench.load(released("sa-ddpg-convex/ddpg_Reacher-v2/model_best.model"))
    env = replace(get_environment("reacher"), max_steps=10)
    radius = make_threat("own", agent, env).radius(agent)
    target = Target(agent, env, radius, budget=0.001, sarsa_choice=SarsaChoice(0.1, 1.0, 0.5))
    for step in target.rollout(1, 4).run(target.player(ATTACKS[attack](target))):
        x = agent.normalizer(step.observation)
        change = np.abs(step.action - agent.actor(x).numpy())[0]
        assert change.max() > 0
        assert (change <= largest_changes(agent, x[0], radius, "tightest").numpy() + 1e-5).all()


def test_a_released_agent_reproduces_its_rows_of_tables_6_and_7(released):
    references, row = References(), Row("released", "reacher", "sa-ddpg-convex")
    rows = {row: blank_cells(references, 6, row) + blank_cells(references, 7, row)}
    cells = fill_released(Runner(workers=1), references, rows, released())
    assert [cell.verdict for cell in cells] == ["pass"] * 11
