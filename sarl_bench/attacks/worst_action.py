"""Aim at every other action in turn, and force the one that the victim itself rates lowest."""

import torch
from torch import Tensor

from sarl_bench.attacks.target import Target
from sarl_bench.perturb.leads import lead
from sarl_bench.perturb.search import Search
from sarl_bench.player import Adversary, View

# Unlike the paper's steps, which add up to one radius, these can cross the whole box.
_AIMED = Search(steps=3, start="center", step_size=2 / 3)


def _force(view: View) -> Tensor:
    seen = view.box.center
    clean = view.act(seen)
    lowest, rivals = clean.amax(-1, keepdim=True), clean.argsort(-1, descending=True)[..., 1:]
    for rival in torch.eye(clean.shape[-1])[rivals].unbind(-2):
        x = view.maximize(lambda x, rival=rival: -lead(view.act(x), rival), _AIMED)  # type: ignore[misc]
        forced = clean.gather(-1, view.act(x).argmax(-1, keepdim=True))
        seen, lowest = torch.where(forced <= lowest, x, seen), torch.minimum(forced, lowest)
    return seen


def worst_action(target: Target) -> Adversary:
    """Margins, unlike a softmax, keep their gradients however large the scores are."""
    return _force
