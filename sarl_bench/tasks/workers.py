"""What runs inside a worker process."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sarl_bench.registry import REGISTRIES
from sarl_bench.tasks.store import Store
from sarl_bench.tasks.task import Outcome, Task

Extensions = Sequence[dict[str, Callable[..., Any]]]


def start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def run_in_worker(
    task: Task[Outcome], store: Store, extensions: Extensions, ticker: Path
) -> Outcome:
    """Run with the parent's registrations. The length of `ticker` gives thousandths done."""
    for registry, added in zip(REGISTRIES, extensions, strict=True):
        registry.added.update(added)
    return task.run(store, lambda done: os.truncate(ticker, int(1000 * done)))
