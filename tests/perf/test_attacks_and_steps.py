"""Each attack's step, the simulators, and whole training iterations."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from sarl_bench.attacks.target import SarsaChoice, Target
from sarl_bench.envs.lookup import get_environment
from sarl_bench.evaluation.references import References
from sarl_bench.evaluation.threats import make_threat
from sarl_bench.policies.loading import read_agent
from sarl_bench.registry import ATTACKS
from sarl_bench.rollout import EndlessRollout, Moment

EPISODES = 64
ON_HOPPER = [
    "random",
    "critic",
    "rs",
    "rs-mad",
    "sa-rl",
    "pa-ad",
    "search",
    "director",
    "black-box",
]
ON_PONG = ["pgd10", "pgd50", "worst-action", "corners"]


def gated(*values):
    return pytest.param(*values, marks=pytest.mark.gate)


@pytest.mark.parametrize(
    ("attack", "env"),
    [gated("mad", "hopper"), *((a, "hopper") for a in ON_HOPPER), *((a, "pong") for a in ON_PONG)],
)
def test_attack(attack, env, throughput):
    """One step of an attack that is ready, without the simulator."""
    path = References().agent_path(env, "dqn" if env == "pong" else "ppo")
    agent, env = read_agent(path), replace(get_environment(env), max_steps=20)
    radius, choice = make_threat("own", agent, env).radius(agent), SarsaChoice(mad_weight=0.01)
    target = Target(agent, env, radius, budget=0.001, sarsa_choice=choice)
    start, everywhere = target.rollout(1, 1).observation, np.ones((1, EPISODES), bool)
    moment = Moment(start.repeat(EPISODES, 1), everywhere, everywhere)
    player = target.player(ATTACKS[attack](target))
    throughput(lambda: player(moment), EPISODES, lambda: player(moment), tolerance=0.15)


@pytest.mark.parametrize("env", [gated("hopper"), "humanoid", "pong"])
def test_simulator(env, throughput):
    env = get_environment(env)
    rollout = EndlessRollout(env, np.arange(16)[None] << 32)
    actions = torch.randn(
        1, 16, env.action_size, generator=torch.Generator().manual_seed(0)
    ).numpy()
    throughput(lambda: list(rollout.run(lambda _: actions, 20)), 16 * 20, tolerance=0.15)


@pytest.mark.parametrize(
    ("agent", "env", "seeds", "steps"),
    [
        gated("ppo", "hopper", 1, 2048),
        ("ppo", "hopper", 16, 2048),
        ("sa-ppo-sgld", "hopper", 1, 2048),
        ("ppo", "humanoid", 1, 2048),
        ("ddpg", "hopper", 1, 250),
        ("dqn", "pong", 1, 2000),
    ],
)
def test_training(agent, env, seeds, steps, throughput, sarl_training):
    settings = {"steps": 5000} if agent == "ddpg" else {}
    throughput(sarl_training(agent, env, seeds, **settings), seeds * steps, tolerance=0.15)
