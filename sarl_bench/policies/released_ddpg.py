"""Checkpoints of the SA-DDPG authors' code: a flat state dict with an actor and a critic."""

from collections.abc import Mapping
from dataclasses import replace

from torch import Tensor

from sarl_bench.envs.ddpg_scales import DDPG_SCALES
from sarl_bench.policies.agent import Agent
from sarl_bench.policies.network import Network, linear_layers
from sarl_bench.policies.normalizer import Normalizer


def released_ddpg_agent(weights: Mapping[str, Tensor], name: str) -> Agent:
    """The file names no task, but its sizes single out one of the paper's five."""
    actor, critic = (
        Network.from_torch_layers(weights, linear_layers(weights, prefix), "relu")
        for prefix in ("fc_action", "fc_critic")
    )
    inputs, outputs = actor.layers[0].weight.shape[2], actor.layers[-1].weight.shape[1]
    matches = (
        (env, scales)
        for env, scales in DDPG_SCALES.items()
        if (len(scales.observation), len(scales.action)) == (inputs, outputs)
    )
    env, scales = next(matches, (None, None))
    return Agent(
        name=name,
        algorithm="ddpg",
        actor=replace(actor, squash=True),
        normalizer=Normalizer.identity(inputs),
        action_size=outputs,
        scale=scales.observation if scales else None,
        env=env,
        networks={"q": critic},
    )
