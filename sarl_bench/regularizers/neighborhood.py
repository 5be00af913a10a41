"""What a regulariser is given: a minibatch, its boxes, and the solver of the inner maximum."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from sarl_bench.errors import InputError
from sarl_bench.perturb.bounds import scheduled_bounds
from sarl_bench.perturb.box import Box
from sarl_bench.perturb.search import Search
from sarl_bench.policies.network import Mlp
from sarl_bench.registry import REGULARIZERS
from sarl_bench.user_code import blaming

Distance = Callable[[Tensor], Tensor]
"""Action changes [members, batch, action] to [members, batch]; grows with each |change|."""


@dataclass(frozen=True)
class Neighborhood:
    """A policy around a minibatch of observations.

    Attributes:
        network: The policy's mean, with gradients in its parameters.
        box: The observations and the radius that the schedule has reached.
        action: [members, batch, action], the network at the true observations.
        std: [members, 1, action], the policy's standard deviation.
        search: The gradient solver, or None for convex relaxation.
        noise: [draws, members, batch, observation], standard normal, with at least one draw.
        ibp_weight: IBP's share of the mixed bounds; None once it is all.
        detach_action: Whether a gradient solver's result treats `action` as a constant.
    """

    network: Mlp
    box: Box
    action: Tensor
    std: Tensor
    search: Search | None
    noise: Tensor
    ibp_weight: Tensor | None
    detach_action: bool = True

    def maximum(self, distance: Distance) -> Tensor:
        """[members, batch]: max over x in the box of distance(network(x) - action).

        A search estimates it from below, and convex relaxation bounds it from above.
        """
        if self.search is None:
            bounds = scheduled_bounds(self.network, self.box, self.ibp_weight)
            return distance(bounds.deviation(self.action))
        fixed = self.action.detach()
        # The released code climbs the minibatch mean, which sets the gradient against the noise.
        worst = self.search.maximize(
            lambda x: distance(self.network(x) - fixed) / fixed.shape[1], self.box, self.noise
        )
        return distance(self.network(worst) - (fixed if self.detach_action else self.action))


def penalty(name: str, around: Neighborhood) -> Tensor:
    """[members]: a registered regulariser's mean over the minibatch, with its contract checked."""
    with blaming(f"The regulariser {name}"):
        values = REGULARIZERS[name](around)
    if getattr(values, "shape", None) != around.action.shape[:2]:
        raise InputError(f"The regulariser {name} must return a tensor of shape [members, batch].")
    return values.mean(1)
