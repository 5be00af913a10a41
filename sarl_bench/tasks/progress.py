"""Telling the user, on stderr, what will run and how long is left."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from sarl_bench.tasks.task import Task

_LONG_RUN_SECONDS = 30
_LOG_EVERY_SECONDS = 60
_TRUST_IN_ESTIMATE = 0.05
"""The estimate weighs as much as the pace measured over this share of the work."""


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def seconds_left(expected: float, done: float, resumed: float, elapsed: float) -> float:
    """Processors differ threefold, so the measured pace soon overrules the `expected` total.

    `resumed` is the part of the share `done` that an earlier run left, and took no time now.
    """
    weight = _TRUST_IN_ESTIMATE
    return (1 - done) * (weight * expected + elapsed) / (weight + done - resumed)


class Display:
    """One bar over all tasks, weighted by their estimates. A log gets a line a minute instead."""

    def __init__(self, tasks: Sequence[Task[Any]], later_seconds: float, workers: int) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._estimates = {task.key: task.seconds for task in tasks}
        self._fractions: dict[str, float] = {}
        self._resumed_seconds = 0.0
        self._later = later_seconds
        self._start = self._logged = time.monotonic()
        self._total = sum(self._estimates.values()) + later_seconds
        self._expected = max([self._total / workers, *self._estimates.values()])
        self._verbose = self._expected > _LONG_RUN_SECONDS
        columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
        hidden = not self._console.is_terminal
        self._bar = Progress(*columns, console=self._console, transient=True, disable=hidden)
        self._line = self._bar.add_task("", total=1)
        if self._verbose:
            self._console.print(f"Plan: about {_clock(self._expected)} on {workers} worker(s).")
            for task in tasks:
                self._console.print(f"  {_clock(self._estimates[task.key])}  {task.label}")
            if later_seconds:
                self._console.print(f"  {_clock(later_seconds)}  then attack what was trained")
            if any(task.kind == "train" and not task.compute.compiled for task in tasks):
                self._console.print("With g++ on the path, training is several times faster.")

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """So that the bar does not mix with what others print meanwhile."""
        self._bar.stop()
        yield
        self._bar.start()

    def add(self, task: Task[Any]) -> None:
        """Count a task that was planned only as later work."""
        if task.key not in self._estimates:
            self._estimates[task.key] = task.seconds
            self._later = max(0.0, self._later - task.seconds)

    def update(self, task: Task[Any], fraction: float) -> None:
        # A task first reports just after its checkpoint.
        if not self._fractions.get(task.key) and fraction < 1:
            self._resumed_seconds += self._estimates[task.key] * fraction
        self._fractions[task.key] = fraction
        spent = sum(self._estimates[key] * share for key, share in self._fractions.items())
        total, now = sum(self._estimates.values()) + self._later + 1e-9, time.monotonic()
        done = spent / total
        left = seconds_left(self._expected, done, self._resumed_seconds / total, now - self._start)
        self._bar.update(self._line, completed=done, description=f"about {_clock(left)} left")
        if self._bar.disable and now - self._logged > _LOG_EVERY_SECONDS:
            self._console.print(f"{done:.0%} done, about {_clock(left)} left")
            self._logged = now

    def finish(self, task: Task[Any]) -> None:
        self.update(task, 1.0)
        if self._verbose:
            self._console.print(f"{_clock(time.monotonic() - self._start)}  done: {task.label}")
