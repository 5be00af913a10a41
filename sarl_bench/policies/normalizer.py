"""Observation statistics: running ones for training, frozen ones for everything after."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sarl_bench.envs.base import Array

STD_OFFSET = 1e-8
CLIP = 10.0


@dataclass(frozen=True)
class Normalizer:
    """Raw observations to a policy's inputs: clip((observation - mean) / std)."""

    mean: Array
    std: Array
    clip: float = CLIP

    @classmethod
    def identity(cls, size: int) -> Normalizer:
        return cls(np.zeros(size), np.ones(size), np.inf)

    def __call__(self, observation: Array) -> Tensor:
        scaled = ((observation - self.mean) / self.std).astype(np.float32)
        return torch.from_numpy(scaled.clip(-self.clip, self.clip, out=scaled))

    def pixel_limits(self, device: str = "cpu") -> tuple[Tensor, Tensor]:
        """The inputs for a black image and for a white one."""
        black, white = (self(np.full_like(self.mean, level)).to(device) for level in (0, 1))
        return black, white


class RunningMoments:
    """Each member's mean and variance so far, merged a batch at a time (Chan et al., 1979)."""

    def __init__(self, members: int, size: int) -> None:
        self.count = np.zeros(1)
        self.mean = np.zeros((members, 1, size))
        self.squares = np.zeros((members, 1, size))

    def update(self, batch: Array) -> None:
        """`batch` is [members, rows, size]."""
        before = batch - self.mean
        self.count += batch.shape[1]
        self.mean += before.sum(1, keepdims=True) / self.count
        self.squares += (before * (batch - self.mean)).sum(1, keepdims=True)

    @property
    def std(self) -> Array:
        """[members, 1, size], never zero."""
        return np.sqrt(np.abs(self.squares) / max(self.count[0] - 1, 1)) + STD_OFFSET

    def normalizer(self) -> Normalizer:
        return Normalizer(self.mean, self.std)

    def state(self) -> dict[str, Array]:
        return {"count": self.count, "mean": self.mean, "squares": self.squares}
