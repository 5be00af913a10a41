"""How many simulator steps each search may take. They depend on the task, never on the victim."""

from sarl_bench.attacks.target import Target
from sarl_bench.envs.base import Environment

# Where agents fall, search finds the fall; where they cannot, per-step credit does better.
_THOUSANDS = {
    "hopper": {"search": 1200, "director": 150, "scan": 2000},
    "walker2d": {"search": 1500, "director": 150, "scan": 2000},
    "humanoid": {"search": 800, "director": 100, "scan": 2000},
    "halfcheetah": {"search": 500, "director": 1600, "scan": 4000},
    "ant": {"search": 400, "director": 1200, "scan": 4000},
}
_OTHER_TASKS = {"search": 600, "director": 600, "scan": 2000}


def thousands_of_steps(env: Environment, kind: str) -> int:
    return _THOUSANDS.get(env.family or "", _OTHER_TASKS)[kind]


def step_budget(target: Target, kind: str) -> int:
    return int(1000 * target.budget * thousands_of_steps(target.env, kind))
