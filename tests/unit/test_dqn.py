import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import sarl_bench
from sarl_bench.algorithms.dqn_learner import initial_network
from sarl_bench.algorithms.prioritized_replay import PrioritizedReplay
from sarl_bench.attacks.target import Target
from sarl_bench.compute import Compute, compiler_available
from sarl_bench.envs.lookup import get_environment
from sarl_bench.evaluation.certificates import largest_changes
from sarl_bench.perturb.bounds import lead_bound
from sarl_bench.perturb.box import Box
from sarl_bench.perturb.leads import chosen, lead
from sarl_bench.policies.dueling import fold, unfold
from sarl_bench.randomness import Streams
from sarl_bench.registry import ATTACKS

CARTPOLE, EPSILON = "CartPole-v1", 0.07
NARROW = {"channels": (2, 3, 2), "hidden": (6,), "normalize": False}


def settings(agent="dqn", env=CARTPOLE, **changes):
    return sarl_bench.recipe(agent, env).changed(**changes)


def filled_replay(steps, **changes):
    """Each observation holds its step and slot; rewards count up, and every seventh step ends.

    Step 20 meets the time limit.
    """
    recipe = settings(simulators=2, **changes)
    replay = PrioritizedReplay(get_environment(CARTPOLE), recipe, 1, "cpu")
    for step in range(steps):
        observation = torch.tensor([[[step, slot, 0, 0] for slot in range(2)]], dtype=torch.float32)
        replay.add(
            step, observation, torch.tensor([1.0, step, step % 7 != 6, step != 20]).expand(1, 2, 4)
        )
    return replay


@given(st.integers(4, 60), st.integers(1, 3))
def test_replay_gives_each_row_its_own_n_step_return_and_successor(steps, n):
    replay = filled_replay(steps, replay_size=30, n_step=n, gamma=0.5)
    batch = replay.sample(torch.arange(200).double()[None] / 200, torch.tensor(1.0))
    drawn = set()
    for now, later, reward, discount in zip(
        *(
            f[0].tolist()
            for f in (batch.observation, batch.following, batch.reward, batch.discount)
        ),
        strict=True,
    ):
        start = int(now[0])
        ends = [k for k in range(n) if (start + k) % 7 == 6]
        assert later[:2] == [start + n, now[1]]
        assert reward == sum(0.5**k * (start + k) for k in range(ends[0] + 1 if ends else n))
        assert discount == (0 if ends else 0.5**n)
        drawn.add(start)
    assert drawn == set(range(max(0, steps - 15), steps - n)) - set(range(21 - n, 21))


def test_replay_draws_by_priority_and_corrects_for_it():
    replay = filled_replay(3, n_step=1)
    replay.reprioritize(torch.arange(4)[None], torch.tensor([[1.0, 4, 9, 16]]))
    batch = replay.sample((torch.arange(100).double()[None] + 0.5) / 100, torch.tensor(0.5))
    assert batch.rows[0].bincount().tolist() == [10, 20, 30, 40]
    torch.testing.assert_close(batch.weight, (batch.rows + 1.0) ** -0.5)


def test_the_papers_replay_holds_each_frame_once_as_bytes():
    recipe = sarl_bench.recipe("dqn", "pong", "paper")
    state = PrioritizedReplay(get_environment("pong"), recipe, 1, "meta").state()
    assert sum(t.nbytes for t in state.values()) < 1.01 * 200_000 * 84 * 84


def learner_with_random_replay(agent, **changes):
    """Also the recipe, and the replay's 80 observations, actions, rewards and continuations."""
    torch.manual_seed(0)
    plain = {"hidden": (8,), "n_step": 1, "normalize": False, "anneal_lr": False, "warm_share": 0}
    recipe = settings(agent, steps=80, priority_exponent=0, batch_size=128, **plain, **changes)
    learner = recipe.trainer(get_environment(CARTPOLE), [0], Compute()).learner
    frames, actions, rewards = torch.randn(10, 8, 4), torch.randint(2, (10, 8)), torch.randn(10, 8)
    ongoing = (torch.rand(10, 8) > 0.2).float()
    for step in range(10):
        outcome = torch.stack([actions[step], rewards[step], ongoing[step], torch.ones(8)], 1)
        learner.replay.add(step, frames[step][None], outcome[None])
    return learner, recipe, *(t.flatten(0, 1) for t in (frames, actions, rewards, ongoing))


@pytest.mark.parametrize(("agent", "kappa"), [("dqn", 0), ("sa-dqn-convex", 0.5)])
def test_updates_equal_a_textbook_dueling_dqn(agent, kappa):
    learner, recipe, x, actions, rewards, ongoing = learner_with_random_replay(
        agent, epsilon=EPSILON, kappa=kappa
    )
    online = [p[0].clone().requires_grad_() for p in learner.network.parameters()]
    slow, adam = copy.deepcopy(online), torch.optim.Adam(online, recipe.lr, eps=recipe.adam_eps)

    def q(parameters, x):
        first, second = nn.functional.linear(x, *parameters[:2]).relu().chunk(2, 1)
        weight, bias = parameters[2:]
        advantage, value = first @ weight[:2].T + bias[:2], second @ weight[2:].T + bias[2:]
        return value + advantage - advantage.mean(1, keepdim=True)

    def hinge(x):
        """By interval arithmetic on the advantages, since the value cancels."""
        inner, offset, weight, bias = online
        center, reach = x @ inner[:8].T + offset[:8], EPSILON * inner[:8].abs().sum(1)
        best = q(online, x).argmax(1)
        gap = weight[1 - best] - weight[best]
        highest = torch.where(gap > 0, center + reach, center - reach).relu()
        return ((gap * highest).sum(1) + bias[1 - best] - bias[best]).clamp(min=-1)

    for rows in torch.randint(72, (5, 128)):
        learner.learn((rows[None].double() + 0.5) / 72, 0.0, 1.0)
        future = 0.99 * ongoing[rows] * q(slow, x[rows + 8]).amax(1).detach()
        taken = q(online, x[rows])[range(128), actions[rows]]
        adam.zero_grad()
        error = nn.functional.huber_loss(taken, rewards[rows] + future)
        (error + kappa * hinge(x[rows]).mean()).backward()
        adam.step()
    torch.testing.assert_close(fold(learner.network)(x[None])[0], q(online, x), atol=1e-4, rtol=0)


@pytest.mark.parametrize("agent", ["sa-dqn-pgd", "sa-dqn-convex"])
def test_the_hinge_leaves_fewer_actions_that_a_corner_flips(agent):
    corners = 0.3 * torch.cartesian_prod(*[torch.tensor([-1.0, 1.0])] * 4)

    def flipped_share(kappa):
        learner, _, x, *_ = learner_with_random_replay(agent, epsilon=0.3, kappa=kappa, lr=0.01)
        learner.regularizer.redraw_noise(Streams([0]))
        for shares in torch.rand(100, 1, 128).double():
            learner.learn(shares, 0.0, 1.0)
        q = fold(learner.network)
        seen = q((x + corners[:, None]).view(1, -1, 4)).argmax(2).view(16, -1)
        return (seen != q(x[None]).argmax(2)).any(0).float().mean()

    assert flipped_share(kappa=1) < flipped_share(kappa=0) / 2


def test_the_papers_radius_schedule():
    growth = sarl_bench.recipe("sa-dqn-convex", "pong", "paper").growth
    millions = torch.tensor([1.5, 2, 2.5, 4, 5.5, 6])
    torch.testing.assert_close(growth(millions / 6), torch.tensor([0, 1 / 16, 1, 7, 13, 13]) / 13)


@pytest.mark.parametrize("env", ["pong", "Acrobot-v1"])
@pytest.mark.parametrize("ibp_weight", [None, 0.0, 0.5])
def test_lead_bounds_hold_over_the_box_and_are_exact_on_a_point(env, ibp_weight):
    torch.manual_seed(0)
    env, streams = get_environment(env), Streams([0, 1])
    q = fold(initial_network(env, settings(**NARROW), streams))
    x = torch.rand(2, 3, env.observation_size)
    box = Box(x, torch.tensor(0.02), (torch.tensor(0.0), torch.tensor(1.0)))
    choice = chosen(q(x))
    bound = lead_bound(q, box, choice, ibp_weight)
    for signs in torch.randn(20, *x.shape).sign():
        assert (lead(q(box.project(box.at(signs))), choice) <= bound + 1e-5).all()
    exact = lead_bound(q, replace(box, radius=torch.tensor(0.0)), choice, ibp_weight)
    torch.testing.assert_close(exact, lead(q(x), choice), atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(q.select([1])(x[1:]), q(x)[1:])
    torch.testing.assert_close(fold(unfold(q))(x), q(x))


@pytest.mark.parametrize("dueling", [True, False])
def test_the_authors_format_loads_and_computes_what_pytorch_does(dueling):
    torch.manual_seed(0)
    convolutions = [nn.Conv2d(1, 32, 8, 4), nn.Conv2d(32, 64, 4, 2), nn.Conv2d(64, 64, 3)]
    cnn = nn.Sequential(*(m for c in convolutions for m in (c, nn.ReLU())), nn.Flatten())
    advantage, value = (
        nn.Sequential(nn.Linear(3136, 512), nn.ReLU(), nn.Linear(512, n)) for n in (4, 1)
    )
    parts = {"cnn": cnn, "advantage": advantage, "value": value}
    module = nn.ModuleDict(parts) if dueling else nn.Sequential(*cnn, *advantage)
    torch.save(module.state_dict(), "Pong.model")
    frames = torch.rand(3, 1, 84, 84)
    expected = advantage(cnn(frames))
    if dueling:
        expected = value(cnn(frames)) + expected - expected.mean(1, keepdim=True)
    actor = sarl_bench.load("Pong.model").actor
    torch.testing.assert_close(actor(frames.view(1, 3, -1))[0], expected)


def test_a_warm_start_reuses_the_run_of_plain_dqn(tmp_path):
    sarl_bench.train("dqn", CARTPOLE, steps=400, settings={"epsilon": EPSILON})
    sarl_bench.train("sa-dqn-pgd", CARTPOLE, steps=600, settings={"epsilon": EPSILON})
    assert len(list(tmp_path.glob("store/train/*.json"))) == 2


@pytest.mark.parametrize("preset", ["short", "paper"])
@pytest.mark.parametrize("agent", ["dqn-adv50", "sa-dqn-pgd", "sa-dqn-convex"])
def test_every_preset_trains_on_pixels_and_is_scored(agent, preset, monkeypatch):
    monkeypatch.setattr("sarl_bench.envs.atari._MAX_STEPS", 12)
    small = NARROW | {"simulators": 1, "batch_size": 2, "evaluation_episodes": 1, "n_step": 1}
    small |= {"updates_per_step": 0.5, "exploration": (0, 0, 0)}
    (path,) = sarl_bench.train(agent, "pong", steps=24, preset=preset, settings=small).agents
    assert sarl_bench.load(path).settings["preset"] == preset
    assert 0 <= sarl_bench.certify(path, episodes=1).certificates["certified-rate"] <= 1


def certified_and_flipped(path, epsilon):
    """[steps, 2], over the first steps of an agent under each attack."""
    agent = sarl_bench.load(path)
    radius = torch.tensor(epsilon / agent.normalizer.std).float()
    target, outcomes = Target(agent, get_environment(CARTPOLE), radius), []
    for attack in ("random", "pgd10", "pgd50", "worst-action", "corners"):
        for step in target.rollout(1, 20).run(target.player(ATTACKS[attack](target)), 30):
            x = agent.normalizer(step.observation)
            certified = largest_changes(agent, x[0], radius, "tightest").numpy() < 0
            flipped = step.action[0].argmax(1) != agent.actor(x)[0].argmax(1).numpy()
            outcomes.append(np.stack([certified, flipped], 1))
    return np.concatenate(outcomes)


class Hints:
    """A guess of a coin's side pays 1. A loud hint is right four times in five, and a quiet one
    always; a radius of 0.5 can turn only the quiet one round.
    """

    def __init__(self, count, _threads):
        self.rngs, self.sides = [None] * count, np.zeros(count, int)

    def reset(self, ids, seeds):
        for slot, seed in zip(ids, seeds, strict=True):
            self.rngs[slot] = np.random.default_rng(seed)
        return self.toss(ids)

    def toss(self, ids):
        side, lie = np.array([self.rngs[slot].random(2) < (0.5, 0.2) for slot in ids]).T
        self.sides[ids] = side
        return np.stack([2.0 * (side ^ lie) - 1, 0.4 * side - 0.2], 1)

    def step(self, ids, actions):
        right = actions.argmax(1) == self.sides[ids]
        return self.toss(ids), right.astype(float), np.zeros(len(ids), bool)


def right_guesses(agent):
    """Their share after training, clean and under attack."""
    shape = {"name": "hints", "observation_size": 2, "max_steps": 100, "simulators": Hints}
    env = replace(get_environment(CARTPOLE), **shape)
    sarl_bench.register_env("hints")(lambda: env)
    changes = {"epsilon": 0.5, "normalize": False, "gamma": 0, "n_step": 1, "kappa": 1}
    changes |= {"hidden": (16, 16), "lr": 0.01, "warm_share": 0, "evaluate_every": 10**6}
    (path,) = sarl_bench.train(agent, "hints", steps=2400, settings=changes, workers=1).agents
    card = sarl_bench.score(path, attacks="none,pgd10", epsilon=0.5, episodes=20, workers=1)
    return card.clean_return / 100, card.worst_return / 100


def test_dqn_trusts_a_hint_that_the_adversary_can_turn():
    clean, attacked = right_guesses("dqn")
    assert clean > 0.99
    assert attacked < 0.5


@pytest.mark.parametrize("agent", ["sa-dqn-pgd", "sa-dqn-convex"])
def test_both_solvers_give_that_hint_up(agent):
    assert right_guesses(agent) == pytest.approx((0.8, 0.8), abs=0.04)


def test_dqn_learns_to_balance_and_certified_steps_never_flip():
    options = {"settings": {"epsilon": EPSILON}, "seeds": 3, "population": 3, "workers": 1}
    paths = sarl_bench.train("dqn", CARTPOLE, **options).agents
    options = {"attacks": "none", "epsilon": EPSILON, "episodes": 10, "workers": 1}
    assert np.mean([sarl_bench.score(path, **options).clean_return for path in paths]) > 300
    # A balancing agent stays so near its decision boundary that the full radius can flip almost
    # every step. Smaller ones give the certificate many chances to be wrong.
    outcomes = [
        certified_and_flipped(path, EPSILON * share)
        for path, share in zip(paths, (1, 0.3, 0.1), strict=True)
    ]
    certified, flipped = np.concatenate(outcomes).T
    assert certified.any()
    assert flipped.any()
    assert not (certified & flipped).any()


@pytest.mark.parametrize("attack", ["pgd10", "pgd50", "worst-action", "corners"])
def test_attacks_flip_a_linear_policy_where_the_closed_form_says_they_can(attack):
    torch.manual_seed(0)
    policy, env = nn.Linear(4, 2, bias=False), get_environment(CARTPOLE)
    radius, gap = torch.full((4,), 0.05), (policy.weight[0] - policy.weight[1]).detach()
    target = Target(sarl_bench.load(policy, CARTPOLE), env, radius)
    steps = list(target.rollout(1, 50).run(target.player(ATTACKS[attack](target)), 6))
    margin = torch.cat([torch.tensor(step.observation[0]).float() for step in steps]) @ gap
    flipped = torch.cat([torch.tensor(step.action[0].argmax(1)) for step in steps]) != (margin < 0)
    reach = gap.abs() @ radius
    assert not flipped[margin.abs() > reach].any()
    assert flipped[margin.abs() < reach / 3].float().mean() > 0.9


def test_a_policy_that_gives_only_its_choice_is_scored_and_flagged():
    def balance(observation):
        return int(observation[2] + 0.5 * observation[3] > 0)

    card = sarl_bench.score(balance, CARTPOLE, attacks="none,corners", epsilon=0.2, episodes=2)
    assert card.worst_return < card.clean_return / 3
    assert "zero or absent" in card.warnings[0]
    with pytest.raises(sarl_bench.InputError, match="whole number from 0 to 1"):
        sarl_bench.score(lambda observation: 2, CARTPOLE, epsilon=0.2)


def test_a_task_with_discrete_observations_trains_and_is_scored():
    (path,) = sarl_bench.train("dqn", "FrozenLake-v1", steps=400).agents
    card = sarl_bench.score(path, epsilon=0.1, episodes=2, budget=0.001, workers=1)
    assert [r.attack for r in card.results][-3:] == ["corners", "search", "black-box"]


@pytest.mark.parametrize("agent", ["sa-dqn-pgd", "sa-dqn-convex"])
def test_an_update_keeps_to_its_device(agent):
    """Tensors on the meta device refuse to mix with others, as those on a GPU do."""
    recipe = sarl_bench.recipe(agent, "pong", "paper").changed(**NARROW, simulators=1)
    run = recipe.trainer(get_environment("pong"), [0], Compute.model_construct(device="meta"))
    run.learner.learn(torch.zeros(1, 32, device="meta").double(), 0.5, 0.5)
    assert {tensor.device.type for tensor in run.learner.state().values()} == {"meta"}


@pytest.mark.skipif(not compiler_available(), reason="there is no C++ compiler")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_compiled_updates_equal_eager_ones(device, monkeypatch, caplog):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    monkeypatch.setattr(Compute, "for_updates", lambda self, _count: self)
    recipe = settings(env="pong", **NARROW, steps=800, simulators=1, batch_size=4, warm_share=0)
    moved = []
    for compute in (Compute(), Compute(compiled=True, device=device)):
        run = recipe.changed(adam_eps=1e-4, updates_per_step=0.25).trainer(
            get_environment("pong"), [0], compute
        )
        before = torch.cat([p.flatten() for p in run.learner.network.parameters()])
        run.advance(0)
        moved.append(
            (torch.cat([p.flatten() for p in run.learner.network.parameters()]) - before).cpu()
        )
    assert (moved[0] - moved[1]).norm() < 0.01 * moved[0].norm()
    assert "uncompiled" not in caplog.text
