"""For discrete actions: how far another action's score can get ahead of the chosen one's."""

import torch
from torch import Tensor


def chosen(scores: Tensor) -> Tensor:
    """[..., action], 1 at the action that is played and 0 elsewhere."""
    actions = torch.arange(scores.shape[-1], device=scores.device)
    return (actions == scores.argmax(-1, keepdim=True)).to(scores.dtype)


def best_rival(values: Tensor, choice: Tensor) -> Tensor:
    """[...]: the largest of `values` [..., action] among the actions other than `choice`."""
    return values.masked_fill(choice > 0, -torch.inf).amax(-1)


def lead(scores: Tensor, choice: Tensor) -> Tensor:
    """[...]: max over a != a* of Q(x, a) - Q(x, a*). Below zero, a* is still played."""
    return best_rival(scores, choice) - (scores * choice).sum(-1)
