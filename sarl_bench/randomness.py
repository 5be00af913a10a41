"""Random streams named by a seed and a purpose, so that a checkpoint needs no generator state."""

import hashlib
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def derive_seed(*labels: int | str) -> int:
    """A 62-bit seed that is independent of the one for any other labels."""
    return int.from_bytes(hashlib.sha256(repr(labels).encode()).digest()[:8]) >> 2


def episode_seeds(count: int, *labels: int | str) -> NDArray[np.int64]:
    """[count] reset seeds. A longer list starts with the shorter one."""
    return np.array([derive_seed(*labels, episode) for episode in range(count)])


def generator(*labels: int | str) -> torch.Generator:
    return torch.Generator().manual_seed(derive_seed(*labels))


class Streams:
    """One random stream for each member of a population."""

    def __init__(self, seeds: Sequence[int], *labels: int | str) -> None:
        self.generators = [generator(seed, *labels) for seed in seeds]

    def normal(self, *shape: int) -> Tensor:
        """[members, *shape], standard normal."""
        return torch.stack([torch.randn(shape, generator=g) for g in self.generators])

    def shares(self, *shape: int) -> Tensor:
        """[members, *shape], uniform on [0, 1)."""
        return torch.stack([torch.rand(shape, generator=g) for g in self.generators])

    def uniform(self, *shape: int) -> Tensor:
        """[members, *shape], uniform on [-1, 1)."""
        return self.shares(*shape) * 2 - 1

    def integers(self, high: int, *shape: int) -> Tensor:
        """[members, *shape], from 0 to high - 1."""
        return torch.stack([torch.randint(high, shape, generator=g) for g in self.generators])

    def shuffles(self, rows: int, epochs: int, minibatches: int) -> Tensor:
        """[epochs * minibatches, members, rows / minibatches]: each epoch visits each row once."""
        orders = [
            torch.cat([torch.randperm(rows, generator=g) for _ in range(epochs)])
            for g in self.generators
        ]
        return torch.stack([order.view(epochs * minibatches, -1) for order in orders], 1)


@contextmanager
def seeded_globals(*labels: int | str) -> Iterator[None]:
    """A user's stochastic policy draws from the global generators; make that repeatable."""
    states, seed = (random.getstate(), np.random.get_state()), derive_seed(*labels)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
