"""From the name that a user typed to an environment."""

import re
from dataclasses import replace
from functools import partial

from sarl_bench.envs.base import Environment
from sarl_bench.registry import ENVS, unknown
from sarl_bench.user_code import blaming


def get_environment(name: str) -> Environment:
    """`Hopper`, `hopper` and `Hopper-v2` are the paper's task; `Hopper-v5` is Gymnasium's."""
    name = name.strip()
    if registered := ENVS.find(re.sub(r"(?i)(-v2|NoFrameskip-v4)$", "", name)):
        with blaming(f"The environment {registered}"):
            made = ENVS[registered]()
        if isinstance(made, Environment):
            return made
    import gymnasium

    from sarl_bench.envs.gymnasium_batch import from_gymnasium

    if registered:
        return from_gymnasium(registered, ENVS[registered])
    name = {known.lower(): known for known in gymnasium.registry}.get(name.lower(), name)
    if name not in gymnasium.registry and ":" not in name:
        error = unknown("environment", name, ENVS.names())
        raise type(error)(f"{error} Any Gymnasium id, such as Hopper-v5, works too.")
    env = from_gymnasium(name, partial(gymnasium.make, name, disable_env_checker=True))
    if family := ENVS.find(re.sub(r"-v\d+$", "", name)):
        relative = get_environment(family)
        return replace(env, epsilon=relative.epsilon, family=relative.family)
    return env
