"""One timed workload: `python contenders.py NAME ARGUMENT...` prints its figure and peak memory.

Figures are microseconds per step and seed after compiling, unless a workload says otherwise.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
import timeit
import warnings

SIMULATORS = 8
PPO_STEPS = 2048 * 8
DDPG_STEPS = 5000
GYMNASIUM_IDS = {"hopper": "Hopper-v4", "walker2d": "Walker2d-v4", "halfcheetah": "HalfCheetah-v4"}


def _train(agent, env, workers=1, **options):
    import sarl_bench
    from sarl_bench.compute import Compute

    # These runs are short only to be timed, so they compile as long ones do.
    Compute.for_updates = lambda self, _count: self
    with tempfile.TemporaryDirectory() as folder:
        return sarl_bench.train(agent, env, workers=workers, out=folder, **options).us_per_step


def _learning(model, warm_up, steps):
    model.learn(warm_up)
    return (
        timeit.timeit(lambda: model.learn(steps, reset_num_timesteps=False), number=1) / steps * 1e6
    )


def ppo(env, agent, seeds, steps=PPO_STEPS):
    """Over a whole (rescaled) schedule."""
    return _train(agent, env, seeds=int(seeds), population=int(seeds), steps=int(steps))


def sbx_ppo(env):
    """At the paper's batch sizes, with no normaliser."""
    from sbx import PPO
    from stable_baselines3.common.env_util import make_vec_env

    simulators = make_vec_env(
        GYMNASIUM_IDS[env], SIMULATORS, seed=0, env_kwargs={"render_mode": None}
    )
    sizes = {"n_steps": 2048 // SIMULATORS, "batch_size": 64, "n_epochs": 10}
    model = PPO("MlpPolicy", simulators, policy_kwargs={"net_arch": [64, 64]}, seed=0, **sizes)
    return _learning(model, 2 * 2048, PPO_STEPS)


def ddpg(agent):
    """Over a whole (rescaled) schedule. SBX scores no checkpoints, so ours gets one episode."""
    return _train(agent, "hopper", steps=DDPG_STEPS, settings={"evaluation_episodes": 1})


def sbx_ddpg():
    import gymnasium
    from sbx import DDPG

    options = {"batch_size": 64, "tau": 1e-3, "policy_kwargs": {"net_arch": [400, 300]}}
    model = DDPG("MlpPolicy", gymnasium.make("Hopper-v4"), seed=0, **options)
    return _learning(model, 300, DDPG_STEPS // 2)


def _dqn_trainer(updates_per_step):
    import sarl_bench
    from sarl_bench.envs.lookup import get_environment
    from sarl_bench.tasks.runner import Runner

    changes = {"dueling": False, "updates_per_step": updates_per_step, "random_share": 0}
    recipe = sarl_bench.recipe("dqn", "pong", "paper").changed(**changes, exploration=(0.05,) * 3)
    return recipe.trainer(get_environment("pong"), [0], Runner().compute)


def dqn(steps_per_update):
    """The paper's network with one head, as Stable-Baselines3's, and its replay in memory."""
    from sarl_bench.tasks.task import as_a_task

    with as_a_task():
        trainer = _dqn_trainer(1 / int(steps_per_update))
        trainer.steps_per_iteration = steps = 160 * int(steps_per_update)
        trainer.advance(0)
        return timeit.timeit(lambda: trainer.advance(1), number=1) / steps * 1e6


def sb3_dqn(steps_per_update):
    import ale_py
    import gymnasium
    from stable_baselines3 import DQN
    from stable_baselines3.common.atari_wrappers import AtariWrapper

    gymnasium.register_envs(ale_py)
    options = {"train_freq": int(steps_per_update), "learning_starts": 32, "buffer_size": 10_000}
    options |= {"exploration_initial_eps": 0.05, "batch_size": 32, "target_update_interval": 2000}
    model = DQN("CnnPolicy", AtariWrapper(gymnasium.make("PongNoFrameskip-v4")), seed=0, **options)
    return _learning(model, 64, 160 * int(steps_per_update))


def simulator(env):
    """What MuJoCo alone takes for a step, under random actions with resets."""
    import numpy as np

    from sarl_bench.envs.lookup import get_environment
    from sarl_bench.rollout import EndlessRollout

    task, rng, spent = get_environment(env), np.random.default_rng(0), 0.0
    rollout = EndlessRollout(task, np.arange(128)[None] << 32)
    step = rollout.simulators._batch.step

    def timed(*arguments):
        nonlocal spent
        spent += timeit.timeit(lambda: step(*arguments), number=1)

    rollout.simulators._batch.step = timed
    for _ in rollout.run(lambda _: rng.normal(size=(1, 128, task.action_size)), PPO_STEPS // 128):
        pass
    return spent / PPO_STEPS * 1e6


def workers(count):
    """Eight seeds in populations of four, as by default; long enough for workers to compile."""
    return _train("ppo", "hopper", int(count), seeds=8, steps=2 * PPO_STEPS)


def command(line):
    """Seconds for a whole command, start-up included. AGENT stands for our stored SA-PPO."""
    from sarl_bench.files import shipped_references

    agent = str(shipped_references() / "agents/sa-ppo-sgld-hopper.safetensors")
    start, words = (
        time.perf_counter(),
        [agent if word == "AGENT" else word for word in line.split()],
    )
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, "-m", "sarl_bench", *words],
            cwd=folder,
            check=True,
            capture_output=True,
        )
    return time.perf_counter() - start


def regularizer(solver, population, contender):
    """Microseconds for one member's forward and backward pass on Hopper at batch 64."""
    import workloads

    from sarl_bench.tasks.task import as_a_task

    case = workloads.Case("kl", solver, "hopper", 64, int(population))
    if contender == "auto_lirpa":
        return (seconds := workloads.lirpa_seconds(case)) and 1e6 * seconds
    with as_a_task():
        work = workloads.ours(case, True) if contender == "ours" else workloads.plain(case)
        work()
        return min(timeit.repeat(work, number=50, repeat=5)) / 50 / case.population * 1e6


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    figure = globals()[sys.argv[1]](*sys.argv[2:])
    peaks = (
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    print(json.dumps({"figure": figure, "megabytes": max(peaks) / 1024}))
