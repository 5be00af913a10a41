"""Checkpoints of the SA-DQN authors' code: the state dict of a plain or a dueling network."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from sarl_bench.envs.atari import PIXELS
from sarl_bench.policies.agent import Agent
from sarl_bench.policies.dueling import fold
from sarl_bench.policies.layers import Convolution, Linear
from sarl_bench.policies.network import Network
from sarl_bench.policies.normalizer import Normalizer

STRIDES = (4, 2, 1)


def dqn_prefix(weights: Mapping[str, Tensor]) -> str | None:
    """What the names of the convolutions start with, if this is such a network."""
    for key, tensor in weights.items():
        if key.endswith("0.weight") and getattr(tensor, "shape", ())[1:] == (1, 8, 8):
            return key.removesuffix("0.weight")
    return None


def released_dqn_agent(weights: Mapping[str, Tensor], prefix: str, name: str) -> Agent:
    """The file names no game."""

    def joined(*layers: str) -> tuple[Tensor, Tensor]:
        weight, bias = (
            torch.cat([weights[f"{layer}.{part}"] for layer in layers]).float()[None]
            for part in ("weight", "bias")
        )
        return weight, bias

    convolutions = []
    for index, stride in enumerate(STRIDES):
        weight, bias = joined(f"{prefix}{2 * index}")
        convolutions.append(Convolution(weight.movedim(2, 4).contiguous(), bias, stride))
    root, dueling = prefix.removesuffix("cnn."), prefix.endswith("cnn.")
    if dueling:
        hidden, head = (joined(f"{root}advantage.{i}", f"{root}value.{i}") for i in (0, 2))
    else:
        hidden, head = joined(f"{root}7"), joined(f"{root}9")
    # PyTorch flattens an image channel by channel; ours have their channels innermost.
    channels = convolutions[-1].weight.shape[1]
    reordered = hidden[0].unflatten(2, (channels, -1)).mT.flatten(2)
    network = Network((*convolutions, Linear(reordered, hidden[1]), Linear(*head)), "relu")
    network = fold(network) if dueling else network
    return Agent(
        name=name,
        algorithm="dqn",
        actor=network,
        normalizer=Normalizer.identity(PIXELS),
        action_size=network.layers[-1].weight.shape[1],
        discrete=True,
        scale=np.ones(PIXELS),
    )
