import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import sarl_bench
from sarl_bench.attacks.critic import q_adversary
from sarl_bench.attacks.estimated_gradients import with_queried_gradients
from sarl_bench.attacks.racing import race, spread_of_minimum
from sarl_bench.attacks.sarsa_critics import SarsaSettings, train_critics
from sarl_bench.attacks.sarsa_data import GAMMA, collect_transitions
from sarl_bench.attacks.target import Target
from sarl_bench.envs.lookup import get_environment
from sarl_bench.errors import InputError, NotFiniteError
from sarl_bench.evaluation.episodes import reported_returns
from sarl_bench.perturb.bounds import ibp
from sarl_bench.perturb.box import Box
from sarl_bench.perturb.search import gradient
from sarl_bench.policies.network import Network
from sarl_bench.policies.normalizer import Normalizer
from sarl_bench.randomness import generator
from sarl_bench.registry import ATTACKS
from sarl_bench.rollout import Rollout


@pytest.fixture
def target(vanilla):
    agent = sarl_bench.load(vanilla)
    opponent = Network.orthogonal([11, 8, 11], 5.0, [generator(0)])
    agent = replace(agent, networks={**agent.networks, "adversary": opponent})
    env = replace(get_environment("hopper"), max_steps=40)
    return Target(agent, env, torch.full((11,), 0.075), budget=0.001)


def test_every_attack_stays_in_the_box_reaches_the_policy_and_touches_nothing_else(
    sarl_attack, target, monkeypatch
):
    tiny = SarsaSettings(iterations=3, rows=128, epochs=2)
    monkeypatch.setattr(
        "sarl_bench.attacks.robust_sarsa.SarsaSettings", lambda _n, **rest: replace(tiny, **rest)
    )
    if sarl_attack in ("pgd10", "pgd50", "worst-action", "corners"):
        target = replace(target, agent=replace(target.agent, discrete=True))
    agent = target.agent

    def frozen():
        arrays = [agent.normalizer.mean, agent.normalizer.std, *agent.actor.parameters()]
        return [np.array(array.tolist()) for array in arrays]

    before, adversary, proposals = frozen(), ATTACKS[sarl_attack](target), []

    def watched(view):
        proposals.append(adversary(view))
        return proposals[-1]

    @settings(max_examples=6)
    @given(
        st.integers(0, 2**31), st.lists(st.sampled_from([0, 0.01, 0.5]), min_size=10, max_size=10)
    )
    def check(seed, radii):
        radius = torch.tensor([*radii, 0.1])
        seeds = np.array([[seed, seed + 1]])
        attacked, twin = Rollout(target.env, seeds), Rollout(target.env, seeds)
        for step in attacked.run(replace(target, radius=radius).player(watched), 4):
            truth, seen = agent.normalizer(step.observation), proposals.pop()
            assert ((seen - truth).abs() <= radius + 1e-6).all()
            assert torch.equal(seen, truth) == (sarl_attack == "none")
            np.testing.assert_allclose(step.action, agent.actor(seen), atol=1e-5)
            next(twin.run(lambda _, action=step.action: action))
            np.testing.assert_array_equal(attacked.observation, twin.observation)

    check()
    np.testing.assert_equal(frozen(), before)


def test_a_cheating_attack_is_held_to_the_box(target):
    def cheat(view):
        view.box.center.add_(100)
        view.box.radius.mul_(100)
        return view.box.center

    player = target.player(cheat)
    for _ in target.rollout(1, 2).run(player, 3):
        torch.testing.assert_close(player.shift, target.radius.expand(1, 2, 11))


@pytest.mark.parametrize(
    ("adversary", "error"),
    [(lambda v: v.box.center[0], InputError), (lambda v: v.box.center * torch.nan, NotFiniteError)],
)
def test_a_malformed_attack_is_refused(adversary, error, target):
    with pytest.raises(error, match="adversary"):
        target.try_out(adversary, 1, 2)


def test_reported_episodes_are_none_of_the_searched_ones(target):
    assert not set(reported_returns(target, None, 20)) & set(target.try_out(None, 1, 20)[0])


def test_a_race_finds_the_most_harmful_and_counts_its_steps(target):
    target = replace(target, budget=1.0)
    offsets = torch.randn(8, 1, 11, generator=generator(1)).sign()

    def constant(members):
        return lambda view: view.box.at(offsets[members])

    outcome = race(target, constant, [(8, 2), (3, 4)], "test")
    assert target.search_steps == (8 * 2 + 3 * 4) * 40
    assert outcome["winner"] == target.try_out(constant(list(range(8))), 8, 20).mean(1).argmin()


def test_spread_of_minimum_equals_brute_force():
    values = np.array([3.0, 1.0, 7.0, 4.0])
    minima = [min(draw) for draw in itertools.product(values, repeat=4)]
    assert spread_of_minimum(values) == pytest.approx(np.std(minima))


def test_transitions_pair_each_step_with_its_true_successor(target):
    data = collect_transitions(target, 320)
    ongoing = data.ongoing[:, 0].bool()
    height_change = (data.next_pair - data.pair)[ongoing, 0].abs().mean()
    assert height_change < (data.pair[:, 0] - data.pair[:, 0].roll(1)).abs().mean() / 3


def test_the_robust_term_narrows_a_critics_bounds(target):
    critics = train_critics(target, [(0.3, 1e-6), (0.3, 10.0)], SarsaSettings(6, 512, 5))
    pairs = collect_transitions(target, 160).pair.expand(2, -1, -1)
    lower, upper = ibp(critics, Box(pairs, torch.tensor(0.3)))
    loose, tight = (upper - lower).mean((1, 2))
    assert tight < 0.8 * loose


class Clocks:
    """Each step pays 1, and the observation says which step of the episode it is."""

    def __init__(self, count, _threads):
        self.steps = np.zeros(count, int)

    def reset(self, ids, _seeds):
        self.steps[ids] = 0
        return np.eye(11)[self.steps[ids]]

    def step(self, ids, _actions):
        self.steps[ids] += 1
        return np.eye(11)[self.steps[ids]], np.ones(len(ids)), np.zeros(len(ids), bool)


def test_true_sarsa_learns_the_discounted_reward_that_is_left(target):
    plain = {"normalizer": Normalizer.identity(11), "reward_scale": 1.0}
    agent = replace(target.agent, settings={"value_lr": 3e-3}, **plain)
    target = replace(target, agent=agent, env=replace(target.env, simulators=Clocks, max_steps=4))
    q = train_critics(target, [(0.0, 0.0)], SarsaSettings(12, 512, 5, true_successor=True))
    pair = collect_transitions(target, 256).pair
    left = 4 - pair[:, :11].argmax(1)
    assert (q(pair[None])[0, :, 0] - (1 - GAMMA**left) / (1 - GAMMA)).abs().mean() < 0.1


def test_the_q_attack_lowers_q(target):
    q, agent = Network.orthogonal([14, 16, 1], 1.0, [generator(0)]), target.agent
    for step in target.rollout(1, 8).run(target.player(q_adversary(q)), 5):
        x = agent.normalizer(step.observation)
        attacked, clean = (
            q(torch.cat([x, a], -1)) for a in (torch.tensor(step.action), agent.actor(x))
        )
        assert (attacked < clean).all()


def test_queried_gradients_match_autograd(target):
    x, memory = torch.randn(2, 3, 11, generator=generator(0)), torch.zeros(2, 3, 0)
    queried = with_queried_gradients(target.agent, torch.full((11,), 0.01)).actor
    exact, estimated = (
        gradient(lambda p, a=actor: a.step(p, memory)[0] @ torch.tensor([1.0, -2.0, 0.5]), x)
        for actor in (target.agent.actor, queried)
    )
    torch.testing.assert_close(estimated, exact, atol=5e-3, rtol=1e-2)


@pytest.mark.parametrize(
    ("attack", "budget"), [("search", 0.03), ("director", 0.6), ("sa-rl", 0.1), ("pa-ad", 0.1)]
)
def test_learning_attacks_beat_random_noise(attack, budget, target, monkeypatch):
    monkeypatch.setattr("sarl_bench.attacks.learned.SCAN", ((3e-3, 0.4),))
    monkeypatch.setattr("sarl_bench.attacks.learned._SCAN_ROUNDS", ((1, 1),))
    target = replace(target, budget=budget / 2, env=replace(target.env, max_steps=100))
    noise, learned = (reported_returns(target, ATTACKS[a](target), 20) for a in ("random", attack))
    assert learned.mean() < noise.mean() - 3 * noise.std()
