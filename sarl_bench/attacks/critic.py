"""Attacks that descend a critic: the agent's own, or one trained for the purpose."""

import torch
from torch import Tensor

from sarl_bench.attacks.target import Target
from sarl_bench.perturb.search import Objective, Search
from sarl_bench.player import Adversary, Stateless, View
from sarl_bench.policies.agent import Actor, Agent
from sarl_bench.policies.network import Network

DESCENT = Search(steps=10, start="near")


def low_value(value: Actor) -> Objective:
    """-V(x). A recurrent value network stays at its initial state, as in the released code."""
    return lambda x: -value.step(x, x.new_zeros(*x.shape[:2], value.memory_size))[0].squeeze(-1)


def q_adversary(
    q: Network, mad_weight: Tensor | None = None, unit: Tensor | float = 1.0
) -> Adversary:
    """Minimise (1 - w) * Q(s, pi(x)) - w * mean(((pi(x) - pi(s)) / unit)^2); s stays true.

    Args:
        q: One critic for each member, or one for all.
        mad_weight: w, [members, 1]; zero if not given.
        unit: [action].
    """

    def adversary(view: View) -> Tensor:
        truth = view.box.center
        clean = None if mad_weight is None else view.act(truth)

        def harm(x: Tensor) -> Tensor:
            action = view.act(x)
            value = q(torch.cat([truth, action], -1)).squeeze(-1)
            if mad_weight is None or clean is None:
                return -value
            change = ((action - clean) / unit).square().mean(-1)
            return mad_weight * change - (1 - mad_weight) * value

        return view.maximize(harm, DESCENT)

    return Stateless(adversary)


def has_critic(agent: Agent) -> bool:
    return bool(agent.networks.keys() & {"q", "value"})


def critic(target: Target) -> Adversary:
    """Descend the agent's Q(s, pi(x)), or V(x) if it has only that."""
    agent = target.agent
    if q := agent.feedforward("q"):
        return q_adversary(q)
    return Stateless(lambda view: view.maximize(low_value(agent.networks["value"]), DESCENT))
