"""A population of DDPG actors and critics, their replay, and the update that improves them."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from sarl_bench.algorithms.adam import Adam, follow, trainable
from sarl_bench.algorithms.ddpg_settings import DdpgSettings
from sarl_bench.algorithms.ramped_kernel import RampedKernel
from sarl_bench.compute import Compute
from sarl_bench.kernel import Kernel
from sarl_bench.perturb.box import Box
from sarl_bench.policies.agent_file import prefixed
from sarl_bench.policies.layers import Linear
from sarl_bench.policies.network import Network, take_rows
from sarl_bench.randomness import Streams
from sarl_bench.regularizers.regularizer import Regularizer
from sarl_bench.regularizers.settings import Form

ADAM_EPS = 1e-8


def _initial_network(sizes: Sequence[int], streams: Streams, squash: bool) -> Network:
    """PyTorch's default for the hidden layers; a tiny orthogonal last one."""
    hidden = [
        Linear(streams.uniform(out, size) / size**0.5, streams.uniform(out) / size**0.5)
        for size, out in pairwise(sizes[:-1])
    ]
    last = Network.orthogonal(sizes[-2:], 1e-3, streams.generators).layers
    return Network((*hidden, *last), "relu", squash)


def q_value(critic: Network, observation: Tensor, action: Tensor) -> Tensor:
    """[members, batch, 1]."""
    return critic(torch.cat([observation.mT, action.mT], 1).mT)


class DdpgLearner:
    """The replay is a ring of (observation, action, reward, ongoing) rows, each stored once:
    a row's successor is the next row.
    """

    def __init__(
        self,
        settings: DdpgSettings,
        streams: Streams,
        scale: Tensor,
        actions: int,
        compute: Compute,
    ) -> None:
        """`scale` is [observation], the raw size of one unit of epsilon."""
        self._settings, device = settings, compute.device
        members, inputs, hidden = len(streams.generators), len(scale), settings.hidden
        self.actor = _initial_network([inputs, *hidden, actions], streams, True).to(device)
        self.critic = _initial_network([inputs + actions, *hidden, 1], streams, False).to(device)
        self._target_actor, self._target_critic = (
            n.map(torch.clone) for n in (self.actor, self.critic)
        )
        self._actor_adam = Adam(self.actor.parameters(), ADAM_EPS)
        self._critic_adam = Adam(self.critic.parameters(), ADAM_EPS)
        self._columns = [inputs, actions, 1, 1]
        capacity = min(settings.replay_size, settings.steps + 1)
        self.replay = torch.zeros(members, capacity, sum(self._columns), device=device)
        self.loss = torch.zeros(members, device=device)
        self._radius = (settings.epsilon * scale).to(device)
        minibatch = torch.empty(members, inputs, settings.batch_size, device=device).mT
        self.regularizer = Regularizer(settings, minibatch, detach_action=False)
        compute = compute.for_updates(settings.steps)
        self._kernel = RampedKernel(self._update, settings.forms, compute, settings.mixed_precision)
        # A GPU's launches cost more than its products. A processor would gain too little.
        self._act = Kernel(lambda x: (self.actor(x),), compute if device == "cuda" else Compute())

    def prepare(self) -> None:
        rows = self.replay.new_zeros(len(self.replay), self._settings.batch_size, dtype=torch.long)
        self._kernel.prepare(rows, self.replay.new_zeros(()))
        self._act.prepare(self.replay.new_zeros(len(self.replay), 1, self._columns[0]))

    def act(self, observation: Tensor) -> Tensor:
        """[members, 1, observation] to [members, 1, action], without noise."""
        return self._act(observation)[0]

    def record_observation(self, step: int, observation: Tensor) -> None:
        """`observation` is [members, 1, observation]."""
        self.replay[:, step % self.replay.shape[1], : self._columns[0]] = observation[:, 0]

    def record_outcome(self, step: int, outcome: Tensor) -> None:
        """`outcome` is [members, action + 2]: the rest of the row."""
        rest = self.replay[:, step % self.replay.shape[1], self._columns[0] :]
        rest.copy_(outcome, non_blocking=True)

    def learn(self, rows: Tensor, growth: float) -> None:
        """One update on `rows` [members, batch], with this share of the full radius."""
        self._kernel.at(growth)(rows, self.replay.new_full((), growth))

    def state(self) -> dict[str, Tensor]:
        return (
            prefixed("actor", self._actor_adam.state())
            | prefixed("critic", self._critic_adam.state())
            | prefixed("target_actor", self._target_actor.tensors())
            | prefixed("target_critic", self._target_critic.tensors())
            | {"replay": self.replay, "loss": self.loss}
        )

    def _update(self, form: Form, rows: Tensor, growth: Tensor) -> tuple[Tensor]:
        settings = self._settings
        x, action, reward, ongoing = take_rows(self.replay, rows).split(self._columns, -1)
        following = take_rows(self.replay[..., : x.shape[2]], (rows + 1) % self.replay.shape[1])
        future = q_value(self._target_critic, following, self._target_actor(following))
        actor, critic = self.actor.map(trainable), self.critic.map(trainable)
        with torch.enable_grad():
            error = q_value(critic, x, action) - (reward + settings.gamma * ongoing * future)
            critic_loss = error.square().mean((1, 2)) / 2
            gradients = torch.autograd.grad(critic_loss.sum(), critic.parameters())
        self._critic_adam.step(gradients, torch.full_like(self.loss, settings.critic_lr))
        with torch.enable_grad():
            chosen = actor(x)
            loss = -q_value(self.critic, x, chosen).mean((1, 2))
            if form != "plain":
                box, ibp_weight = Box(x, self._radius * growth), growth if form == "mixed" else None
                std = torch.full_like(chosen[:, :1], settings.smoothing_std)
                penalty = self.regularizer(actor, box, chosen, std, ibp_weight)
                loss = loss + settings.kappa * penalty.mean(1)
            gradients = torch.autograd.grad(loss.sum(), actor.parameters())
        self._actor_adam.step(gradients, torch.full_like(self.loss, settings.actor_lr))
        follow(self._target_actor.parameters(), self.actor.parameters(), settings.tau)
        follow(self._target_critic.parameters(), self.critic.parameters(), settings.tau)
        self.loss += (loss + critic_loss).detach()
        return (loss.detach(),)
