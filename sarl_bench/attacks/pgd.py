"""The paper's attack on DQN: projected gradient ascent away from the action that it would play."""

from collections.abc import Callable
from dataclasses import replace

from torch import Tensor

from sarl_bench.attacks.target import Target
from sarl_bench.perturb.leads import chosen
from sarl_bench.perturb.search import Objective, Search
from sarl_bench.player import Adversary, Stateless

PGD10 = Search(steps=10, start="anywhere")


def cross_entropy(scores: Callable[[Tensor], Tensor], truth: Tensor) -> Objective:
    """-log softmax(Q(x))[a*], where a* is the greedy action at the true observation."""
    choice = chosen(scores(truth))
    return lambda x: -(scores(x).log_softmax(-1) * choice).sum(-1)


def _ascending(search: Search) -> Adversary:
    return Stateless(lambda view: view.maximize(cross_entropy(view.act, view.box.center), search))


def pgd10(target: Target) -> Adversary:
    return _ascending(PGD10)


def pgd50(target: Target) -> Adversary:
    return _ascending(replace(PGD10, steps=50))
