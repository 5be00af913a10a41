"""The paper's regularisers. Each returns [members, batch] and works with every solver."""

import math

from torch import Tensor

from sarl_bench.regularizers.neighborhood import Neighborhood

_HINGE = 1.0


def twice_kl(around: Neighborhood) -> Tensor:
    """max sum_j (change_j / std_j)^2: the released SA-PPO, and the scale of its kappa.

    The std is not detached, so the regulariser also widens the policy.
    """
    return around.maximum(lambda change: (change / around.std).square().sum(-1))


def kl(around: Neighborhood) -> Tensor:
    """Eq. 5: the largest KL divergence between two Gaussian policies that share a std."""
    return twice_kl(around) / 2


def mean_square(around: Neighborhood) -> Tensor:
    """max mean_j change_j^2: the released SA-DDPG, and the scale of its kappa."""
    return around.maximum(lambda change: change.square().mean(-1))


def l2(around: Neighborhood) -> Tensor:
    """Eq. 6: max sqrt(2 / pi) |change / sigma|_2, twice the TV distance of smoothed policies."""
    return around.maximum(
        lambda change: math.sqrt(2 / math.pi) * (change / around.std).norm(dim=-1)
    )


def hinge(around: Neighborhood) -> Tensor:
    """SA-DQN's: max(max over x and a != a* of Q(x, a) - Q(x, a*), -c), with c = 1."""
    return around.largest_lead().clamp(min=-_HINGE)


def batch_hinge(around: Neighborhood) -> Tensor:
    """The released SA-DQN (PGD): one hinge on the leads' sum over the batch."""
    leads = around.largest_lead()
    return leads.sum(1, keepdim=True).clamp(min=-_HINGE).expand_as(leads)
