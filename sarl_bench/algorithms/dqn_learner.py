"""A population of Q-networks, their replay, and the update that improves them."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from sarl_bench.algorithms.adam import Adam, trainable
from sarl_bench.algorithms.dqn_settings import DqnSettings
from sarl_bench.algorithms.prioritized_replay import Minibatch, PrioritizedReplay
from sarl_bench.algorithms.ramped_kernel import RampedKernel
from sarl_bench.compute import Compute
from sarl_bench.envs.base import Environment
from sarl_bench.perturb.box import Box
from sarl_bench.policies.agent_file import prefixed
from sarl_bench.policies.dueling import fold, unfold
from sarl_bench.policies.layers import Convolution, Linear
from sarl_bench.policies.network import Network
from sarl_bench.policies.normalizer import Normalizer
from sarl_bench.policies.released_dqn import STRIDES
from sarl_bench.randomness import Streams
from sarl_bench.regularizers.regularizer import Regularizer
from sarl_bench.regularizers.settings import Form

_KERNEL_SIDES = (8, 4, 3)


def initial_network(env: Environment, settings: DqnSettings, streams: Streams) -> Network:
    """With a dueling head, `fold` makes it a Q-network."""

    def parameters(outputs: int, *inputs: int) -> tuple[Tensor, Tensor]:
        bound = torch.Size(inputs).numel() ** -0.5
        weight, bias = bound * streams.uniform(outputs, *inputs), bound * streams.uniform(outputs)
        return (weight, bias) if settings.init == "pytorch" else (6**0.5 * weight, 0 * bias)

    layers: list[Linear] = []
    size = env.observation_size
    if env.image:
        channels, side, _ = env.image
        for out, kernel, stride in zip(settings.channels, _KERNEL_SIDES, STRIDES, strict=True):
            layers.append(Convolution(*parameters(out, kernel, kernel, channels), stride))
            channels, side = out, (side - kernel) // stride + 1
        size = channels * side * side
    *widths, last = settings.hidden
    for inputs, outputs in pairwise([size, *widths, last * (1 + settings.dueling)]):
        layers.append(Linear(*parameters(outputs, inputs)))
    layers.append(Linear(*parameters(env.action_size + settings.dueling, last)))
    return Network(tuple(layers), "relu")


class DqnLearner:
    def __init__(
        self,
        env: Environment,
        settings: DqnSettings,
        normalizer: Normalizer,
        streams: Streams,
        compute: Compute,
    ) -> None:
        self._settings, device, members = settings, compute.device, len(streams.generators)
        self.network = initial_network(env, settings, streams).to(device)
        self._target = self.network.map(torch.clone)
        self._adam = Adam(self.network.parameters(), settings.adam_eps)
        self.replay = PrioritizedReplay(env, settings, members, device)
        self.loss = torch.zeros(members, device=device)
        self._mean, self._gain = (
            torch.tensor(vector, dtype=torch.float32, device=device)
            for vector in (normalizer.mean, 1 / normalizer.std)
        )
        self._limits = normalizer.pixel_limits(device) if env.image else None
        minibatch = torch.empty(members, settings.batch_size, env.observation_size, device=device)
        self.regularizer = Regularizer(settings, minibatch)
        compute = compute.for_updates(round(settings.steps * settings.updates_per_step))
        self._kernel = RampedKernel(self._update, settings.forms, compute)

    def as_q(self, network: Network) -> Network:
        return fold(network) if self._settings.dueling else network

    def features(self, observation: Tensor) -> Tensor:
        """The normaliser, on the device and inside the kernel."""
        return (observation - self._mean) * self._gain

    def box(self, x: Tensor, growth: Tensor) -> Box:
        return Box(x, self._settings.epsilon * growth * self._gain, self._limits)

    def inherit(self, networks: Sequence[Network]) -> None:
        """Start each member from a trained Q-network of the same architecture."""
        for member, network in enumerate(networks):
            given = unfold(network) if self._settings.dueling else network
            for ours, theirs in zip(self.network.parameters(), given.parameters(), strict=True):
                ours[member] = theirs[0]
        self._copy_to_target()

    def refresh_target(self) -> None:
        self._copy_to_target()

    def _copy_to_target(self) -> None:
        torch._foreach_copy_(self._target.parameters(), self.network.parameters())

    def prepare(self) -> None:
        shares = self.loss.new_zeros(len(self.loss), self._settings.batch_size).double()
        self._kernel.prepare(shares, self.loss.new_zeros(2))

    def learn(self, shares: Tensor, position: float, growth: float) -> None:
        """One update at this position in the run, on the rows that `shares` pick in the replay."""
        self._kernel.at(growth)(shares, self.loss.new_tensor([position, growth]))

    def state(self) -> dict[str, Tensor]:
        return (
            prefixed("network", self._adam.state())
            | prefixed("target", self._target.tensors())
            | prefixed("replay", self.replay.state())
            | {"loss": self.loss}
        )

    def _penalty(self, form: Form, q: Network, x: Tensor, scores: Tensor, growth: Tensor) -> Tensor:
        """[members, batch], in defense of the action with the highest of `scores`."""
        std, ibp_weight = torch.ones_like(scores[:, :1]), growth if form == "mixed" else None
        return self.regularizer(q, self.box(x, growth), scores, std, ibp_weight)

    def _losses(
        self, form: Form, q: Network, batch: Minibatch, growth: Tensor
    ) -> tuple[Tensor, Tensor]:
        """[members, batch] each: what is descended, and what sets a row's priority.

        The target is Algorithm 7's plain maximum, as in the released code.
        """
        future = self.as_q(self._target)(self.features(batch.following)).amax(2)
        x = self.features(batch.observation)
        values = q(x)
        taken = values.gather(2, batch.action.unsqueeze(2)).squeeze(2)
        goal = batch.reward + batch.discount * future
        error = batch.weight * smooth_l1_loss(taken, goal, reduction="none")
        if form == "plain":
            return error, error
        penalty = self._penalty(form, q, x, values, growth)
        return error + self._settings.kappa * batch.weight * penalty, error

    def _update(self, form: Form, shares: Tensor, now: Tensor) -> tuple[Tensor]:
        position, growth = now
        batch = self.replay.sample(shares, beta=0.4 + 0.6 * position)
        network = self.network.map(trainable)
        with torch.enable_grad():
            losses, urgency = self._losses(form, self.as_q(network), batch, growth)
            loss = losses.mean(1)
            gradients = torch.autograd.grad(loss.sum(), network.parameters())
        rate = self._settings.lr * (1 - self._settings.anneal_lr * position)
        self._adam.step(gradients, rate.expand(len(loss)))
        self.replay.reprioritize(batch.rows, urgency.detach())
        self.loss += loss.detach()
        return (loss.detach(),)
