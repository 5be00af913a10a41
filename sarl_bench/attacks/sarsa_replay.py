"""Robust Sarsa critics for a DDPG agent, trained as in its released code: on a fixed replay."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

import torch
from torch import Tensor

from sarl_bench.algorithms.adam import Adam, follow, trainable
from sarl_bench.algorithms.ddpg_learner import ADAM_EPS
from sarl_bench.algorithms.ramped_kernel import RampedKernel
from sarl_bench.attacks.sarsa_data import GAMMA, collect_transitions
from sarl_bench.attacks.target import Target, Tensors
from sarl_bench.envs.ddpg_scales import ddpg_scales
from sarl_bench.perturb.bounds import scheduled_bounds
from sarl_bench.perturb.box import Box
from sarl_bench.policies.layers import Linear
from sarl_bench.policies.network import Network, take_rows
from sarl_bench.randomness import Streams, derive_seed, seeded_globals
from sarl_bench.regularizers.settings import UNREGULARIZED, Form, Forms, ramp

_TRANSITIONS, _UPDATES, _BATCH, _TAU = 100_000, 30_000, 64, 0.01
_UPDATES_AT_ONCE = 1000
_CRITICS_IN_CACHE = 3
"""With more at a time, a processor waits for memory and an update takes twice as long."""

Grid = Sequence[tuple[float, float]]


def _fresh_critics(sizes: Sequence[int], streams: Streams) -> Network:
    """Kaiming-uniform weights and standard normal biases."""
    layers = [
        Linear(streams.uniform(out, size) * (6 / size) ** 0.5, streams.normal(out))
        for size, out in pairwise(sizes)
    ]
    return Network(tuple(layers), "relu")


def _replay(target: Target) -> list[Tensor]:
    """Columns [rows, any]: (s, a), (s', pi(s')), the reward, and whether the episode goes on.

    The released code lets a target actor drift to the fixed one over its first few hundred
    updates; here the next action is the fixed actor's from the start.
    """
    data = collect_transitions(target, 16 * max(8, round(target.budget * _TRANSITIONS / 16)))
    following = data.next_pair[None, :, : target.env.observation_size]
    greedy = target.agent.actor.step(following, following[..., :0])[0]
    return [data.pair, torch.cat([following, greedy], 2)[0], data.reward, data.ongoing]


def _train_group(
    target: Target, replay: Sequence[Tensor], grid: Grid, members: Sequence[int]
) -> Tensors:
    agent, env, device = target.agent, target.env, target.compute.device
    size, table = env.observation_size, torch.cat(list(replay), 1).to(device)
    streams = Streams([derive_seed(target.seed, "critic", member) for member in members])
    q = _fresh_critics([size + env.action_size, 400, 300, 1], streams).to(device)
    slow, adam = q.map(torch.clone), Adam(q.parameters(), ADAM_EPS)
    radii, weights = (torch.tensor([grid[m][i] for m in members], device=device) for i in (0, 1))
    unit = torch.cat([torch.zeros(size), torch.tensor(ddpg_scales(env).action).float()]).to(device)
    rate = torch.full_like(weights, agent.settings.get("critic_lr", ddpg_scales(env).critic_lr))

    def update(form: Form, rows: Tensor, growth: Tensor) -> tuple[Tensor]:
        batch = take_rows(table.expand(len(rows), -1, -1), rows)
        pair, next_pair, reward, ongoing = batch.split([part.shape[1] for part in replay], -1)
        goal, critic = reward + GAMMA * ongoing * slow(next_pair), q.map(trainable)
        with torch.enable_grad():
            loss = (critic(pair) - goal).square().mean((1, 2)) / 2
            if form != "plain":
                box = Box(pair, radii.view(-1, 1, 1) * unit * growth)
                lower, upper = scheduled_bounds(critic, box, growth if form == "mixed" else None)
                loss = loss + weights * (upper - lower).mean((1, 2))
            gradients = torch.autograd.grad(loss.sum(), critic.parameters())
        adam.step(gradients, rate)
        follow(slow.parameters(), q.parameters(), _TAU)
        return (loss.detach(),)

    updates = max(3, round(target.budget * _UPDATES)) * (2 if env.family == "ant" else 1)
    forms: Forms = ("plain", "mixed", "robust") if weights.any() else UNREGULARIZED
    # A lone critic repeats a published one, and is soon done in float32.
    compute, may_round = target.compute.for_updates(updates), len(grid) > 1
    kernel = RampedKernel(update, forms, compute, may_round)
    for shares in ramp(torch.arange(updates) / updates, 1 / 3, 2 / 3).split(_UPDATES_AT_ONCE):
        target.tick()
        picks = streams.integers(len(table), len(shares), _BATCH).transpose(0, 1).contiguous()
        for rows, growth, share in zip(
            picks.to(device), shares.to(device), shares.tolist(), strict=True
        ):
            kernel.at(share)(rows, growth)
    return q.to("cpu").tensors()


def train_replay_critics(target: Target, grid: Grid, name: str) -> Network:
    """One Q([s, a]) for each (box radius, weight) of `grid`: true successors, and a box on a.

    A scan is long, so each group is kept under `name` as it ends, for an interrupted run.
    """
    collector, members = replace(target, search_steps=0), range(len(grid))
    size = _CRITICS_IN_CACHE if target.compute.device == "cpu" else len(grid)

    @cache
    def replay() -> list[Tensor]:
        with seeded_globals(target.seed, name):
            return _replay(collector)

    def train(first: int) -> Tensors:
        critics = _train_group(target, replay(), grid, members[first : first + size])
        return critics | {"search_steps": torch.tensor(collector.search_steps)}

    groups = [target.memo(f"{name}-{first}", partial(train, first)) for first in members[::size]]
    # All groups learn from the same steps.
    target.search_steps += int(groups[0]["search_steps"])
    return Network.joined([Network.from_tensors(group, "relu") for group in groups])
