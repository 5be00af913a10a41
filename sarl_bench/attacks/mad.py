"""Maximal action difference (MAD): no critic, just the largest change of action."""

from torch import Tensor

from sarl_bench.attacks.target import Target
from sarl_bench.perturb.search import Search
from sarl_bench.player import Adversary, View


def largest_change(search: Search, unit: Tensor | float = 1.0) -> Adversary:
    """Maximise sum_j ((pi_j(x) - pi_j(s)) / unit_j)^2."""

    def adversary(view: View) -> Tensor:
        clean = view.act(view.box.center)
        return view.maximize(lambda x: ((view.act(x) - clean) / unit).square().sum(-1), search)

    return adversary


def mad(target: Target) -> Adversary:
    """As released: deterministic evaluation erases PPO's std, so the distance is unweighted."""
    return largest_change(Search(start="corner", temperature=1.0))
