"""A real Dask scheduler and two workers on loopback, each with a folder and a store of its own."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from distributed import LocalCluster

import sarl_bench
from sarl_bench.user_code import import_user_module

PLUGIN = """
import sarl_bench

@sarl_bench.register_agent("faraway")
def faraway(env):
    return sarl_bench.recipe("ppo", env).changed(steps=6144, epochs=2)
"""


@pytest.fixture
def cluster(tmp_path):
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **options) as scheduler:
        address, workers = scheduler.scheduler_address, {}
        for home in (tmp_path / "first", tmp_path / "second"):
            home.mkdir()
            command = [sys.executable, "-m", "dask", "worker", address, "--host=127.0.0.1"]
            workers[home] = subprocess.Popen(
                [*command, "--no-nanny", "--no-dashboard", "--nthreads=1"],
                cwd=home,
                env=os.environ | {"SARL_BENCH_STORE": str(home / "store")},
                stderr=subprocess.DEVNULL,
            )
        yield address, workers
        for worker in workers.values():
            worker.kill()
            worker.wait()


def test_a_cluster_gives_the_local_numbers_though_a_worker_is_killed(cluster, monkeypatch):
    (address, workers), killed = cluster, []
    Path("faraway.py").write_text(PLUGIN)
    import_user_module("faraway.py")

    def kill_the_first_to_start():
        deadline = time.monotonic() + 120
        while not killed and time.monotonic() < deadline:
            for home, worker in workers.items():
                if not killed and list(home.glob("store/train/*.lock")):
                    worker.kill()
                    killed.append(home)
            time.sleep(0.01)

    def run(out, **where):
        agents = sarl_bench.train(
            "faraway", "hopper", seeds=2, population=1, out=out, **where
        ).agents
        options = {"attacks": "none,search", "budget": 0.001, "episodes": 3, "threat": "own"}
        card = sarl_bench.score(agents[0], trace=f"{out}.npz", **options, **where)
        return [path.read_bytes() for path in agents], card.results

    threading.Thread(target=kill_the_first_to_start, daemon=True).start()
    remote = run("remote", scheduler=address)
    assert not list(killed[0].glob("store/train/*.json"))
    monkeypatch.setattr("sarl_bench.tasks.cluster.code_digest", lambda: "another")
    with pytest.raises(sarl_bench.SarlError, match="worker differs in sarl-bench's code"):
        sarl_bench.train("faraway", "hopper", seed=9, scheduler=address)
    monkeypatch.setenv("SARL_BENCH_STORE", "local-store")
    assert run("local", workers=1) == remote
