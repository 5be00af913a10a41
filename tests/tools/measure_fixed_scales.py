"""Measure the `fixed` threat model's scales on the authors' vanilla agents.

    python tests/tools/measure_fixed_scales.py RELEASED_FOLDER > sarl_bench/envs/fixed_scales.json

New scales make old scores incomparable, so they need a new version here and of the suite.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch

from sarl_bench.attacks.target import Target
from sarl_bench.envs.lookup import get_environment
from sarl_bench.evaluation.episodes import reported_rollouts
from sarl_bench.policies.loading import read_agent

VERSION = 1
EPISODES = 20
AGENTS = {
    "hopper": "model-ppo-hopper-median.model",
    "walker2d": "model-ppo-walker-median.model",
    "humanoid": "model-ppo-humanoid-median.model",
    "halfcheetah": "model-ppo-halfcheetah.model",
    "ant": "model-ppo-ant.model",
    "inverted-pendulum": "vanilla-ddpg/ddpg_InvertedPendulum-v2/model_best.model",
    "reacher": "vanilla-ddpg/ddpg_Reacher-v2/model_best.model",
}


def spread(path, env):
    target = Target(read_agent(path), get_environment(env), torch.zeros(()))
    ((rollout, player),) = reported_rollouts(target, None, EPISODES)
    std = np.concatenate([step.observation[step.running] for step in rollout.run(player)]).std(0)
    return [float(f"{value:.4g}") if value > 1e-9 else 0.0 for value in std]


if __name__ == "__main__":
    torch.set_num_threads(1)
    folder = Path(sys.argv[1])
    rows = [
        f'  "{env}": {json.dumps(spread(min(folder.rglob(file)), env))}'
        for env, file in AGENTS.items()
    ]
    print(f'{{"version": {VERSION}, "scales": {{', ",\n".join(rows), "}}", sep="\n")
