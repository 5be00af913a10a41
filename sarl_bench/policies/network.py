"""Feed-forward networks with a leading population axis."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar, Literal

import torch
from torch import Tensor

from sarl_bench.policies.layers import Convolution, Linear

Activation = Literal["tanh", "relu", "elu", "leaky_relu", "silu", "gelu"]


def take_rows(table: Tensor, rows: Tensor) -> Tensor:
    """Each member's `rows` [members, batch] of `table` [members, all, columns], batch innermost."""
    return table.mT.gather(2, rows.unsqueeze(1).expand(-1, table.shape[2], -1)).mT


def activate(activation: Activation, x: Tensor) -> Tensor:
    return getattr(torch.nn.functional, activation)(x)


@dataclass(frozen=True)
class Network:
    """Affine layers with one activation between them; `squash` puts a tanh after the last."""

    layers: tuple[Linear, ...]
    activation: Activation = "tanh"
    squash: bool = False
    memory_size: ClassVar[int] = 0

    @classmethod
    def orthogonal(
        cls, sizes: Sequence[int], output_gain: float, generators: Sequence[torch.Generator]
    ) -> Network:
        """The paper's PPO initialisation, one member for each generator."""
        gains = [2**0.5] * (len(sizes) - 2) + [output_gain]
        layers = []
        for (fan_in, fan_out), gain in zip(pairwise(sizes), gains, strict=True):
            weight = torch.empty(len(generators), fan_out, fan_in)
            for member_weight, generator in zip(weight, generators, strict=True):
                torch.nn.init.orthogonal_(member_weight, gain, generator)
            layers.append(Linear(weight, torch.zeros(len(generators), fan_out)))
        return cls(tuple(layers))

    @classmethod
    def from_tensors(
        cls,
        tensors: Mapping[str, Tensor],
        activation: Activation = "tanh",
        squash: bool = False,
        strides: Sequence[int] = (),
    ) -> Network:
        """The inverse of `tensors`. The first layers are convolutions, one for each stride."""
        count = sum(name.endswith(".weight") for name in tensors)
        pairs = [(tensors[f"{i}.weight"], tensors[f"{i}.bias"]) for i in range(count)]
        first = [Convolution(*pair, stride) for pair, stride in zip(pairs, strides, strict=False)]
        return cls((*first, *(Linear(*pair) for pair in pairs[len(first) :])), activation, squash)

    @classmethod
    def from_torch_layers(
        cls, weights: Mapping[str, Tensor], names: Iterable[str], activation: Activation = "tanh"
    ) -> Network:
        """One member, from the named `torch.nn.Linear` layers of a state dict."""
        pairs = ((weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in names)
        return cls(tuple(Linear(w.float()[None], b.float()[None]) for w, b in pairs), activation)

    @classmethod
    def joined(cls, networks: Sequence[Network]) -> Network:
        """One population from several of the same architecture."""
        first, parts = networks[0], [network.tensors() for network in networks]
        tensors = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
        return cls.from_tensors(tensors, first.activation, first.squash, first.strides)

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{index}.{name}": tensor
            for index, layer in enumerate(self.layers)
            for name, tensor in (("weight", layer.weight), ("bias", layer.bias))
        }

    def parameters(self) -> list[Tensor]:
        return list(self.tensors().values())

    def map(self, change: Callable[[Tensor], Tensor]) -> Network:
        """The same architecture with `change` applied to every parameter."""
        layers = [
            replace(old, weight=change(old.weight), bias=change(old.bias)) for old in self.layers
        ]
        return replace(self, layers=tuple(layers))

    @property
    def members(self) -> int:
        return self.layers[0].weight.shape[0]

    @property
    def strides(self) -> list[int]:
        return [layer.stride for layer in self.layers if isinstance(layer, Convolution)]

    def select(self, members: Sequence[int]) -> Network:
        """A copy that holds the given members."""
        return self.map(lambda parameter: parameter[list(members)])

    def to(self, target: torch.dtype | str) -> Network:
        return self.map(lambda parameter: parameter.to(target))

    def __call__(self, x: Tensor) -> Tensor:
        """[members, batch, in] to [members, batch, out]. A lone member serves any population."""
        if self.members == 1 and x.shape[0] != 1:
            return self(x.flatten(0, 1).unsqueeze(0)).reshape(*x.shape[:2], -1)
        columns = x.mT
        for layer in self.layers[:-1]:
            columns = activate(self.activation, layer(columns))
        columns = self.layers[-1](columns)
        return (columns.tanh() if self.squash else columns).mT

    def step(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self(x), memory


def linear_layers(weights: Mapping[str, Tensor], prefix: str) -> list[str]:
    """The names, in order, of the numbered layers under a prefix of a state dict."""
    found = (re.fullmatch(rf"{re.escape(prefix)}\.(\d+)\.weight", key) for key in weights)
    return [f"{prefix}.{index}" for index in sorted(int(match[1]) for match in found if match)]
