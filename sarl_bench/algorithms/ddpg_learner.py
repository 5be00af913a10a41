"""A population of DDPG actors and critics, their replay, and the update that improves them."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from sarl_bench.algorithms.adam import Adam, follow, trainable
from sarl_bench.algorithms.ddpg_settings import DdpgSettings
from sarl_bench.compute import Compute
from sarl_bench.kernel import Kernel
from sarl_bench.perturb.box import Box
from sarl_bench.policies.agent_file import prefixed
from sarl_bench.policies.network import Linear, Mlp, take_rows
from sarl_bench.randomness import Streams
from sarl_bench.regularizers.neighborhood import Neighborhood, penalty

ADAM_EPS = 1e-8


def _initial_network(sizes: Sequence[int], streams: Streams, squash: bool) -> Mlp:
    """PyTorch's default for the hidden layers; a tiny orthogonal last one."""
    hidden = [
        Linear(streams.uniform(out, size) / size**0.5, streams.uniform(out) / size**0.5)
        for size, out in pairwise(sizes[:-1])
    ]
    last = Mlp.orthogonal(sizes[-2:], 1e-3, streams.generators).layers
    return Mlp((*hidden, *last), "relu", squash)


def q_value(critic: Mlp, observation: Tensor, action: Tensor) -> Tensor:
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
        self._noise = torch.zeros(
            settings.noise_draws, members, inputs, settings.batch_size, device=device
        )
        compute = compute.for_updates(settings.steps)
        self._kernels = {
            phase: Kernel(partial(self._update, phase), compute)
            for phase in {self._phase(growth) for growth in (0, 0.5, 1)}
        }

    def _phase(self, growth: float) -> str:
        if not self._settings.regularizer or growth == 0:
            return "plain"
        return "mixed" if self._settings.mixes_bounds and growth < 1 else "robust"

    def prepare(self) -> None:
        rows = self.replay.new_zeros(len(self.replay), self._settings.batch_size, dtype=torch.long)
        for kernel in self._kernels.values():
            kernel.prepare(rows, self.replay.new_zeros(()))

    def redraw_noise(self, streams: Streams) -> None:
        """Rows are sampled afresh, so one draw of solver noise can serve many updates."""
        draws, _, inputs, batch = self._noise.shape
        self._noise.copy_(streams.normal(draws, inputs, batch).transpose(0, 1))

    def learn(self, rows: Tensor, growth: float) -> None:
        """One update on `rows` [members, batch], with this share of the full radius."""
        self._kernels[self._phase(growth)](rows, self.replay.new_tensor(growth))

    def state(self) -> dict[str, Tensor]:
        return (
            prefixed("actor", self._actor_adam.state())
            | prefixed("critic", self._critic_adam.state())
            | prefixed("target_actor", self._target_actor.tensors())
            | prefixed("target_critic", self._target_critic.tensors())
            | {"replay": self.replay, "loss": self.loss}
        )

    def _update(self, phase: str, rows: Tensor, growth: Tensor) -> tuple[Tensor]:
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
            if settings.regularizer and phase != "plain":
                around = Neighborhood(
                    network=actor,
                    box=Box(x, self._radius * growth),
                    action=chosen,
                    std=torch.full_like(chosen[:, :1], settings.smoothing_std),
                    search=settings.search(),
                    noise=self._noise.mT,
                    ibp_weight=growth if phase == "mixed" else None,
                    detach_action=False,
                )
                loss = loss + settings.kappa * penalty(settings.regularizer, around)
            gradients = torch.autograd.grad(loss.sum(), actor.parameters())
        self._actor_adam.step(gradients, torch.full_like(self.loss, settings.actor_lr))
        follow(self._target_actor.parameters(), self.actor.parameters(), settings.tau)
        follow(self._target_critic.parameters(), self.critic.parameters(), settings.tau)
        self.loss += (loss + critic_loss).detach()
        return (loss.detach(),)
