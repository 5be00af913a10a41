"""Certificates: upper bounds on how far one action can move, along unattacked episodes."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from sarl_bench.attacks.target import Target
from sarl_bench.errors import InputError, NotFiniteError
from sarl_bench.evaluation.episodes import reported_rollouts
from sarl_bench.perturb.bounds import Interval, crown, crown_ibp, ibp
from sarl_bench.perturb.box import Box
from sarl_bench.perturb.lirpa import lirpa_bounds, lirpa_python
from sarl_bench.perturb.relaxations import LINES
from sarl_bench.policies.agent import Agent
from sarl_bench.policies.external import ExternalActor
from sarl_bench.policies.network import Mlp
from sarl_bench.policies.stable_baselines import Ranged

Method = Literal["tightest", "ibp", "crown-ibp", "crown"]
_METHODS: dict[str, Callable[[Mlp, Box], Interval]] = {
    "ibp": ibp,
    "crown-ibp": crown_ibp,
    "crown": crown,
}
KL_BOUND = "kl-bound"
MEANINGS = {
    KL_BOUND: "sum_j (d_j / std_j)^2, which is twice the KL divergence, as in Table 8",
    "l2-bound": "the L2 norm of d",
    "l1-bound": "the L1 norm of d",
    "linf-bound": "the largest d_j",
    "range-bound": "the mean of d_j, the paper's 'range' in Table 7",
}
"""d_j bounds the change in action j over the box."""
# CROWN holds a matrix for each state, so states go through it this many at a time.
_STATES = 50
_STEPS_AT_ONCE = 250


def paper_method(agent: str) -> Method:
    """The relaxation behind the paper's certificate for an agent of this name."""
    if not agent.startswith("sa-"):
        return "crown"
    return "crown-ibp" if "ppo" in agent else "ibp"


def _own_changes(actor: Mlp | Ranged, box: Box, methods: Sequence[str]) -> Tensor:
    network = (actor.network if isinstance(actor, Ranged) else actor).to(torch.float64)
    finish = actor.finish if isinstance(actor, Ranged) else lambda output: output
    changes = []
    for states in box.center.double().split(_STATES, 1):
        bounds = (_METHODS[method](network, Box(states, box.radius.double())) for method in methods)
        action = finish(network(states))
        changes.append(torch.stack([Interval(*map(finish, b)).deviation(action) for b in bounds]))
    return torch.cat(changes, 2)


def _lirpa_changes(agent: Agent, actor: ExternalActor, box: Box, methods: Sequence[str]) -> Tensor:
    weights = actor.policy.state_dict()  # type: ignore[attr-defined]
    with torch.no_grad():
        action, _ = actor.step(box.center, box.center[..., :0])
    return torch.stack(
        [lirpa_bounds(agent.name, weights, box, m).deviation(action) for m in methods]
    )


def check_certifiable(agent: Agent) -> None:
    actor = agent.actor.network if isinstance(agent.actor, Ranged) else agent.actor
    if isinstance(actor, Mlp) and actor.activation in LINES:
        return
    is_module = isinstance(actor, ExternalActor) and isinstance(actor.policy, torch.nn.Module)
    if not is_module or actor.memory_size or ":" not in agent.name:
        raise InputError(
            f"{agent.name} cannot be certified. Our bounds cover linear, tanh and ReLU layers; "
            "auto_LiRPA covers other feed-forward torch modules, given as module:function."
        )
    lirpa_python()


def largest_changes(agent: Agent, x: Tensor, radius: Tensor, method: Method) -> Tensor:
    """d [states, action] for inputs x [states, observation]; our own bounds are in float64."""
    actor, box = agent.actor, Box(x.unsqueeze(0), radius)
    methods = list(_METHODS) if method == "tightest" else [method]
    if isinstance(actor, ExternalActor):
        return _lirpa_changes(agent, actor, box, methods).amin(0)[0]
    assert isinstance(actor, Mlp | Ranged)
    return _own_changes(actor, box, methods).amin(0)[0]


def bounds_of(change: Tensor, action_std: Tensor | None) -> dict[str, Tensor]:
    """Each of `MEANINGS` for changes [states, action]; the KL bound needs the policy's std."""
    kl = {} if action_std is None else {KL_BOUND: (change / action_std).square().sum(1)}
    norms = change.norm(dim=1), change.sum(1), change.amax(1), change.mean(1)
    return kl | dict(zip(list(MEANINGS)[1:], norms, strict=True))


def certificates(target: Target, episodes: int, method: Method) -> dict[str, float]:
    """As in the paper, the KL bound is averaged by episode and the others over all steps."""
    agent = target.agent
    std = agent.action_std if agent.algorithm == "ppo" else None
    names = list(bounds_of(torch.zeros(1, agent.action_size), std))
    totals, lengths = [], []
    for rollout, player in reported_rollouts(target, None, episodes):
        total = np.zeros((rollout.shape[1], len(names)))
        steps = rollout.run(player)
        while stretch := list(islice(steps, _STEPS_AT_ONCE)):
            x = agent.normalizer(
                np.concatenate([step.observation[step.running] for step in stretch])
            )
            slots = np.concatenate([np.flatnonzero(step.running) for step in stretch])
            values = bounds_of(largest_changes(agent, x, target.radius, method), std)
            np.add.at(total, slots, torch.stack(list(values.values()), 1).numpy())
        totals.append(total)
        lengths.append(rollout.lengths[0])
    total, length = np.concatenate(totals), np.concatenate(lengths)
    if not np.isfinite(total).all():
        raise NotFiniteError(f"A bound on {agent.name} is not finite. Use a smaller --epsilon.")
    return {
        name: float((column / length).mean() if name == KL_BOUND else column.sum() / length.sum())
        for name, column in zip(names, total.T, strict=True)
    }
