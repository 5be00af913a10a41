"""Kills, full disks and shared stores. A killed child is forked, to spare its start-up."""

import os
import random
import resource
import signal
import time
from pathlib import Path

import pytest

import sarl_bench
from sarl_bench.cli.main import main
from sarl_bench.tasks import training

SMALL = {"steps_per_iteration": 128, "simulators": 4, "minibatches": 2, "epochs": 2, "steps": 2560}


def job(out):
    done = sarl_bench.train(
        "ppo", "hopper", seeds=2, population=1, settings=SMALL, workers=1, out=out
    )
    card = sarl_bench.score(done.agents[0], attacks="none,random,mad", episodes=2, workers=1)
    return [path.read_bytes() for path in done.agents], card.results


def forked(work):
    if child := os.fork():
        return child
    try:
        work()
        os._exit(0)
    finally:
        os._exit(1)


def results():
    return {
        p: p.stat().st_mtime_ns
        for kind in ("train", "score")
        for p in Path("store", kind).glob("*.json")
    }


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """The job's outcome and its seconds, with a checkpoint at every iteration."""
    folder = tmp_path_factory.mktemp("whole")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "CHECKPOINT_SECONDS", 0)
        patch.setenv("SARL_BENCH_STORE", str(folder))
        start = time.monotonic()
        yield job(folder), time.monotonic() - start


def test_killed_at_twenty_random_moments_a_run_loses_nothing(undisturbed, caplog):
    (expected, seconds), rng, finished = undisturbed, random.Random(0), {}
    for _ in range(20):
        child = forked(lambda: job("resumed"))
        time.sleep(rng.uniform(0, seconds / 10))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        assert finished.items() <= results().items()
        finished = results()
    assert job("resumed") == expected
    assert finished.items() <= results().items()
    assert "damaged" not in caplog.text
    assert not list(Path("store").rglob("*.partial"))


def test_two_commands_share_a_store(undisturbed, caplog):
    children = [forked(lambda out=out: job(out)) for out in ("a", "b")]
    assert [os.waitpid(child, 0)[1] for child in children] == [0, 0]
    finished = results()
    assert job("a") == job("b") == undisturbed[0]
    assert results() == finished
    assert "damaged" not in caplog.text


@pytest.mark.parametrize("room", [0, 20_000])
def test_with_the_disk_full_a_run_says_so_and_resumes(room, undisturbed, monkeypatch, capsys):
    sarl_bench.train("ppo", "hopper", settings=SMALL, out="resumed")
    finished, limits = results(), resource.getrlimit(resource.RLIMIT_FSIZE)
    changes = [f"--set={name}={value}" for name, value in SMALL.items()]
    command = "sarl-bench train ppo hopper --seeds 2 --population 1 --workers 1 --out resumed"
    monkeypatch.setattr("sys.argv", command.split() + changes)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(SystemExit, match="2"):
            main()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "free space" in capsys.readouterr().err
    assert job("resumed") == undisturbed[0]
    assert finished.items() <= results().items()
