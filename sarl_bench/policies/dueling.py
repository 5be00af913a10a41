"""The dueling head, Q = V + A - mean(A) (Wang et al., 2016), as one linear layer.

Both streams' hidden units sit side by side in one layer, the advantage's first. Q is linear in
them, so agents, attacks and bounds meet an ordinary network.
"""

from dataclasses import replace

import torch

from sarl_bench.policies.layers import Linear
from sarl_bench.policies.network import Network


def fold(network: Network) -> Network:
    """From a last layer [actions + 1, width], whose last row is V's, to [actions, 2 * width]."""
    *body, head = network.layers
    advantage, value = head.weight[:, :-1], head.weight[:, -1:]
    weight = torch.cat([advantage - advantage.mean(1, True), value.expand_as(advantage)], 2)
    bias = head.bias[:, :-1] - head.bias[:, :-1].mean(1, True) + head.bias[:, -1:]
    return replace(network, layers=(*body, Linear(weight, bias)))


def unfold(network: Network) -> Network:
    """A network that `fold` turns into this one."""
    *body, head = network.layers
    advantage, value = head.weight.chunk(2, 2)
    weight = torch.cat([advantage, value[:, :1]], 1)
    bias = torch.cat([head.bias, head.bias.mean(1, True)], 1)
    return replace(network, layers=(*body, Linear(weight, bias)))
