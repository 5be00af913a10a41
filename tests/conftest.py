import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from sarl_bench.evaluation.references import References
from sarl_bench.registry import REGISTRIES

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)

RELEASED = Path(
    os.environ.get("SARL_BENCH_RELEASED", Path(__file__).parents[2] / "shared/released")
)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own store, working folder, import path and registrations."""
    monkeypatch.setenv("SARL_BENCH_STORE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for registry in REGISTRIES:
        monkeypatch.setattr(registry, "added", dict(registry.added))


@pytest.fixture(scope="session")
def released():
    """Finds one of the authors' files by a pattern, or their folder if given none."""
    if not RELEASED.is_dir():
        pytest.skip("the authors' agents are not here; set SARL_BENCH_RELEASED to their folder")
    return lambda pattern=None: min(RELEASED.rglob(pattern)) if pattern else RELEASED


@pytest.fixture(scope="session")
def vanilla():
    return References().agent_path("hopper", "ppo")


@pytest.fixture(scope="session")
def defended():
    return References().agent_path("hopper", "sa-ppo-convex")


@pytest.fixture
def cli():
    """Runs the command in a new process."""

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "sarl_bench", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
