"""PPO's arithmetic, as pure functions."""

import numpy as np
import torch
from torch import Tensor

from sarl_bench.envs.base import Array

VALUE_CLIP = 0.2


def log_likelihood(action: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """[members, batch], for a diagonal Gaussian, less the constant that cancels in a ratio."""
    return -(0.5 * ((action - mean) * (-log_std).exp()).square() + log_std).sum(-1)


def advantages(reward: Array, value: Array, done: Array, gamma: float, smoothing: float) -> Array:
    """Generalised advantage estimates [steps, ...]; `value` has one more step than the others."""
    carry = gamma * ~done
    estimates: Array = reward + carry * value[1:] - value[:-1]
    for step in reversed(range(len(reward) - 1)):
        estimates[step] += smoothing * carry[step] * estimates[step + 1]
    return estimates


def running_returns(reward: Array, done: Array, carried: Array, gamma: float) -> Array:
    """R = gamma * R + r within each episode, [steps, ...]. `carried` holds R between calls."""
    sums = np.empty_like(reward)
    for step in range(len(reward)):
        sums[step] = gamma * carried + reward[step]
        carried[...] = sums[step] * ~done[step]
    return sums


def surrogate_loss(log_ratio: Tensor, advantage: Tensor, clip_ratio: Tensor) -> Tensor:
    """[members, batch]: the clipped objective, with advantages standardised in the minibatch."""
    advantage = (advantage - advantage.mean(1, keepdim=True)) / (
        advantage.std(1, keepdim=True) + 1e-8
    )
    ratio = log_ratio.exp()
    return -torch.minimum(
        ratio * advantage, ratio.clamp(1 - clip_ratio, 1 + clip_ratio) * advantage
    )


def value_loss(value: Tensor, old_value: Tensor, target: Tensor, clipping: bool) -> Tensor:
    """[members, batch]: the squared error, or the larger of it and that of a clipped change."""
    error = (value - target).square()
    if not clipping:
        return error
    clipped = old_value + (value - old_value).clamp(-VALUE_CLIP, VALUE_CLIP)
    return torch.maximum(error, (clipped - target).square())
