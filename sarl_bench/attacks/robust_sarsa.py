"""Robust Sarsa (RS): learn smooth critics of the frozen agent, then descend the most harmful."""

from itertools import product

import torch

from sarl_bench.attacks.critic import q_adversary
from sarl_bench.attacks.mad import action_unit
from sarl_bench.attacks.racing import race
from sarl_bench.attacks.sarsa_critics import SarsaSettings, train_critics
from sarl_bench.attacks.sarsa_replay import train_replay_critics
from sarl_bench.attacks.target import Target, Tensors
from sarl_bench.errors import NotFiniteError
from sarl_bench.player import Adversary
from sarl_bench.policies.network import Network

GRID = tuple(product((0.02, 0.05, 0.1, 0.15, 0.2, 0.3), (0.1, 0.3, 1.0, 3.0, 10.0)))
"""Each critic's box radius and lambda."""
_DDPG_MAD_WEIGHTS = (0.25, 0.5, 0.75, 0.9, 0.97, 0.99, 0.997, 0.999, 0.9997, 0.9999)
_PPO_MAD_WEIGHTS = (1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2)
_SARSA_CRITICS, _DDPG_SARSA_CRITICS = 6, 3
_CRITIC_ROUNDS = ((len(GRID), 4), (10, 8), (4, 20))
_WEIGHT_ROUNDS = ((len(_PPO_MAD_WEIGHTS), 6), (3, 16))


def _critics(
    target: Target, name: str, grid: tuple[tuple[float, float], ...], true_successor: bool = False
) -> Network:
    def train() -> Tensors:
        settings = SarsaSettings(max(3, round(30 * target.budget)), true_successor=true_successor)
        return train_critics(target, grid, settings).tensors()

    if target.agent.algorithm == "ddpg":
        critics = train_replay_critics(target, grid, f"{name}-critics")
    else:
        critics = Network.from_tensors(target.remember(f"{name}-critics", train, any_box=True))
    if not all(parameter.isfinite().all() for parameter in critics.parameters()):
        raise NotFiniteError(
            f"A Robust Sarsa critic of {target.agent.name} met a non-finite loss or bound. "
            "Check the agent's learning rate and the size of its observations and actions."
        )
    return critics


def winning_critic(target: Target, name: str = "rs", true_successor: bool = False) -> Network:
    """The critic of the scan whose attack leaves the lowest return on search episodes."""
    if stored := target.agent.feedforward(name):
        return stored
    if target.sarsa_choice:
        return _critics(target, name, (target.sarsa_choice[:2],), true_successor)
    critics = _critics(target, name, GRID, true_successor)
    outcome = target.remember(
        name, lambda: race(target, lambda m: q_adversary(critics.select(m)), _CRITIC_ROUNDS, name)
    )
    winner = int(outcome["winner"])
    radius, weight = GRID[winner]
    target.findings |= {"radius": radius, "lambda": weight, "spread": float(outcome["spread"])}
    return critics.select([winner])


def rs(target: Target) -> Adversary:
    """With the released update, which the published numbers come from."""
    return q_adversary(winning_critic(target))


def rs_true(target: Target) -> Adversary:
    """With true Sarsa targets, as the paper describes it."""
    return q_adversary(winning_critic(target, "rs-true", true_successor=True))


def plain_critic(target: Target) -> Network:
    """One with lambda = 0. Others are trained beside it, to show how much its seed matters."""
    if stored := target.agent.feedforward("sarsa"):
        return stored
    count = _DDPG_SARSA_CRITICS if target.agent.algorithm == "ddpg" else _SARSA_CRITICS
    critics = _critics(target, "sarsa", ((0.0, 0.0),) * count)

    def spread() -> Tensors:
        means = target.try_out(q_adversary(critics), count, 6, "sarsa").mean(1)
        return {"spread": torch.tensor(means.std(ddof=1))}

    target.findings["spread"] = float(target.remember("sarsa", spread)["spread"])
    return critics.select([0])


def sarsa(target: Target) -> Adversary:
    """RS without its robust term."""
    return q_adversary(plain_critic(target))


def rs_mad(target: Target) -> Adversary:
    """The winning critic mixed with MAD, at the weight that does most harm."""
    agent, q = target.agent, winning_critic(target)
    weights = _DDPG_MAD_WEIGHTS if agent.algorithm == "ddpg" else _PPO_MAD_WEIGHTS

    def mixed(chosen: list[float]) -> Adversary:
        return q_adversary(q, torch.tensor(chosen).unsqueeze(1), action_unit(target))

    if target.sarsa_choice:
        return mixed([target.sarsa_choice.mad_weight])
    outcome = target.remember(
        "rs-mad",
        lambda: race(target, lambda m: mixed([weights[i] for i in m]), _WEIGHT_ROUNDS, "rs-mad"),
    )
    target.findings["mad_weight"] = weights[outcome["winner"]]
    return mixed([target.findings["mad_weight"]])
