"""From an agent's name to its recipe for one environment."""

from typing import get_args

from sarl_bench.algorithms.trainer import Preset, Recipe
from sarl_bench.envs.base import Environment, action_kind
from sarl_bench.errors import InputError
from sarl_bench.registry import AGENTS, unknown
from sarl_bench.user_code import blaming, parameters


def get_recipe(agent: str, env: Environment, preset: str | None = None) -> Recipe:
    """A factory offers presets by taking one; the others have only the paper's settings."""
    factory = AGENTS[agent]
    has_presets = "preset" in parameters(factory)
    if preset and preset not in get_args(Preset):
        raise unknown("preset", preset, get_args(Preset))
    if preset == "short" and not has_presets:
        raise InputError(f"{agent} has no short preset. Shorten it with --steps.")
    with blaming(f"The agent {agent}"):
        recipe = factory(env, preset=preset) if preset and has_presets else factory(env)
    if not isinstance(recipe, Recipe):
        raise InputError(
            f"The agent {agent!r} returned {type(recipe).__name__}, not a recipe. "
            "Return sarl_bench.recipe('ppo', env).changed(...), or a Recipe of your own."
        )
    if recipe.discrete != env.discrete:
        fitting = "DQN" if env.discrete else "PPO or DDPG"
        raise InputError(
            f"{agent} takes {action_kind(recipe.discrete)} actions, but {env.name} has "
            f"{action_kind(env.discrete)} ones. Choose a {fitting} agent."
        )
    return recipe
