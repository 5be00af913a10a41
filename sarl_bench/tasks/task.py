"""A unit of work, as data."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import torch
from pydantic import BaseModel

from sarl_bench.compute import Compute, Progress
from sarl_bench.envs.base import Environment
from sarl_bench.tasks.fingerprint import fingerprint
from sarl_bench.tasks.store import Store

# Rough microseconds of one simulator step, for time estimates.
_STEP_COST = {"halfcheetah": 45, "walker2d": 110, "ant": 190, "humanoid": 380, "hopper": 85}


def step_cost(env: Environment) -> float:
    return 500 if env.image else _STEP_COST.get(env.family or "", 50)


@contextmanager
def as_a_task() -> Iterator[None]:
    """One thread for the networks, since their number would affect rounding, and a kept heap."""
    # Freeing one large block makes glibc keep its heap from then on. Otherwise it returns an
    # update's temporaries to the system every time, and page faults double the update's cost.
    torch.empty(30 << 20, dtype=torch.uint8)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True, eq=False)
class Task[Outcome: BaseModel](ABC):
    """Its outcome is stored under a hash of all that determines it, the code included."""

    kind: ClassVar[str]
    compute: Compute

    @property
    @abstractmethod
    def outcome_type(self) -> type[Outcome]: ...

    @property
    @abstractmethod
    def label(self) -> str: ...

    @property
    @abstractmethod
    def seconds(self) -> float:
        """A rough estimate on one core."""

    @property
    def is_reusable(self) -> bool:
        """Whether a later command could ask for the same outcome."""
        return True

    def byproducts(self, store: Store) -> list[Path]:
        """What it left in the store that later steps may read."""
        return []

    @abstractmethod
    def identity(self) -> tuple[object, ...]: ...

    @abstractmethod
    def work(self, store: Store, progress: Progress) -> Outcome: ...

    @cached_property
    def key(self) -> str:
        return f"{self.kind}/{fingerprint(self.identity(), self.compute.model_dump())}"

    def with_threads(self, threads: int) -> Self:
        return replace(self, compute=self.compute.model_copy(update={"threads": threads}))

    def run(self, store: Store, progress: Progress = lambda _done: None) -> Outcome:
        with as_a_task():
            return store.once(self.key, self.outcome_type, lambda: self.work(store, progress))
