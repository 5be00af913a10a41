"""A task with what another process needs to run it."""

import pickle
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, Self

import cloudpickle

from sarl_bench.compute import Progress
from sarl_bench.errors import SarlError
from sarl_bench.registry import REGISTRIES
from sarl_bench.tasks.store import Store
from sarl_bench.tasks.task import Task

Finished = Generator[tuple[Task[Any], Any]]
"""What an executor yields as it empties a queue that may grow: tasks with outcomes or errors."""


def attempt(task: Task[Any], store: Store, progress: Progress) -> Any:
    """The outcome, or an error for the user; other tasks go on after one."""
    try:
        return task.run(store, progress)
    except SarlError as error:
        return error


class Job(NamedTuple):
    task: Task[Any]
    registered: list[dict[str, Callable[..., Any]]]

    @classmethod
    def of(cls, task: Task[Any]) -> Self:
        return cls(task, [dict(registry.added) for registry in REGISTRIES])

    def can_be_sent(self) -> bool:
        """Not if the user's code holds a lock, say, or is annotated with an unimported name."""
        try:
            cloudpickle.dumps(self)
        except pickle.PicklingError, TypeError, RuntimeError, NameError:
            return False
        return True

    def run(self, store: Store, progress: Progress = lambda _done: None) -> Any:
        for registry, added in zip(REGISTRIES, self.registered, strict=True):
            registry.added.update(added)
        return attempt(self.task, store, progress)
