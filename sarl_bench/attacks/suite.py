"""The fixed set of attacks behind a comparable score."""

from sarl_bench.attacks.critic import has_critic
from sarl_bench.errors import InputError
from sarl_bench.policies.agent import Agent

SUITE_VERSION = 1
"""Raise it whenever the attacks, their budgets or the fixed scales change."""
SUITE_EPISODES = 50
_SUITE = ("none", "random", "critic", "mad", "search", "director", "black-box")


def suite_for(agent: Agent) -> tuple[str, ...]:
    return tuple(attack for attack in _SUITE if attack != "critic" or has_critic(agent))


def check_applicable(attack: str, agent: Agent) -> None:
    """Refuse an attack that needs a network which the agent lacks."""
    if attack == "critic" and not has_critic(agent):
        raise InputError(f"{agent.name} has no critic of its own. Use rs, which trains one.")
    if attack == "rs-true" and agent.algorithm == "ddpg":
        raise InputError("For DDPG agents rs already uses true successors. Use rs.")
    if attack == "replay" and "adversary" not in agent.networks:
        raise InputError(f"{agent.name} holds no adversary to replay. ATLA's attack-* files do.")
