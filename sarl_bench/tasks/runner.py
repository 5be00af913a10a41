"""The one runner behind the command line, the Python API, pytest and nox."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import loky
import torch

from sarl_bench.compute import Compute, Device, compiler_available
from sarl_bench.errors import InputError, SarlError
from sarl_bench.registry import REGISTRIES
from sarl_bench.tasks.progress import Display
from sarl_bench.tasks.store import Store
from sarl_bench.tasks.task import Task
from sarl_bench.tasks.workers import run_in_worker, start_worker

FollowUp = Callable[[Any, Any], Iterable[Task[Any]]]
"""Takes a finished task and its outcome; returns the tasks that were waiting for it."""
Finished = Iterator[tuple[Task[Any], Any]]
_BRIEF_SECONDS = 10


@dataclass(frozen=True)
class Runner:
    store: Store = field(default_factory=Store.default)
    workers: int = field(default_factory=loky.cpu_count)
    compute: Compute = field(default_factory=lambda: Compute(compiled=compiler_available()))

    @classmethod
    def configured(cls, workers: int | None = None, device: Device = "cpu") -> "Runner":
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError("PyTorch finds no CUDA device here. Use --device cpu.")
        compute = Compute(device=device, compiled=compiler_available())
        return cls(workers=workers or loky.cpu_count(), compute=compute)

    def run(
        self,
        tasks: Sequence[Task[Any]],
        then: FollowUp = lambda _task, _outcome: (),
        later_seconds: float = 0.0,
    ) -> dict[str, Any]:
        """Outcomes by task key. If a task fails, the others finish before its error is raised.

        Args:
            later_seconds: The estimated cost of the follow-ups of unfinished tasks.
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
            queue.sort(key=lambda task: -task.seconds)

        admit(tasks)
        if not queue:
            return outcomes
        # Starting a worker takes seconds, so one task or a few brief ones run right here.
        alone = len(queue) == 1 or sum(task.seconds for task in queue) < _BRIEF_SECONDS
        here = self.workers == 1 or (alone and not later_seconds) or queue[0].stays_here
        drain = self._here if here else self._in_pool
        with (
            Display(queue, later_seconds, self.workers) as display,
            closing(drain(queue, display)) as finished,  # type: ignore[type-var]
        ):
            for task, outcome in finished:
                if isinstance(outcome, SarlError):
                    errors.append(outcome)
                    continue
                display.finish(task)
                outcomes[task.key] = outcome
                admit(then(task, outcome))
                for waiting in queue:
                    display.add(waiting)
        if errors:
            raise errors[0]
        return outcomes

    def _with_threads(self, task: Task[Any], sharing: int) -> Task[Any]:
        """Cores that no other task needs step this one's simulators."""
        threads = max(1, min(self.workers, loky.cpu_count()) // sharing)
        return replace(task, compute=task.compute.model_copy(update={"threads": threads}))

    def _here(self, queue: list[Task[Any]], display: Display) -> Finished:
        while queue:
            task = queue.pop(0)
            try:
                outcome = self._with_threads(task, 1).run(self.store, partial(display.update, task))
            except SarlError as error:
                outcome = error
            yield task, outcome

    def _in_pool(self, queue: list[Task[Any]], display: Display) -> Finished:
        pool = loky.ProcessPoolExecutor(
            self.workers,
            initializer=start_worker,
            initargs=(os.getpid(),),
            env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
        extensions = [registry.added for registry in REGISTRIES]
        running: dict[Future[Any], tuple[Task[Any], Path]] = {}
        with tempfile.TemporaryDirectory(prefix="sarl-bench-") as folder:
            try:
                while queue or running:
                    while queue and len(running) < self.workers:
                        sharing, task = len(queue) + len(running), queue.pop(0)
                        ticker = Path(folder, Path(task.key).name)
                        ticker.touch()
                        job = self._with_threads(task, sharing), self.store, extensions, ticker
                        running[pool.submit(run_in_worker, *job)] = task, ticker
                    done, _ = wait(running, timeout=0.5, return_when=FIRST_COMPLETED)
                    for task, ticker in running.values():
                        display.update(task, ticker.stat().st_size / 1000)
                    for future in done:
                        yield running.pop(future)[0], _outcome(future)
            finally:
                pool.shutdown(kill_workers=bool(running))


def _outcome(future: Future[Any]) -> Any:
    try:
        return future.result()
    except SarlError as error:
        return error
    except BrokenExecutor as error:
        raise SarlError(
            "A worker was killed, perhaps for lack of memory. Finished work is kept: "
            "run the same command to resume, with fewer --workers if it happens again."
        ) from error
