"""A task with what another process needs to run it."""

import pickle
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, Self

import cloudpickle

from sarl_bench.compute import Progress
from sarl_bench.errors import InputError, SarlError
from sarl_bench.registry import REGISTRIES
from sarl_bench.tasks.store import Store
from sarl_bench.tasks.task import Task
from sarl_bench.user_code import user_modules

Finished = Generator[tuple[Task[Any], Any]]
"""What an executor yields as it empties a queue that may grow: tasks with outcomes or errors."""
Pack = Callable[[Task[Any]], bytes]
"""A task's pickled `Job`."""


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

    def packed(self, remote: bool) -> bytes:
        """For another machine the user's own modules go along, since it lacks their files."""
        modules = user_modules() if remote else []
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(self)
        except NameError as error:
            raise InputError(
                f"Your code cannot be sent to workers, since an annotation names {error.name}, "
                "which is not imported. Start its file with `from __future__ import annotations`."
            ) from error
        except (pickle.PicklingError, TypeError, RuntimeError) as error:
            raise InputError(
                f"Your code cannot be sent to workers ({error}). Have it make that object on use."
            ) from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)

    def run(self, store: Store, progress: Progress = lambda _done: None) -> Any:
        for registry, added in zip(REGISTRIES, self.registered, strict=True):
            registry.added.update(added)
        return attempt(self.task, store, progress)
