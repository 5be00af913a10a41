"""The paper's regularisers. Each returns [members, batch] and works with every solver."""

from torch import Tensor

from sarl_bench.regularizers.neighborhood import Neighborhood


def twice_kl(around: Neighborhood) -> Tensor:
    """max sum_j (change_j / std_j)^2: the released SA-PPO, and the scale of its kappa.

    The std is not detached, so the regulariser also widens the policy.
    """
    return around.maximum(lambda change: (change / around.std).square().sum(-1))


def kl(around: Neighborhood) -> Tensor:
    """Eq. 5: the largest KL divergence between two Gaussian policies that share a std."""
    return twice_kl(around) / 2
