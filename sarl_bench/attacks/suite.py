"""The fixed sets of attacks behind a comparable score, and which attack fits which agent."""

from sarl_bench.attacks.critic import has_critic
from sarl_bench.envs.base import Environment, action_kind
from sarl_bench.errors import InputError
from sarl_bench.policies.agent import Agent
from sarl_bench.registry import PAPER_ATTACKS, PAPER_DQN_ATTACKS

SUITE_VERSION = 1
"""Raise it whenever the attacks, their budgets or the fixed scales change."""
_CONTINUOUS = ("none", "random", "critic", "mad", "search", "director", "black-box")
_ON_PIXELS = ("none", "random", "pgd10", "worst-action", "corners")
_DISCRETE = (*_ON_PIXELS, "search", "black-box")

_ONLY_DISCRETE = {*PAPER_DQN_ATTACKS, "worst-action", "corners"}
_ONLY_CONTINUOUS = {"critic", "mad", "sarsa", "rs", "rs-true", "rs-mad", "pa-ad", "replay"}
_NOT_ON_PIXELS = {"search", "director", "black-box", "sa-rl"}


def _usable(attacks: tuple[str, ...], agent: Agent) -> tuple[str, ...]:
    return tuple(attack for attack in attacks if attack != "critic" or has_critic(agent))


def suite_for(agent: Agent, env: Environment) -> tuple[str, ...]:
    return _usable(_ON_PIXELS if env.image else _DISCRETE if env.discrete else _CONTINUOUS, agent)


def paper_attacks_for(agent: Agent) -> tuple[str, ...]:
    """Those that `best` is the lowest of."""
    return _usable(PAPER_DQN_ATTACKS if agent.discrete else PAPER_ATTACKS, agent)


def check_applicable(attack: str, agent: Agent, env: Environment) -> None:
    """Refuse an attack that is for another kind of task, or needs a network that is missing."""
    remedy = f"Use {', '.join(suite_for(agent, env)[2:])}."
    if attack in (_ONLY_CONTINUOUS if env.discrete else _ONLY_DISCRETE):
        raise InputError(
            f"{attack} attacks {action_kind(not env.discrete)} actions, but {env.name} has "
            f"{action_kind(env.discrete)} ones. {remedy}"
        )
    if env.image and attack in _NOT_ON_PIXELS:
        raise InputError(f"{attack} is for vector observations, not pixels. {remedy}")
    if attack == "critic" and not has_critic(agent):
        raise InputError(f"{agent.name} has no critic of its own. Use rs, which trains one.")
    if attack == "rs-true" and agent.algorithm == "ddpg":
        raise InputError("For DDPG agents rs already uses true successors. Use rs.")
    if attack == "replay" and "adversary" not in agent.networks:
        raise InputError(f"{agent.name} holds no adversary to replay. ATLA's attack-* files do.")
