import weakref
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from sarl_bench.attacks.directors import Features, push
from sarl_bench.attacks.learned import _pa_ad_actor, _playing
from sarl_bench.attacks.search import linear_directors
from sarl_bench.attacks.target import SarsaChoice, Target
from sarl_bench.envs.lookup import get_environment
from sarl_bench.evaluation.references import References
from sarl_bench.perturb.search import gradient
from sarl_bench.player import Stateless
from sarl_bench.policies.lstm import Lstm
from sarl_bench.policies.network import Network
from sarl_bench.policies.stable_baselines import Ranged
from sarl_bench.randomness import generator
from sarl_bench.registry import ATTACKS
from sarl_bench.tape import Tape
from sarl_bench.tasks.sources import Source

WEIGHT = torch.randn(4, 4, generator=generator(0))
FIT = {
    "views": lambda x, _: (x.T[1:] @ x.flip(0)).reshape(-1)[::2],
    "numbers": lambda x, _: 1 / (2 - x * 0.1) + (x > 0) * 0.3 + x.argmax() // 2 + x.double() / 3,
    "gradient": lambda x, _: gradient(lambda y: (y @ WEIGHT).tanh().square().mean(1), x),
    "two results": lambda x, _: x.gather(1, x.max(1, keepdim=True).indices) * x.sort(1).values,
    "draws": lambda x, rng: x + [torch.randn(4, generator=rng) for _ in range(2)][1],
    "in place": lambda x, _: (x + 1).mul_(2).T.add_(x).clamp_(min=0),
    "constant": lambda x, _: torch.ones_like(x) @ WEIGHT,
}
UNFIT = {
    "branches": lambda x, _: x if x.sum() > 0 else -x,
    "selects": lambda x, _: x[x > 0],
    "reshapes in place": lambda x, _: (x + 1).t_()[1:] * 2,
    "writes to a constant": lambda x, _: torch.zeros(4, 4).add_(x),
    "is large": lambda x, _: (x + torch.zeros(1000, 4, 4)).sum(0),
}


@pytest.mark.parametrize("name", [*FIT, *UNFIT])
def test_a_tape_gives_the_functions_own_results(name, monkeypatch):
    monkeypatch.setattr("sarl_bench.tape._MOST_BYTES", 10_000)
    function, ours, theirs = (FIT | UNFIT)[name], generator(1), generator(1)
    counted = Mock(side_effect=lambda x: function(x, ours))
    tape = Tape(counted)
    for x in torch.randn(8, 4, 4, generator=generator(2)):
        assert torch.equal(tape(x), function(x, theirs))
    assert counted.call_count == (1 if name in FIT else 8)


def stored(env, agent):
    agent = Source.from_file(References().agent_path(env, agent), stored_critic=True).agent
    env = get_environment(env)
    radius = torch.full((env.observation_size,), 0.05)
    return Target(agent, env, radius, sarsa_choice=SarsaChoice(mad_weight=0.5))


def python_calls_if_taped(target, adversary, members=1):
    """How often the adversary's own code ran in six steps, which must equal untaped ones."""
    assert isinstance(adversary, Stateless)

    def shifts(adversary):
        player = target.player(adversary)
        return np.stack([player.shift for _ in target.rollout(members, 2).run(player, 6)])

    counted = Mock(side_effect=adversary)
    taped = shifts(Stateless(counted))
    assert taped.any()
    np.testing.assert_array_equal(taped, shifts(adversary.adversary))
    return counted.call_count


@pytest.mark.parametrize("agent", ["ppo", "ddpg"])
@pytest.mark.parametrize("attack", ["critic", "mad", "rs", "rs-mad"])
def test_the_papers_attacks_are_taped(agent, attack):
    target = stored("hopper", agent)
    assert python_calls_if_taped(target, ATTACKS[attack](target)) == 1


def test_pgd_on_pixels_is_taped():
    pytest.importorskip("ale_py")
    target = stored("pong", "dqn")
    assert python_calls_if_taped(target, ATTACKS["pgd10"](target)) == 1


@pytest.mark.parametrize("squash", [False, True])
def test_directors_are_taped_against_a_stable_baselines_actor(squash):
    target = stored("hopper", "ppo")
    actor = Ranged(target.agent.actor, -torch.ones(3), torch.ones(3), squash)
    target = replace(target, agent=replace(target.agent, actor=actor))
    features = Features.of(target)
    policies = Network.orthogonal([11, 8, 3], 1.0, [generator(0), generator(1)])
    for adversary in (
        linear_directors(features, torch.randn(2, features.size, 3, generator=generator(0))),
        _playing(features, policies, push),
        _playing(features, policies, _pa_ad_actor),
    ):
        assert python_calls_if_taped(target, adversary, members=2) == 1


def test_a_victim_with_a_memory_is_not_taped():
    target, rng = stored("hopper", "ppo"), generator(0)
    shapes = {"embedding": (4, 11), "input": (16, 4), "recurrent": (16, 4), "output": (3, 4)}
    weights = {f"{n}.weight": torch.randn(shape, generator=rng) for n, shape in shapes.items()}
    weights |= {f"{name}.bias": torch.zeros(shape[0]) for name, shape in shapes.items()}
    target = replace(target, agent=replace(target.agent, actor=Lstm(weights)))
    assert python_calls_if_taped(target, ATTACKS["mad"](target)) == 6


def test_a_tape_is_freed_with_its_player(monkeypatch):
    target, tapes = stored("hopper", "ppo"), []

    def noted(function):
        tapes.append(weakref.ref(tape := Tape(function)))
        return tape

    monkeypatch.setattr("sarl_bench.player.Tape", noted)
    list(target.rollout(1, 2).run(target.player(ATTACKS["mad"](target)), 3))
    assert [tape() for tape in tapes] == [None]
