"""What a regulariser is given: a minibatch, its boxes, and the solver of the inner maximum."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from sarl_bench.perturb.bounds import lead_bound, scheduled_bounds
from sarl_bench.perturb.box import Box
from sarl_bench.perturb.leads import chosen, lead
from sarl_bench.perturb.search import Search
from sarl_bench.policies.network import Network

Distance = Callable[[Tensor], Tensor]
"""Action changes [members, batch, action] to [members, batch]; grows with each |change|."""


@dataclass(frozen=True)
class Neighborhood:
    """A policy around a minibatch of observations.

    Attributes:
        network: The policy's mean or its Q-values, with gradients in its parameters.
        box: The observations and the radius that the schedule has reached.
        action: [members, batch, action], the network at the true observations.
        std: [members, 1, action], the policy's standard deviation.
        search: The gradient solver, or None for convex relaxation.
        noise: [draws, members, batch, observation], standard normal, with at least one draw.
        ibp_weight: IBP's share of the mixed bounds; None once it is all.
        detach_action: Whether a gradient solver's result treats `action` as a constant.
    """

    network: Network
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

    def largest_lead(self) -> Tensor:
        """[members, batch]: max over x and a != a* of Q(x, a) - Q(x, a*), for discrete actions."""
        choice = chosen(self.action.detach())
        if self.search is None:
            return lead_bound(self.network, self.box, choice, self.ibp_weight)
        worst = self.search.maximize(lambda x: lead(self.network(x), choice), self.box, self.noise)
        return lead(self.network(worst), choice)
