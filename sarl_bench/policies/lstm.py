"""The recurrent networks of the ATLA paper, for one agent."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import linear


@dataclass(frozen=True)
class Lstm:
    """A linear embedding, one LSTM layer in PyTorch's gate order, and a linear output."""

    weights: Mapping[str, Tensor]

    @property
    def memory_size(self) -> int:
        return 2 * self.weights["recurrent.weight"].shape[1]

    def tensors(self) -> dict[str, Tensor]:
        return dict(self.weights)

    def _layer(self, name: str, x: Tensor) -> Tensor:
        return linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def step(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cell = memory.chunk(2, -1)
        gates = self._layer("input", self._layer("embedding", x)) + self._layer("recurrent", hidden)
        write, keep, candidate, read = gates.chunk(4, -1)
        cell = keep.sigmoid() * cell + write.sigmoid() * candidate.tanh()
        hidden = read.sigmoid() * cell.tanh()
        return self._layer("output", hidden), torch.cat([hidden, cell], -1)
