"""Training a population of Robust Sarsa critics for a stochastic policy (Algorithm 4)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from sarl_bench.algorithms.adam import Adam, trainable
from sarl_bench.algorithms.ramped_kernel import RampedKernel
from sarl_bench.attacks.sarsa_data import GAMMA, Transitions, collect_transitions
from sarl_bench.attacks.target import Target
from sarl_bench.compute import Compute
from sarl_bench.perturb.bounds import scheduled_bounds
from sarl_bench.perturb.box import Box
from sarl_bench.policies.network import Network, take_rows
from sarl_bench.randomness import Streams, derive_seed
from sarl_bench.regularizers.settings import UNREGULARIZED, Form, Forms, ramp

_MINIBATCH = 64
_DEFAULT_RATE = 2.5e-4


@dataclass(frozen=True)
class SarsaSettings:
    """The defaults are the released code's.

    Attributes:
        iterations: Each learns from new rows. The box is empty for the first nine thirtieths,
            grows over the next third, and the rate anneals over the last.
        rows: Transitions in an iteration.
        epochs: Passes over them.
        true_successor: The released update bootstraps from the next row of a shuffled minibatch,
            under a Huber loss, with a box on state and action. True gives the paper's: the real
            successor, a squared loss and a box on the action alone.
    """

    iterations: int = 30
    rows: int = 2048
    epochs: int = 10
    true_successor: bool = False


class _Critics:
    def __init__(
        self,
        target: Target,
        grid: Sequence[tuple[float, float]],
        settings: SarsaSettings,
        streams: Streams,
        compute: Compute,
    ) -> None:
        observation, action = target.env.observation_size, target.env.action_size
        size, device = observation + action, compute.device
        self._settings = settings
        self.q = Network.orthogonal([size, 64, 64, 1], 1.0, streams.generators).to(device)
        self._adam = Adam(self.q.parameters(), eps=1e-5)
        radius, self._weight = (torch.tensor(c, device=device) for c in zip(*grid, strict=True))
        self._radius = radius.view(-1, 1, 1).repeat(1, 1, size)
        if settings.true_successor:
            self._radius[..., :observation] = 0
        self._columns = [size, 1, 1] + [size] * settings.true_successor
        self._table = torch.zeros(1, settings.rows, sum(self._columns), device=device)
        # All bounds agree on an empty box, so IBP's kernel also serves before the ramp.
        robust = any(weight for _, weight in grid)
        forms: Forms = ("robust", "mixed", "robust") if robust else UNREGULARIZED
        self.kernel = RampedKernel(self._update, forms, compute)

    def load(self, data: Transitions) -> None:
        columns = [data.pair, data.reward, data.ongoing, data.next_pair]
        self._table.copy_(torch.cat(columns[: len(self._columns)], 1))

    def _update(self, form: Form, rows: Tensor, now: Tensor) -> tuple[Tensor]:
        rate, growth = now
        table = self._table.expand(len(rows), -1, -1)
        pair, reward, ongoing, *successor = take_rows(table, rows).split(self._columns, -1)
        q = self.q.map(trainable)
        with torch.enable_grad():
            value = q(pair)
            if successor:
                error = (value - reward - GAMMA * ongoing * self.q(successor[0])).square()
            else:
                goal = reward[:, :-1] + GAMMA * ongoing[:, :-1] * value[:, 1:].detach()
                error = smooth_l1_loss(value[:, :-1], goal, reduction="none")
            loss = error.mean((1, 2))
            if form != "plain":
                box = Box(pair, self._radius * growth)
                bounds = scheduled_bounds(q, box, growth if form == "mixed" else None)
                loss = loss + self._weight * bounds.deviation(value).square().mean((1, 2))
            gradients = torch.autograd.grad(loss.sum(), q.parameters())
        self._adam.step(gradients, rate.expand(len(rows)))
        return (loss.detach(),)


def train_critics(
    target: Target, grid: Sequence[tuple[float, float]], settings: SarsaSettings
) -> Network:
    """One Q([s, a]) for each (box radius, weight of the robust term) in `grid`, on shared data."""
    victim, count = target.agent.settings, settings.iterations
    data = collect_transitions(target, count * settings.rows)
    streams = Streams([derive_seed(target.seed, "critic", member) for member in range(len(grid))])
    minibatches = settings.rows // _MINIBATCH
    # Without the robust term the updates are over sooner than they would compile.
    compute = target.compute if any(weight for _, weight in grid) else Compute()
    compute = compute.for_updates(count * settings.epochs * minibatches)
    critics = _Critics(target, grid, settings, streams, compute)
    for iteration, chunk in enumerate(zip(*(f.split(settings.rows) for f in data), strict=True)):
        target.tick()
        critics.load(Transitions(*chunk))
        order = streams.shuffles(settings.rows, settings.epochs, minibatches)
        growth = ramp((iteration + torch.arange(len(order)) / len(order)) / count, 9 / 30, 19 / 30)
        rate = victim.get("value_lr", _DEFAULT_RATE)
        if victim.get("anneal_lr", True):
            rate *= min(1, 3 * (count - iteration) / count)
        schedule = torch.stack([torch.full_like(growth, rate), growth], 1)
        kernel = critics.kernel.at(float(growth[len(growth) // 2]))
        for rows, now in zip(order.to(compute.device), schedule.to(compute.device), strict=True):
            kernel(rows, now)
    return critics.q.to("cpu")
