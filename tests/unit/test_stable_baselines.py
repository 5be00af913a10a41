import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import sarl_bench
from sarl_bench.errors import InputError
from sarl_bench.randomness import episode_seeds

ENV = "InvertedPendulum-v5"


@pytest.mark.parametrize("algorithm", ["PPO", "DQN"])
def test_discrete_choices_equal_the_librarys_own(algorithm):
    model = getattr(sb3, algorithm)("MlpPolicy", "Acrobot-v1", seed=0)
    model.save("model")
    agent, raw = sarl_bench.load("model.zip"), 5 * np.random.default_rng(0).normal(size=(50, 6))
    expected, _ = model.predict(raw, deterministic=True)
    assert len(set(expected)) > 1
    np.testing.assert_array_equal(agent.actor(agent.normalizer(raw)[None])[0].argmax(1), expected)


def saved(algorithm, normalize, **options):
    env = DummyVecEnv([lambda: Monitor(gymnasium.make(ENV))])
    env = VecNormalize(env, clip_obs=2.0) if normalize else env
    if algorithm == "PPO":
        options |= {"n_steps": 64, "n_epochs": 1}
    model = getattr(sb3, algorithm)("MlpPolicy", env, seed=0, **options).learn(64)
    with torch.no_grad():
        for parameter in model.policy.parameters():
            parameter.add_(0.3 * torch.randn_like(parameter))
    model.save("model")
    if normalize:
        env.save("vec_normalize.pkl")
        env.training = False
    return model, env


@pytest.mark.parametrize(
    ("algorithm", "normalize", "options"),
    [
        ("PPO", True, {}),
        (
            "PPO",
            False,
            {
                "policy_kwargs": {
                    "net_arch": {"pi": [8], "vf": []},
                    "activation_fn": torch.nn.LeakyReLU,
                }
            },
        ),
        ("PPO", False, {"use_sde": True, "policy_kwargs": {"squash_output": True}}),
        ("SAC", True, {"policy_kwargs": {"net_arch": [16, 16]}}),
        ("SAC", False, {"use_sde": True, "policy_kwargs": {"net_arch": [16]}}),
        ("TD3", False, {"policy_kwargs": {"net_arch": [16], "activation_fn": torch.nn.Tanh}}),
        ("DDPG", True, {"policy_kwargs": {"net_arch": [16, 8]}}),
    ],
)
def test_actions_and_returns_equal_the_librarys_own(algorithm, normalize, options):
    model, env = saved(algorithm, normalize, **options)
    agent, raw = sarl_bench.load("model.zip"), np.random.default_rng(0).normal(size=(50, 4))
    expected, _ = model.predict(env.normalize_obs(raw) if normalize else raw, deterministic=True)
    ours, _ = agent.actor.step(agent.normalizer(raw[None]), torch.zeros(1, 50, 0))
    np.testing.assert_allclose(ours[0], expected, atol=1e-4)
    returns = []
    for seed in episode_seeds(4, 0, "report"):
        env.unwrapped._seeds = [int(seed)]
        returns.append(evaluate_policy(model, env, n_eval_episodes=1)[0])
    card = sarl_bench.score("model.zip", ENV, attacks="none,mad", episodes=4, workers=1)
    assert card.clean_return == pytest.approx(np.mean(returns))
    assert card.threats == (["own", "fixed"] if normalize else ["fixed"])


def test_the_right_statistics_are_found_or_asked_for():
    saved("PPO", True)
    shutil.copy("vec_normalize.pkl", "other.pkl")
    with pytest.raises(InputError, match="2 files could hold them"):
        sarl_bench.load("model.zip")
    Path("other.pkl").rename("model_vecnormalize.pkl")
    assert sarl_bench.load("model.zip").companions == (Path("model_vecnormalize.pkl"),)
    for path in Path().glob("*.pkl"):
        path.unlink()
    with pytest.raises(InputError, match="none is beside it"):
        sarl_bench.load("model.zip")


def test_statistics_of_another_run_are_left_alone():
    saved("PPO", True)
    saved("PPO", False)
    assert sarl_bench.load("model.zip").scale is None
