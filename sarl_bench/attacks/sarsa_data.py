"""Unattacked transitions of a frozen agent, for training critics."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sarl_bench.algorithms.exploration import ornstein_uhlenbeck
from sarl_bench.algorithms.ppo_losses import running_returns
from sarl_bench.attacks.target import Target
from sarl_bench.envs.base import Array
from sarl_bench.errors import NotFiniteError
from sarl_bench.policies.normalizer import CLIP, STD_OFFSET
from sarl_bench.randomness import episode_seeds, generator
from sarl_bench.rollout import EndlessRollout, Moment

GAMMA = 0.99
_SLOTS = 16
# For an agent that declares no exploration noise, in units of the actions' own spread.
_DEFAULT_NOISE = 0.1


class Transitions(NamedTuple):
    """`pair` and `next_pair` are [rows, observation + action]; the others are [rows, 1]."""

    pair: Tensor
    next_pair: Tensor
    reward: Tensor
    ongoing: Tensor


def collect_transitions(target: Target, rows: int) -> Transitions:
    """Shuffled steps with the noise and reward scale of training; `rows` is a multiple of 16."""
    agent, env = target.agent, target.env
    rng = generator(target.seed, "transitions")
    std = agent.action_std
    if std is None:
        std = _DEFAULT_NOISE * torch.from_numpy(env.action_high - env.action_low).clamp(max=10)
    player = target.player(None, "transitions")

    is_ddpg, drift = agent.algorithm == "ddpg", np.zeros((1, _SLOTS, env.action_size))

    def explore(moment: Moment) -> Array:
        action = torch.from_numpy(player(moment))
        noise = torch.randn(action.shape, generator=rng)
        if not is_ddpg:
            return (action + std * noise).float().numpy()
        wandering = action.numpy() + ornstein_uhlenbeck(drift, moment, noise.numpy())
        return wandering.clip(env.action_low, env.action_high).astype(np.float32)

    seeds = episode_seeds(_SLOTS, target.seed, "transitions")
    rollout = EndlessRollout(env, seeds[None], target.compute.threads)
    steps = rollout.run(explore, rows // _SLOTS + 1)
    observation, action, reward, done, _ = map(np.concatenate, zip(*steps, strict=True))
    if rollout.faults:
        raise NotFiniteError(f"{env.name} gave {rollout.faults[0]}. Check the environment.")
    target.search_steps += reward.size
    if not is_ddpg:
        scale = agent.reward_scale or running_returns(reward, done, np.zeros(_SLOTS), GAMMA).std()
        reward = (reward / (scale + STD_OFFSET)).clip(-CLIP, CLIP)
    pair = torch.cat([agent.normalizer(observation), torch.from_numpy(action)], -1)
    fields = pair[:-1], pair[1:], torch.tensor(reward[:-1]), torch.tensor(~done[:-1])
    order = torch.randperm(rows, generator=rng)
    return Transitions(*(field.reshape(rows, -1)[order].float() for field in fields))
