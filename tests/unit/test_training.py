import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import sarl_bench
from sarl_bench.compute import Compute, compiler_available
from sarl_bench.envs.lookup import get_environment
from sarl_bench.errors import InputError, NotFiniteError
from sarl_bench.kernel import Kernel
from sarl_bench.rational_tanh import rational_tanh
from sarl_bench.registry import AGENTS
from sarl_bench.tasks import training
from sarl_bench.tasks.store import Store

SMALL = {"steps_per_iteration": 128, "simulators": 4, "minibatches": 2, "epochs": 2, "steps": 1024}
SMALL_DDPG = {
    "hidden": (8, 8),
    "steps": 120,
    "replay_size": 50,
    "evaluate_every": 30,
    "evaluation_episodes": 2,
}
SMALL_DQN = {
    "steps": 240,
    "hidden": (8,),
    "channels": (2, 2, 2),
    "simulators": 2,
    "batch_size": 4,
    "replay_size": 40,
    "epsilon": 0.1,
    "evaluate_every": 1000,
    "evaluation_episodes": 1,
    "normalize": False,
    "target_every": 3,
}


class StopError(Exception):
    pass


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        *((name, "CartPole-v1" if "dqn" in name else "hopper") for name in AGENTS.built_in),
        ("ppo", "ant"),
        ("ppo", "Pendulum-v1"),
        ("dqn", "pong"),
    ],
)
def test_a_resumed_run_ends_with_the_same_bytes(agent, env, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("sarl_bench.envs.atari._MAX_STEPS", 70)
    small = SMALL_DDPG if "ddpg" in agent else SMALL_DQN if "dqn" in agent else SMALL
    (task,) = training.training_tasks(agent, env, [0, 1], Compute(), small, population=2)
    whole, store, seen = task.run(Store(tmp_path / "a")), Store(tmp_path / "b"), []

    late = 0.85 if "dqn" in agent else 0.5  # past any forerunner

    def stop_halfway(done):
        if done >= late:
            raise StopError

    with pytest.raises(StopError):
        task.run(store, stop_halfway)
    resumed = task.run(store, seen.append)
    assert min(seen) > late
    assert (resumed.agents, resumed.curves) == (whole.agents, whole.curves)
    assert whole.agents[0] != whole.agents[1]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_command_resumes_to_the_same_agents(stop, tmp_path, monkeypatch, cli):
    Path("eager_saver.py").write_text(
        "import sarl_bench.tasks.training as t\nt.CHECKPOINT_SECONDS = 0\n"
    )
    command = ["train", "ppo", "hopper", "--steps", 8192, "--workers", 1, "--json", "--out"]
    arguments = [
        sys.executable,
        "-m",
        "sarl_bench",
        "--plugin",
        "eager_saver",
        *map(str, command),
        "a",
    ]
    # A shell's background jobs ignore SIGINT, and so would their children.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    victim = subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=heed)
    while not list(tmp_path.glob("store/train/*.tensors")):
        assert victim.poll() is None
        time.sleep(0.02)
    os.kill(victim.pid, stop)
    assert "Traceback" not in victim.communicate()[1]
    assert not Path("a").exists()
    resumed = json.loads(cli(*command, "a").stdout)
    monkeypatch.setenv("SARL_BENCH_STORE", str(tmp_path / "other"))
    (whole,) = sarl_bench.train("ppo", "hopper", steps=8192, out="b").agents
    assert Path(resumed["agents"][0]).read_bytes() == whole.read_bytes()
    assert resumed["us_per_step"] > 0


def test_a_seed_learns_the_same_whoever_shares_its_population():
    def policy(seeds):
        recipe = sarl_bench.recipe("sa-ppo-sgld", "hopper").changed(**SMALL)
        trainer = recipe.trainer(get_environment("hopper"), seeds, Compute())
        for iteration in range(3):
            trainer.advance(iteration)
        return trainer.agent(0, "").actor.parameters()

    torch.testing.assert_close(policy([0, 1]), policy([0, 2]), rtol=0, atol=0)


def test_one_diverging_seed_is_named_and_the_others_are_saved_unharmed():
    def train(name, weights):
        sarl_bench.register_regularizer(name)(lambda around: around.action[..., 0] * weights)
        settings = SMALL | {"regularizer": name}
        return sarl_bench.train("ppo", "hopper", seeds=3, settings=settings, out=name).agents

    healthy = train("harmless", torch.zeros(3, 1))
    with pytest.raises(NotFiniteError, match="seed 1: a non-finite loss or bound"):
        train("p", torch.tensor([[0], [torch.nan], [0]]))
    kept = sorted(Path("p").glob("*.safetensors"))
    assert [path.name for path in kept] == [healthy[0].name, healthy[2].name]
    torch.testing.assert_close(
        *(sarl_bench.load(p).actor.parameters() for p in (kept[1], healthy[2]))
    )


def test_ppo_learns_to_balance():
    settings = {"policy_lr": 2e-3, "value_lr": 2e-3, "minibatches": 8}
    done = sarl_bench.train("ppo", "inverted-pendulum", steps=50_000, settings=settings)
    assert sarl_bench.score(done.agents[0], attacks="none", episodes=5).clean_return > 900
    assert pd.read_csv(done.curves[0])["return"].iloc[0] < 20


@pytest.mark.parametrize("solver", ["sgld", "langevin", "pgd", "convex", "ibp"])
def test_every_solver_makes_the_policy_smoother(solver):
    def sensitivity(kappa):
        settings = SMALL | {"solver": solver, "kappa": kappa, "epsilon": 0.5, "policy_lr": 3e-3}
        (path,) = sarl_bench.train(
            "sa-ppo-sgld", "hopper", settings=settings, out=str(kappa)
        ).agents
        x = torch.randn(1, 200, 11, generator=torch.Generator().manual_seed(0))
        return float(sarl_bench.load(path).actor(x).std(1).mean())

    # Without the sign, steps along a minibatch-mean gradient stay close to their start.
    assert sensitivity(1000) < sensitivity(0) * (0.9 if solver == "langevin" else 0.5)


def test_workers_change_no_number(tmp_path, monkeypatch):
    monkeypatch.setattr("sarl_bench.tasks.runner._BRIEF_SECONDS", 0)
    sarl_bench.register_agent("mine")(lambda env: sarl_bench.recipe("ppo", env).changed(**SMALL))
    files = []
    for workers in (1, 2):
        monkeypatch.setenv("SARL_BENCH_STORE", str(tmp_path / f"store{workers}"))
        done = sarl_bench.train(
            "mine", "hopper", seeds=2, population=1, workers=workers, out=f"w{workers}"
        )
        files.append([path.read_bytes() for path in done.agents])
    assert files[0] == files[1]


def test_another_agent_is_never_overwritten():
    (first,) = sarl_bench.train("ppo", "hopper", settings=SMALL, out="out").agents
    content = first.read_bytes()
    sarl_bench.train("ppo", "hopper", settings=SMALL | {"gamma": 0.9}, out="out")
    assert first.read_bytes() != content
    assert Path("out", "replaced-1", first.name).read_bytes() == content


def test_a_damaged_result_is_named_and_recomputed(tmp_path, caplog):
    (path,) = sarl_bench.train("ppo", "hopper", settings=SMALL).agents
    content, (result,) = path.read_bytes(), tmp_path.glob("store/train/*.json")
    result.write_text(result.read_text().replace('"learning_steps": 1024', '"learning_steps": 1'))
    assert sarl_bench.train("ppo", "hopper", settings=SMALL).agents[0].read_bytes() == content
    assert f"{result} is damaged" in caplog.text


def test_borrowed_settings_are_announced_and_missing_ones_refused():
    assert "No published SGLD run" in sarl_bench.recipe("sa-ppo-sgld", "halfcheetah").note
    with pytest.raises(InputError, match="--set epsilon"):
        sarl_bench.train("sa-ppo-sgld", "Pendulum-v1")
    with pytest.raises(InputError, match="Did you mean 'kappa'"):
        sarl_bench.train("sa-ppo-sgld", "hopper", settings={"kapa": 1})


@pytest.mark.skipif(not compiler_available(), reason="there is no C++ compiler")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("agent", ["sa-ppo-sgld", "sa-ppo-convex"])
def test_compiled_updates_equal_eager_ones(agent, device, monkeypatch, caplog):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    monkeypatch.setattr(Compute, "for_updates", lambda self, _count: self)
    recipe = sarl_bench.recipe(agent, "hopper").changed(**SMALL, solver_steps=2, ramp_end=0.1)
    moved = []
    for compute in (Compute(), Compute(compiled=True, device=device)):
        trainer = recipe.trainer(get_environment("hopper"), [0, 1], compute)
        before = torch.cat([p.flatten() for p in trainer.ppo.learner.policy.parameters()])
        trainer.advance(0)
        moved.append(
            torch.cat([p.flatten() for p in trainer.ppo.learner.policy.parameters()]) - before
        )
    assert (moved[0] - moved[1]).norm() < 0.01 * moved[0].norm()
    assert "uncompiled" not in caplog.text


def test_the_compiled_tanh_is_tanh():
    x = torch.cat([torch.linspace(-12, 12, 100_001), torch.tensor([-1e30, 1e-30, torch.inf])])
    assert (rational_tanh(x) - x.double().tanh()).abs().max() < 5e-7
    assert rational_tanh(torch.tensor(torch.nan)).isnan()


def test_an_update_that_branches_on_data_runs_uncompiled(caplog):
    total = torch.zeros(())
    kernel = Kernel(lambda x: (total.add_(x if x > 0 else -x),), Compute(compiled=True))
    for value in np.float32([2, -3]):
        kernel(torch.tensor(value))
    assert total == 5
    assert "runs uncompiled" in caplog.text


@pytest.mark.skipif(not compiler_available(), reason="there is no C++ compiler")
def test_compiling_leaves_the_state_alone_so_that_a_resume_is_exact():
    count, moment = torch.ones(()), torch.ones(3)
    kernel = Kernel(lambda x: (moment.mul_(0.5).add_(x) * count.add_(1),), Compute(compiled=True))
    kernel.prepare(torch.ones(3))
    assert (count.item(), moment.tolist()) == (1, [1, 1, 1])
    assert kernel(torch.ones(3))[0].tolist() == [3, 3, 3]
    assert (count.item(), moment.tolist()) == (2, [1.5, 1.5, 1.5])
