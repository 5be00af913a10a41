"""The one runner behind the command line, the Python API, pytest and nox."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import loky
import torch

from sarl_bench.compute import Compute, DeviceChoice, compiler_available
from sarl_bench.errors import InputError, SarlError
from sarl_bench.mixed_precision import processor_multiplies_bfloat16
from sarl_bench.tasks.cluster import check_installed, on_cluster
from sarl_bench.tasks.job import Finished, Job, attempt
from sarl_bench.tasks.pool import in_pool, simulator_threads
from sarl_bench.tasks.progress import Display
from sarl_bench.tasks.store import Store
from sarl_bench.tasks.task import Task

FollowUp = Callable[[Any, Any], Iterable[Task[Any]]]
"""Takes a finished task and its outcome; returns the tasks that were waiting for it."""
_BRIEF_SECONDS = 10


@dataclass(frozen=True)
class Runner:
    store: Store = field(default_factory=Store.default)
    workers: int = field(default_factory=loky.cpu_count)
    compute: Compute = field(default_factory=lambda: Compute(compiled=compiler_available()))
    scheduler: str | None = None
    """The address of a Dask scheduler; without one, tasks run on this machine."""

    @classmethod
    def configured(
        cls, workers: int | None = None, device: DeviceChoice = "auto", scheduler: str | None = None
    ) -> Runner:
        if scheduler:
            check_installed()
        has_gpu = not scheduler and device != "cpu" and torch.cuda.is_available()
        if device == "cuda" and not (has_gpu or scheduler):
            raise InputError("PyTorch finds no CUDA device here. Use --device cpu.")
        compiled, on_this_processor = compiler_available(), device != "cuda" and not scheduler
        compute = Compute(
            device="cuda" if device == "cuda" else "cpu",
            compiled=compiled,
            bfloat16=compiled and on_this_processor and processor_multiplies_bfloat16(),
            spare_gpu=has_gpu,
        )
        return cls(workers=workers or loky.cpu_count(), compute=compute, scheduler=scheduler)

    def run(
        self,
        tasks: Sequence[Task[Any]],
        then: FollowUp = lambda _task, _outcome: (),
        later_seconds: float = 0.0,
        turn: Callable[[Task[Any]], int] = lambda _task: 0,
    ) -> dict[str, Any]:
        """Outcomes by task key. If a task fails, the others finish before its error is raised.

        Args:
            later_seconds: The estimated cost of the follow-ups of unfinished tasks.
            turn: Tasks with a lower one start first, and of equals the longest.
        """
        outcomes: dict[str, Any] = {}
        errors: list[SarlError] = []
        queue: list[Task[Any]] = []
        seen: set[str] = set()

        def admit(candidates: Iterable[Task[Any]]) -> None:
            for task in candidates:
                if task.key in seen:
                    continue
                seen.add(task.key)
                if (stored := self.store.read(task.key, task.outcome_type)) is None:
                    queue.append(task)
                else:
                    outcomes[task.key] = stored
                    admit(then(task, stored))
            queue.sort(key=lambda task: (turn(task), -task.seconds))

        admit(tasks)
        if not queue:
            return outcomes
        with (
            Display(queue, later_seconds, self.workers) as display,
            closing(self._executor(queue, later_seconds)(self.store, queue, display)) as finished,
        ):
            for task, outcome in finished:
                if isinstance(outcome, SarlError):
                    errors.append(outcome)
                    continue
                display.finish(task)
                outcomes[task.key] = outcome
                with display.hidden():
                    admit(then(task, outcome))
                for waiting in queue:
                    display.add(waiting)
        if errors:
            raise errors[0]
        return outcomes

    def run_stages(
        self, stages: Sequence[Sequence[Task[Any]]], ready: Callable[[int, dict[str, Any]], None]
    ) -> None:
        """Call `ready` with each stage's number and the outcomes so far, in order, once it is done.

        A worker that a stage no longer needs goes on to the next one.
        """
        outcomes: dict[str, Any] = {}
        waiting = deque(enumerate(stages))
        turns = {task.key: number for number, stage in reversed(waiting) for task in stage}

        def announce() -> None:
            while waiting and all(task.key in outcomes for task in waiting[0][1]):
                ready(waiting.popleft()[0], outcomes)

        def note(task: Task[Any], outcome: Any) -> tuple[()]:
            outcomes[task.key] = outcome
            announce()
            return ()

        announce()
        self.run(list(chain(*stages)), note, turn=lambda task: turns[task.key])

    def _executor(
        self, queue: list[Task[Any]], later_seconds: float
    ) -> Callable[[Store, list[Task[Any]], Display], Finished]:
        # Starting a worker takes seconds, so one task or a few brief ones run right here.
        alone = len(queue) == 1 or sum(task.seconds for task in queue) < _BRIEF_SECONDS
        if not self.scheduler and (self.workers == 1 or (alone and not later_seconds)):
            return self._here
        packed: dict[Task[Any], bytes] = {}

        def pack(task: Task[Any]) -> bytes:
            return packed.pop(task, None) or Job.of(task).packed(remote=bool(self.scheduler))

        try:
            packed |= {task: pack(task) for task in queue}
        except InputError as error:
            logging.getLogger(__name__).warning("%s Until then it runs in this process.", error)
            return self._here
        if self.scheduler:
            return partial(on_cluster, self.scheduler, pack)
        return partial(in_pool, self.workers, pack)

    def _here(self, store: Store, queue: list[Task[Any]], display: Display) -> Finished:
        threads = simulator_threads(self.workers)
        while queue:
            task = queue.pop(0)
            yield task, attempt(task.with_threads(threads), store, partial(display.update, task))
