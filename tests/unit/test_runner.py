import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from pydantic import BaseModel

from sarl_bench.compute import Compute
from sarl_bench.errors import InputError
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.task import Task


class Met(BaseModel):
    met: bool


@dataclass(frozen=True, eq=False)
class Errand(Task[Met]):
    """Signs a book in the store, and then may wait for another's name to appear there."""

    kind = "errand"
    outcome_type = Met

    label: str = ""
    seconds: float = 20
    awaits: str = ""

    def identity(self):
        return (self.label,)

    def work(self, store, progress):
        book, deadline = Path(store.root, "book"), time.monotonic() + 60
        if self.label == "broken":
            raise InputError("It is broken.")
        with book.open("a") as file:
            file.write(self.label)
        while self.awaits not in book.read_text() and time.monotonic() < deadline:
            time.sleep(0.05)
        return Met(met=self.awaits in book.read_text())


def errand(*fields, **more):
    return Errand(Compute(), *fields, **more)


def test_stages_start_in_order_and_each_is_announced_before_the_next_begins():
    runner, told = Runner(workers=1), []
    stages = [[], [errand("a", 1), errand("b", 2)], [], [errand("c", 9), errand("a", 1)]]
    book = runner.store.root / "book"

    def ready(stage, _outcomes):
        told.append((stage, book.read_text() if book.exists() else ""))

    runner.run_stages(stages, ready)
    assert told == [(0, ""), (1, "ba"), (2, "ba"), (3, "bac")]
    runner.run_stages(stages, ready)
    assert told[4:] == [(stage, "bac") for stage in range(4)]


def test_an_idle_worker_goes_on_to_the_next_stage_which_is_still_announced_second():
    first, second, told = errand("a", awaits="b"), errand("b"), []
    Runner(workers=2).run_stages(
        [[first], [second]], lambda stage, outcomes: told.append((stage, outcomes[first.key].met))
    )
    assert told == [(0, True), (1, True)]


def test_a_failed_stage_is_not_announced_and_later_work_is_kept():
    runner, told, last = Runner(workers=1), [], errand("c")
    with pytest.raises(InputError, match="broken"):
        runner.run_stages([[errand("a")], [errand("broken")], [last]], lambda n, _: told.append(n))
    assert told == [0]
    assert runner.store.read(last.key, Met)
