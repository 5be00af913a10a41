"""Maximal action difference (MAD): no critic, just the largest change of action."""

import torch
from torch import Tensor

from sarl_bench.attacks.target import Target
from sarl_bench.envs.ddpg_scales import ddpg_scales
from sarl_bench.perturb.search import Search
from sarl_bench.player import Adversary, Stateless, View


def largest_change(search: Search, unit: Tensor | float = 1.0) -> Adversary:
    """Maximise sum_j ((pi_j(x) - pi_j(s)) / unit_j)^2."""

    def adversary(view: View) -> Tensor:
        clean = view.act(view.box.center)
        return view.maximize(lambda x: ((view.act(x) - clean) / unit).square().sum(-1), search)

    return Stateless(adversary)


def action_unit(target: Target) -> Tensor | float:
    """What the released attacks divide a change of action by."""
    if target.agent.algorithm != "ddpg":
        return 1.0
    return torch.tensor(ddpg_scales(target.env).action).float()


def mad(target: Target) -> Adversary:
    """As released: in action spreads and without noise for DDPG; unweighted, with noise for PPO."""
    if target.agent.algorithm == "ddpg":
        return largest_change(Search(), action_unit(target))
    return largest_change(Search(start="corner", temperature=1.0))
