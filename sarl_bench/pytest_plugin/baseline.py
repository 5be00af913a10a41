"""Another commit's benchmarks, in a pytest process of their own that times them on request."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

import pytest

Work = Callable[[], object]
CHANNEL = "SARL_BENCH_BASELINE_CHANNEL"


def seconds_per_call(work: Work, calls: int) -> float:
    """Processor time, which a busy machine stretches less than wall time."""
    start = time.process_time()
    for _ in range(calls):
        work()
    return (time.process_time() - start) / calls


def _git(root: Path, *arguments: str) -> bytes:
    done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode().strip()
        raise pytest.UsageError(f"--sarl-against needs a commit that this clone has. git: {cause}")
    return done.stdout


class Baseline:
    """The working tree's end. It asks for a test by its id, then for timings, then sends None."""

    def __init__(self, root: Path, commit: str, files: list[str]) -> None:
        archive = _git(root, "archive", "--end-of-options", commit)
        self._folder = tempfile.TemporaryDirectory(prefix="sarl-bench-")
        tree = Path(self._folder.name)
        with tarfile.open(fileobj=io.BytesIO(archive)) as content:
            content.extractall(tree, filter="data")
        self._channel, theirs = Pipe()
        paths = os.pathsep.join([str(tree), str(tree / "src")])
        self.log = tree / "baseline.log"
        with theirs, self.log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "pytest", *(f for f in files if (tree / f).exists())],
                cwd=tree,
                env=os.environ | {"PYTHONPATH": paths, CHANNEL: str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                stdout=log,
                stderr=log,
            )

    def ask(self, request: str | int | None) -> None:
        self._channel.send(request)

    def answer(self) -> object:
        return self._channel.recv()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()


class Server:
    """The other commit's end, as a plugin that replaces pytest's loop over tests."""

    def __init__(self, descriptor: int) -> None:
        self._channel, self._served = Connection(descriptor), False

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {item.nodeid: item for item in session.items}
        while True:
            item, self._served = items.get(self._channel.recv()), False
            if item:
                item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
            if not self._served:
                self._channel.send("it fails there" if item else "it has no such test")

    def serve(self, work: Work) -> None:
        work()
        self._served = True
        self._channel.send(True)
        while calls := self._channel.recv():
            self._channel.send(seconds_per_call(work, calls))
