"""Robust Sarsa (RS): learn smooth critics of the frozen agent, then descend the most harmful."""

from itertools import product

import torch

from sarl_bench.attacks.critic import q_adversary
from sarl_bench.attacks.racing import race
from sarl_bench.attacks.sarsa_critics import SarsaSettings, train_critics
from sarl_bench.attacks.target import Target, Tensors
from sarl_bench.player import Adversary
from sarl_bench.policies.network import Mlp

GRID = tuple(product((0.02, 0.05, 0.1, 0.15, 0.2, 0.3), (0.1, 0.3, 1.0, 3.0, 10.0)))
"""Each critic's box radius and lambda."""
MAD_WEIGHTS = (1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2)
_SARSA_CRITICS = 6
_CRITIC_ROUNDS = ((len(GRID), 4), (10, 8), (4, 20))
_WEIGHT_ROUNDS = ((len(MAD_WEIGHTS), 6), (3, 16))


def _critics(
    target: Target, name: str, grid: tuple[tuple[float, float], ...], true_successor: bool = False
) -> Mlp:
    settings = SarsaSettings(max(3, round(30 * target.budget)), true_successor=true_successor)
    trained = target.remember(
        f"{name}-critics", lambda: train_critics(target, grid, settings).tensors(), any_box=True
    )
    return Mlp.from_tensors(trained)


def winning_critic(target: Target, name: str = "rs", true_successor: bool = False) -> Mlp:
    """The critic of the scan whose attack leaves the lowest return on search episodes."""
    if stored := target.agent.mlp(name):
        return stored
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


def sarsa(target: Target) -> Adversary:
    """RS with lambda = 0. The first critic attacks; the others show how much its seed matters."""
    critics = _critics(target, "sarsa", ((0.0, 0.0),) * _SARSA_CRITICS)

    def spread() -> Tensors:
        means = target.try_out(q_adversary(critics), _SARSA_CRITICS, 6, "sarsa").mean(1)
        return {"spread": torch.tensor(means.std(ddof=1))}

    target.findings["spread"] = float(target.remember("sarsa", spread)["spread"])
    return q_adversary(critics.select([0]))


def rs_mad(target: Target) -> Adversary:
    """The winning critic mixed with MAD, at the weight that does most harm."""
    q, weights = winning_critic(target), torch.tensor(MAD_WEIGHTS).unsqueeze(1)
    if target.agent.mlp("rs") and "mad_weight" in target.agent.settings:
        return q_adversary(q, torch.tensor([[target.agent.settings["mad_weight"]]]))

    def mixed(members: list[int]) -> Adversary:
        return q_adversary(q, weights[members])

    outcome = target.remember("rs-mad", lambda: race(target, mixed, _WEIGHT_ROUNDS, "rs-mad"))
    winner = int(outcome["winner"])
    target.findings["mad_weight"] = MAD_WEIGHTS[winner]
    return mixed([winner])
