"""One timed workload: `python contenders.py NAME ARGUMENT...` prints its figure and peak memory."""

import json
import resource
import sys
import tempfile
import time
import warnings

SIMULATORS = 8
ITERATIONS = 20
STEPS = 2048 * ITERATIONS
GYMNASIUM_IDS = {"hopper": "Hopper-v4", "walker2d": "Walker2d-v4", "halfcheetah": "HalfCheetah-v4"}


def ours(env, agent, seeds):
    """Microseconds per step and seed, over a whole (rescaled) schedule."""
    import sarl_bench

    with tempfile.TemporaryDirectory() as folder:
        sizes = {"seeds": int(seeds), "population": int(seeds), "steps": STEPS}
        return sarl_bench.train(agent, env, workers=1, out=folder, **sizes).us_per_step


def sbx(env):
    """Microseconds per step at the paper's batch sizes, after compiling, with no normaliser."""
    from sbx import PPO
    from stable_baselines3.common.env_util import make_vec_env

    simulators = make_vec_env(
        GYMNASIUM_IDS[env], SIMULATORS, seed=0, env_kwargs={"render_mode": None}
    )
    sizes = {"n_steps": 2048 // SIMULATORS, "batch_size": 64, "n_epochs": 10}
    model = PPO("MlpPolicy", simulators, policy_kwargs={"net_arch": [64, 64]}, seed=0, **sizes)
    model.learn(2 * 2048)
    start = time.perf_counter()
    model.learn(STEPS, reset_num_timesteps=False)
    return (time.perf_counter() - start) / STEPS * 1e6


def simulator(env):
    """Microseconds that MuJoCo alone takes for a step, under random actions with resets."""
    import numpy as np

    from sarl_bench.envs.lookup import get_environment
    from sarl_bench.rollout import EndlessRollout

    task, rng, spent = get_environment(env), np.random.default_rng(0), 0.0
    rollout = EndlessRollout(task, np.arange(128)[None] << 32)
    step = rollout.simulators._batch.step

    def timed(*arguments):
        nonlocal spent
        start = time.perf_counter()
        step(*arguments)
        spent += time.perf_counter() - start

    rollout.simulators._batch.step = timed
    for _ in rollout.run(lambda _: rng.normal(size=(1, 128, task.action_size)), STEPS // 128):
        pass
    return spent / STEPS * 1e6


def scan(env):
    """Seconds for the 30 critics, their race and 50 reported episodes, imports included."""
    start = time.perf_counter()
    import sarl_bench
    from sarl_bench.evaluation.references import References

    agent = References().agent_path(env, "sa-ppo-sgld")
    sarl_bench.score(agent, attacks="rs", threat="own", workers=1)
    return time.perf_counter() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    figure = globals()[sys.argv[1]](*sys.argv[2:])
    peaks = (
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    print(json.dumps({"figure": figure, "megabytes": max(peaks) / 1024}))
