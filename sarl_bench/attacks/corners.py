"""A gradient-free attack on discrete policies: random search over the corners of the box."""

import torch
from torch import Tensor

from sarl_bench.attacks.target import Target
from sarl_bench.perturb.leads import chosen, lead
from sarl_bench.player import Adversary, View

_QUERIES = 12
_SHORTEST_STRETCH = 1 / 64


def _climb(view: View) -> Tensor:
    """Flip a stretch of the signs, and keep the change unless the chosen action gains by it."""
    box, size = view.box, view.box.center.shape[-1]
    choice, positions = chosen(view.act(box.center)), torch.arange(size)

    def harm(signs: Tensor) -> Tensor:
        return lead(view.act(box.project(box.at(signs))), choice).unsqueeze(-1)

    # Consecutive observations are alike, so each step's search goes on from the last one's.
    signs = view.notes["signs"] if view.notes else view.noise()[0].sign()
    best = harm(signs)
    for start, length in torch.rand(_QUERIES, 2, generator=view.generator).tolist():
        stretch = (positions - int(start * size)) % size < size * _SHORTEST_STRETCH**length
        trial = torch.where(stretch, -signs, signs)
        value = harm(trial)
        signs, best = torch.where(value >= best, trial, signs), torch.maximum(value, best)
    view.notes["signs"] = signs
    return box.at(signs)


def corners(target: Target) -> Adversary:
    return _climb
