"""An agent as one safetensors file: weights, frozen normaliser, settings and a format version."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.torch
import torch
from pydantic import BaseModel, Field, PositiveInt
from torch import Tensor

from sarl_bench.errors import InputError
from sarl_bench.policies.agent import Actor, Agent
from sarl_bench.policies.lstm import Lstm
from sarl_bench.policies.network import Activation, Network
from sarl_bench.policies.normalizer import Normalizer

FORMAT_VERSION = 2
"""Version 1 lacks `discrete` and `strides`, and reads as their defaults."""
SUFFIX = ".safetensors"
_KEY = "sarl_bench"
_LARGE_NETWORK = 100_000


class _Architecture(BaseModel, extra="forbid"):
    kind: Literal["mlp", "lstm"]
    activation: Activation = "tanh"
    squash: bool = False
    strides: list[PositiveInt] = []


class _Header(BaseModel, extra="forbid", allow_inf_nan=False):
    format: int
    name: str
    algorithm: str
    action_size: int = Field(gt=0)
    discrete: bool = False
    env: str | None
    seed: int | None
    clip: float | None = Field(gt=0)
    reward_scale: float | None = Field(gt=0)
    networks: dict[str, _Architecture]
    settings: dict[str, Any]


def prefixed(prefix: str, tensors: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


def serialize_agent(agent: Agent, compact: bool = False) -> bytes:
    """The file's content. `compact` puts large networks in half precision."""
    statistics = {"mean": agent.normalizer.mean, "std": agent.normalizer.std, "scale": agent.scale}
    tensors = {name: torch.tensor(array) for name, array in statistics.items() if array is not None}
    if agent.action_std is not None:
        tensors["action_std"] = agent.action_std
    architectures = {}
    for name, network in {"actor": agent.actor, **agent.networks}.items():
        if isinstance(network, Network):
            shape = _Architecture(
                kind="mlp",
                activation=network.activation,
                squash=network.squash,
                strides=network.strides,
            )
        elif isinstance(network, Lstm):
            shape = _Architecture(kind="lstm")
        else:
            raise InputError(f"{agent.name} is Python code, which an agent file cannot hold.")
        architectures[name] = shape
        weights = network.tensors()
        halved = compact and sum(map(torch.numel, weights.values())) > _LARGE_NETWORK
        tensors |= prefixed(name, {key: t.half() if halved else t for key, t in weights.items()})
    header = _Header(
        format=FORMAT_VERSION,
        name=agent.name,
        algorithm=agent.algorithm,
        action_size=agent.action_size,
        discrete=agent.discrete,
        env=agent.env,
        seed=agent.seed,
        clip=agent.normalizer.clip if np.isfinite(agent.normalizer.clip) else None,
        reward_scale=agent.reward_scale,
        networks=architectures,
        settings=dict(agent.settings),
    )
    packed = {name: tensor.contiguous().clone() for name, tensor in tensors.items()}
    return safetensors.torch.save(packed, {_KEY: header.model_dump_json()})


def _network(shape: _Architecture, tensors: Mapping[str, Tensor]) -> Actor:
    tensors = {name: tensor.float() for name, tensor in tensors.items()}
    if shape.kind == "lstm":
        return Lstm(tensors)
    return Network.from_tensors(tensors, shape.activation, shape.squash, shape.strides)


def read_safetensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors, mapped from the file and not yet in memory, and its metadata."""
    with safetensors.safe_open(path, "pt") as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}, file.metadata() or {}


def read_agent_file(path: Path) -> Agent:
    tensors, metadata = read_safetensors(path)
    tensors = {name: tensor.clone() for name, tensor in tensors.items()}
    if _KEY not in metadata:
        raise InputError(
            f"{path} holds weights but is not a sarl-bench agent. "
            "Build the network in a function and pass it as module:function."
        )
    fields = json.loads(metadata[_KEY])
    if fields["format"] > FORMAT_VERSION:
        raise InputError(f"{path} has the newer format {fields['format']}. Upgrade sarl-bench.")
    header = _Header.model_validate(fields)
    networks = {name: _network(s, under(name, tensors)) for name, s in header.networks.items()}
    return Agent(
        actor=networks.pop("actor"),
        normalizer=Normalizer(
            tensors["mean"].numpy(), tensors["std"].numpy(), header.clip or np.inf
        ),
        scale=tensors["scale"].numpy() if "scale" in tensors else None,
        action_std=tensors.get("action_std"),
        networks=networks,
        **header.model_dump(exclude={"format", "clip", "networks"}),
    )
