"""Running tasks in worker processes on this machine."""

import os
import pickle
import signal
import tempfile
import threading
import time
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from pathlib import Path
from typing import Any

import loky

from sarl_bench.errors import SarlError
from sarl_bench.tasks.job import Finished, Job, Pack
from sarl_bench.tasks.progress import Display
from sarl_bench.tasks.store import Store
from sarl_bench.tasks.task import Task


def _start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _run(packed: bytes, threads: int, store: Store, ticker: Path) -> Any:
    """The length of `ticker` gives thousandths done."""
    job: Job = pickle.loads(packed)
    job = job._replace(task=job.task.with_threads(threads))
    return job.run(store, lambda done: os.truncate(ticker, int(1000 * done)))


def _outcome(future: Future[Any]) -> Any:
    try:
        return future.result()
    except BrokenExecutor as error:
        raise SarlError(
            "A worker was killed, perhaps for lack of memory. Finished work is kept: "
            "run the same command to resume, with fewer --workers if it happens again."
        ) from error


def simulator_threads(workers: int, sharing: int = 1) -> int:
    """For each of `sharing` tasks: cores that no other task needs step its simulators."""
    return max(1, min(workers, loky.cpu_count()) // sharing)


def in_pool(
    workers: int, pack: Pack, store: Store, queue: list[Task[Any]], display: Display
) -> Finished:
    pool = loky.ProcessPoolExecutor(
        workers,
        initializer=_start_worker,
        initargs=(os.getpid(),),
        env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )
    running: dict[Future[Any], tuple[Task[Any], Path]] = {}
    with tempfile.TemporaryDirectory(prefix="sarl-bench-") as folder:
        try:
            while queue or running:
                while queue and len(running) < workers:
                    threads = simulator_threads(workers, len(queue) + len(running))
                    task = queue.pop(0)
                    ticker = Path(folder, Path(task.key).name)
                    ticker.touch()
                    running[pool.submit(_run, pack(task), threads, store, ticker)] = task, ticker
                done, _ = wait(running, timeout=0.5, return_when=FIRST_COMPLETED)
                for task, ticker in running.values():
                    display.update(task, ticker.stat().st_size / 1000)
                for future in done:
                    yield running.pop(future)[0], _outcome(future)
        finally:
            pool.shutdown(kill_workers=bool(running))
