"""Running tasks on a Dask cluster. Inputs and results travel with them, so no disk is shared."""

import logging
import pickle
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from sarl_bench.compute import compiler_available
from sarl_bench.errors import InputError, SarlError
from sarl_bench.files import write_atomically
from sarl_bench.tasks.fingerprint import code_digest, library_versions
from sarl_bench.tasks.job import Finished, Job, Pack
from sarl_bench.tasks.progress import Display
from sarl_bench.tasks.store import Store
from sarl_bench.tasks.task import Task

_CONNECT_SECONDS = 10
# Tasks set process-wide state, such as seeds, so a worker with several threads takes turns.
_ONE_AT_A_TIME = threading.Lock()


def check_installed() -> None:
    if not find_spec("distributed"):
        raise InputError('--scheduler needs the cluster extra: `pip install ".[cluster]"`.')


def _installation() -> dict[str, str]:
    return {"sarl-bench's code": code_digest(), **library_versions()}


def _run(packed: bytes, expected: dict[str, str]) -> tuple[Any, dict[str, bytes]]:
    """On a worker: the outcome, and by their places in a store the searches that it made."""
    if differing := [name for name, ours in _installation().items() if expected.get(name) != ours]:
        return SarlError(f"A worker differs in {', '.join(differing)}. Install the same there."), {}
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory(prefix="sarl-bench-") as scratch:
        try:
            job: Job = pickle.loads(packed)
        except ImportError as error:
            return SarlError(f"A worker cannot import {error.name}. Install it there."), {}
        if job.task.compute.compiled and not compiler_available():
            return SarlError(
                "A worker has no C++ compiler, so it would round otherwise. Add g++."
            ), {}
        store = Store.default() if job.task.is_reusable else Store(Path(scratch))
        outcome, files = job.run(store), job.task.byproducts(store)
        return outcome, {str(path.relative_to(store.root)): path.read_bytes() for path in files}


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start `dask scheduler`, and give the "
            "address that it prints, such as tcp://HOST:8786."
        ) from error
    with client:
        if not client.nthreads():
            logging.getLogger(__name__).warning("%s has no workers yet; waiting for one.", address)
        yield client


def on_cluster(
    address: str, pack: Pack, store: Store, queue: list[Task[Any]], display: Display
) -> Finished:
    """Dask gives a dead worker's task to another, which comes to the same numbers."""
    from distributed import KilledWorker, wait

    running: dict[Any, Task[Any]] = {}
    in_queue_order = count(0, -1)
    with _connected(address) as client:
        while queue or running:
            while queue:
                task = queue.pop(0)
                packed, priority = pack(task), next(in_queue_order)
                future = client.submit(_run, packed, _installation(), pure=False, priority=priority)
                running[future] = task
            try:
                done = wait(list(running), return_when="FIRST_COMPLETED").done
                future = done.pop()
                outcome, files = future.result()
            except (KilledWorker, CancelledError) as error:
                raise SarlError(
                    "The scheduler is gone, or a task lost several workers, perhaps for lack of "
                    "memory. Finished work is kept: run the same command to resume."
                ) from error
            task = running.pop(future)
            for name, content in files.items():
                write_atomically(store.root / name, content)
            if not isinstance(outcome, SarlError):
                store.write(task.key, outcome)
            yield task, outcome
