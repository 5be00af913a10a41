"""Checkpoints of the SA-PPO authors' code and of the projects built on it (ATLA, WocaR, PA-AD)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from sarl_bench.envs.base import Array
from sarl_bench.policies.agent import Actor, Agent
from sarl_bench.policies.checkpoints import SIMULATOR_CLASSES
from sarl_bench.policies.lstm import Lstm
from sarl_bench.policies.network import Network, linear_layers
from sarl_bench.policies.normalizer import STD_OFFSET, Normalizer
from sarl_bench.policies.records import Record

# The authors' evaluation overwrites every log-std with -100, and some files were saved after it.
_ERASED_LOG_STD = -50


def _network(weights: Mapping[str, Tensor]) -> Actor:
    def pair(ours: str, theirs: str) -> dict[str, Tensor]:
        return {f"{ours}.{p}": weights[theirs.format(p)].float() for p in ("weight", "bias")}

    # A recurrent policy also holds a feed-forward one's keys, untrained.
    if "lstm.weight_ih_l0" in weights:
        output = "output_layer" if "output_layer.weight" in weights else "final"
        return Lstm(
            pair("embedding", "embedding_layer.{}")
            | pair("input", "lstm.{}_ih_l0")
            | pair("recurrent", "lstm.{}_hh_l0")
            | pair("output", output + ".{}")
        )
    final = "final_mean" if "final_mean.weight" in weights else "final"
    return Network.from_torch_layers(weights, [*linear_layers(weights, "affine_layers"), final])


def _std(statistics: Record) -> Array:
    std: Array = np.sqrt(statistics["_S"].array() / (statistics["_n"] - 1)) + STD_OFFSET
    return std


def released_ppo_agent(checkpoint: Mapping[str, Any], name: str) -> Agent:
    wrapper = checkpoint["envs"][0]
    observations = wrapper["state_filter"]
    normalizer = Normalizer(
        observations["rs"]["_M"].array(), _std(observations["rs"]), observations["clip"] or np.inf
    )
    rewards = (wrapper["reward_filter"].state or {}).get("rs")
    log_std = checkpoint["policy_model"]["log_stdev"].float()
    optimizer = checkpoint["val_opt"]["param_groups"][0]
    networks = {"value": "val_model", "adversary": "adversary_policy_model"}
    return Agent(
        name=name,
        algorithm="ppo",
        actor=_network(checkpoint["policy_model"]),
        normalizer=normalizer,
        action_size=len(log_std),
        scale=normalizer.std,
        env=SIMULATOR_CLASSES.get(type(wrapper["env"]["env"]).__name__),
        action_std=log_std.exp() if log_std.min() > _ERASED_LOG_STD else None,
        reward_scale=float(_std(rewards)) if rewards else None,
        networks={
            ours: _network(checkpoint[theirs])
            for ours, theirs in networks.items()
            if theirs in checkpoint
        },
        # PyTorch adds `initial_lr` only when a schedule anneals the rate.
        settings={
            "value_lr": optimizer.get("initial_lr", optimizer["lr"]),
            "anneal_lr": "initial_lr" in optimizer,
        },
    )
