"""Attack an agent with every critic of its Robust Sarsa scan, on the reported episodes.

The lowest is what the paper would report, so it shows how much our race gives away.

    python tests/tools/score_each_critic.py FILE ENV
"""

import sys
from pathlib import Path

from sarl_bench.attacks.critic import q_adversary
from sarl_bench.attacks.robust_sarsa import GRID, _critics
from sarl_bench.evaluation.episodes import reported_returns
from sarl_bench.registry import PAPER_EPISODES
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.pipeline import paper_task
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.sources import Source
from sarl_bench.tasks.task import as_a_task

if __name__ == "__main__":
    file, env = sys.argv[1:]
    runner = Runner.configured()
    task = paper_task(Source.from_file(Path(file)), env, Battery(("rs",)), runner.compute)
    with as_a_task():
        target = task.target(runner.store)
        critics = _critics(target, "rs", GRID)
        for member, (radius, weight) in enumerate(GRID):
            adversary = q_adversary(critics.select([member]))
            returns = reported_returns(target, adversary, PAPER_EPISODES)
            summary = f"{returns.mean():.0f} ± {returns.std():.0f}"
            print(f"radius {radius}, lambda {weight}: {summary}", flush=True)
