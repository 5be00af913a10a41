"""Certificates: what no attack can do to one action, averaged along unattacked episodes."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from sarl_bench.attacks.target import Target
from sarl_bench.errors import InputError, NotFiniteError
from sarl_bench.evaluation.episodes import reported_rollouts
from sarl_bench.evaluation.results import CERTIFIED_RATE
from sarl_bench.perturb.bounds import Interval, crown, crown_ibp, ibp, lead_bound
from sarl_bench.perturb.box import Box, Limits
from sarl_bench.perturb.leads import best_rival, chosen
from sarl_bench.perturb.lirpa import lirpa_bounds, lirpa_python
from sarl_bench.perturb.relaxations import LINES
from sarl_bench.policies.agent import Agent
from sarl_bench.policies.external import ExternalActor
from sarl_bench.policies.network import Network
from sarl_bench.policies.stable_baselines import Ranged, plain_network

Method = Literal["tightest", "ibp", "crown-ibp", "crown"]
_METHODS: dict[str, Callable[[Network, Box], Interval]] = {
    "ibp": ibp,
    "crown-ibp": crown_ibp,
    "crown": crown,
}
KL_BOUND = "kl-bound"
_NORMS = {
    "l2-bound": "the L2 norm of d",
    "l1-bound": "the L1 norm of d",
    "linf-bound": "the largest d_j",
    "range-bound": "the mean of d_j, the paper's 'range' in Table 7",
}
MEANINGS = _NORMS | {
    KL_BOUND: "sum_j (d_j / std_j)^2, which is twice the KL divergence, as in Table 8",
    CERTIFIED_RATE: "the share of steps at which no perturbation can change the action",
}
"""d_j bounds the change in action j over the box."""
# CROWN holds a matrix for each state, so states go through it this many at a time.
_STATES = 50
_NUMBERS_AT_ONCE = 100_000
"""Of one episode's observations, so that memory stays small on pixels too."""


def paper_method(agent: str) -> Method:
    """The relaxation behind the paper's certificate for an agent of this name."""
    if "dqn" in agent:
        return "ibp"
    if not agent.startswith("sa-"):
        return "crown"
    return "crown-ibp" if "ppo" in agent else "ibp"


def check_certifiable(agent: Agent, method: Method) -> None:
    actor, network = agent.actor, plain_network(agent.actor)
    if network and network.strides and method == "crown":
        raise InputError("CROWN is too large for convolutions. Use --method crown-ibp or ibp.")
    if network and network.activation in LINES:
        return
    is_module = isinstance(actor, ExternalActor) and isinstance(actor.policy, torch.nn.Module)
    if not is_module or actor.memory_size or ":" not in agent.name:
        raise InputError(
            f"{agent.name} cannot be certified. Our bounds cover linear, convolution, tanh and "
            "ReLU layers; auto_LiRPA covers other feed-forward modules, given as module:function."
        )
    lirpa_python()


def _own_bound(agent: Agent, network: Network, box: Box, method: str) -> Tensor:
    output = network(box.center)
    if agent.discrete:
        ibp_weight = None if method == "ibp" else 0.0
        return lead_bound(network, box, chosen(output), ibp_weight, method == "crown")
    finish = agent.actor.finish if isinstance(agent.actor, Ranged) else lambda output: output
    return Interval(*map(finish, _METHODS[method](network, box))).deviation(finish(output))


def _lirpa_bound(agent: Agent, actor: ExternalActor, box: Box, method: str) -> Tensor:
    weights = actor.policy.state_dict()  # type: ignore[attr-defined]
    with torch.no_grad():
        action, _ = actor.step(box.center, box.center[..., :0])
    bounds = lirpa_bounds(agent.name, weights, box, method, actor.image)
    if not agent.discrete:
        return bounds.deviation(action)
    choice = chosen(action)
    return best_rival(bounds.upper, choice) - (bounds.lower * choice).sum(-1)


def largest_changes(
    agent: Agent, x: Tensor, radius: Tensor, method: Method, limits: Limits | None = None
) -> Tensor:
    """d [states, action] for inputs x [states, observation]; our own bounds are in float64.

    For discrete actions it is [states]: how far another action's score can get ahead.
    """
    methods: Sequence[str] = list(_METHODS) if method == "tightest" else [method]
    if isinstance(agent.actor, ExternalActor):
        box = Box(x.unsqueeze(0), radius, limits)
        return torch.stack([_lirpa_bound(agent, agent.actor, box, m) for m in methods]).amin(0)[0]
    network = plain_network(agent.actor)
    assert network
    network = network.to(torch.float64)
    methods = [m for m in methods if m != "crown" or not network.strides]
    limits = limits and (limits[0].double(), limits[1].double())
    boxes = (Box(states[None], radius.double(), limits) for states in x.double().split(_STATES))
    found = [torch.stack([_own_bound(agent, network, box, m) for m in methods]) for box in boxes]
    return torch.cat(found, 2).amin(0)[0]


def bounds_of(change: Tensor, action_std: Tensor | None) -> dict[str, Tensor]:
    """Each of `MEANINGS` that `largest_changes` gives; the KL bound needs the policy's std."""
    if change.ndim == 1:
        return {CERTIFIED_RATE: (change < 0).double()}
    kl = {} if action_std is None else {KL_BOUND: (change / action_std).square().sum(1)}
    norms = change.norm(dim=1), change.sum(1), change.amax(1), change.mean(1)
    return kl | dict(zip(_NORMS, norms, strict=True))


def certificates(target: Target, episodes: int, method: Method) -> dict[str, float]:
    """As in the paper, the KL bound is averaged by episode and the others over all steps."""
    agent = target.agent
    std = agent.action_std if agent.algorithm == "ppo" else None
    sums, lengths = [], []
    for rollout, player in reported_rollouts(target, None, episodes):
        total: dict[str, np.ndarray] = {}
        steps = rollout.run(player)
        while stretch := list(islice(steps, 1 + _NUMBERS_AT_ONCE // agent.observation_size)):
            target.tick()
            x = agent.normalizer(np.concatenate([s.observation[s.running] for s in stretch]))
            slots = np.concatenate([np.flatnonzero(step.running) for step in stretch])
            change = largest_changes(agent, x, target.radius, method, target.limits)
            if not change.isfinite().all():
                raise NotFiniteError(f"A bound on {agent.name} is not finite. Lower --epsilon.")
            for name, values in bounds_of(change, std).items():
                by_episode = np.bincount(slots, values.numpy(), rollout.shape[1])
                total[name] = total.get(name, 0) + by_episode
        sums.append(total)
        lengths.append(rollout.lengths[0])
    length = np.concatenate(lengths)
    columns = {name: np.concatenate([total[name] for total in sums]) for name in sums[0]}
    return {
        name: float((column / length).mean() if name == KL_BOUND else column.sum() / length.sum())
        for name, column in columns.items()
    }
