"""A population of PPO policies and the update that improves them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from sarl_bench.algorithms import ppo_losses
from sarl_bench.algorithms.adam import Adam, trainable
from sarl_bench.algorithms.ppo_settings import PpoSettings
from sarl_bench.algorithms.ramped_kernel import RampedKernel
from sarl_bench.compute import Compute
from sarl_bench.envs.base import Array
from sarl_bench.mixed_precision import exact_products
from sarl_bench.perturb.box import Box
from sarl_bench.policies.agent_file import prefixed
from sarl_bench.policies.network import Network, take_rows
from sarl_bench.randomness import Streams
from sarl_bench.regularizers.regularizer import Regularizer
from sarl_bench.regularizers.settings import Form, ramp

ADAM_EPS = 1e-5


class Experience(NamedTuple):
    """A rollout, each field [steps, members, slots, ...]; `observation` has one more step."""

    observation: Tensor
    action: Tensor
    log_likelihood: Tensor
    reward: Array
    done: Array


class PpoLearner:
    """Members may differ in rates, clip ratio, entropy weight and kappa; the first sets the rest.

    `policy`, `log_std` and `value` live on the CPU, next to the simulators, and follow the
    updated parameters wherever those are.
    """

    def __init__(
        self,
        settings: Sequence[PpoSettings],
        streams: Streams,
        sizes: tuple[int, int],
        compute: Compute,
    ) -> None:
        """`sizes` are those of an observation and of an action."""
        self.settings = shared = settings[0]
        self._device = device = compute.device
        members, (inputs, outputs) = len(settings), sizes
        self.policy = Network.orthogonal(
            [inputs, *shared.hidden, outputs], 0.01, streams.generators
        )
        self.value = Network.orthogonal([inputs, *shared.hidden, 1], 1.0, streams.generators)
        self.log_std = torch.full((members, 1, outputs), math.log(shared.initial_std))
        self._policy, self._value = self.policy.to(device), self.value.to(device)
        self._log_std = self.log_std.to(device)
        self._policy_adam = Adam([*self._policy.parameters(), self._log_std], ADAM_EPS)
        self._value_adam = Adam(self._value.parameters(), ADAM_EPS)
        varying = ("policy_lr", "value_lr", "anneal_lr", "clip_ratio", "entropy_coef", "kappa")
        self._each = {
            name: torch.tensor([float(getattr(s, name)) for s in settings], device=device)
            for name in varying
        }
        rows, batch = shared.steps_per_iteration, shared.steps_per_iteration // shared.minibatches
        self._columns = [inputs, outputs, 1, 1, 1, 1]
        self._table = torch.zeros(members, rows, sum(self._columns), device=device)
        self._regularizer = Regularizer(
            shared, torch.empty(members, inputs, batch, device=device).mT
        )
        self._loss = torch.zeros(members, device=device)
        compute = compute.for_updates(shared.iterations * shared.epochs * shared.minibatches)
        # The ramp usually starts at once, so a kernel for the time before it would not pay.
        _, during, after = shared.forms
        self._kernel = RampedKernel(
            self._update, (during, during, after), compute, shared.mixed_precision
        )

    def prepare(self) -> None:
        batch = self.settings.steps_per_iteration // self.settings.minibatches
        rows = torch.zeros(len(self._table), batch, dtype=torch.long, device=self._device)
        self._kernel.prepare(rows, torch.zeros(2, device=self._device))

    def sample(self, x: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Actions [members, slots, action] and the means that they were drawn around."""
        mean = self.policy(x)
        return torch.addcmul(mean, noise, self.log_std.exp()), mean

    def learn(self, experience: Experience, iteration: int, streams: Streams) -> Tensor:
        """Run every epoch on one rollout; returns [members], true where all stayed finite."""
        settings = self.settings
        self._table.copy_(self._tabulate(experience))
        self._regularizer.redraw_noise(streams)
        order = streams.shuffles(
            settings.steps_per_iteration, settings.epochs, settings.minibatches
        )
        position = (iteration + torch.arange(len(order)) / len(order)) / settings.iterations
        growth = ramp(position, settings.ramp_start, settings.ramp_end)
        schedule = torch.stack(
            [torch.full_like(growth, iteration / settings.iterations), growth], 1
        )
        kernel = self._kernel.at(float(growth[0]))
        self._loss.zero_()
        for rows, now in zip(order.to(self._device), schedule.to(self._device), strict=True):
            kernel(rows, now)
        finite = self._loss.isfinite()
        for parameter in self._updated():
            finite &= parameter.isfinite().flatten(1).all(1)
        self.publish()
        return finite.cpu()

    def publish(self) -> None:
        """Copy the updated parameters to the CPU."""
        public = [*self.policy.parameters(), self.log_std, *self.value.parameters()]
        for copy, parameter in zip(public, self._updated(), strict=True):
            copy.copy_(parameter)

    def silence(self, members: Sequence[int]) -> None:
        """Zero diverged members, so that their NaNs reach nothing else."""
        for tensor in self.state().values():
            if tensor.ndim:
                tensor[list(members)] = 0
        self.publish()

    def state(self) -> dict[str, Tensor]:
        policy, value = self._policy_adam.state(), self._value_adam.state()
        return prefixed("policy", policy) | prefixed("value", value)

    def _updated(self) -> list[Tensor]:
        return [*self._policy.parameters(), self._log_std, *self._value.parameters()]

    def _tabulate(self, experience: Experience) -> Tensor:
        """[members, rows, columns]: everything that an update needs to know about each step."""
        observation, action, log_likelihood, reward, done = experience
        by_member = observation.transpose(0, 1)
        value = self._value(by_member.flatten(1, 2).to(self._device)).cpu()
        value = value.reshape(by_member.shape[:3]).transpose(0, 1)
        advantage = ppo_losses.advantages(
            reward, value.numpy(), done, self.settings.gamma, self.settings.gae_lambda
        )
        scalars = [log_likelihood, value[:-1], torch.tensor(advantage), torch.tensor(~done)]
        columns = [observation[:-1], action, *(scalar.float().unsqueeze(-1) for scalar in scalars)]
        return torch.cat(columns, -1).transpose(0, 1).flatten(1, 2)

    def _update(self, form: Form, rows: Tensor, now: Tensor) -> tuple[Tensor]:
        """One minibatch step of both networks, which do not depend on each other."""
        settings, each = self.settings, self._each
        elapsed, growth = now
        x, action, *scalars = take_rows(self._table, rows).split(self._columns, -1)
        old_log_likelihood, old_value, advantage, ongoing = (s.squeeze(-1) for s in scalars)
        policy, value = self._policy.map(trainable), self._value.map(trainable)
        log_std = trainable(self._log_std)
        with torch.enable_grad():
            # Both are compared with what the rollout computed, within narrow clips.
            with exact_products():
                mean, estimate = policy(x), value(x).squeeze(-1)
            log_ratio = ppo_losses.log_likelihood(action, mean, log_std) - old_log_likelihood
            clip_ratio = each["clip_ratio"].unsqueeze(1)
            loss = ppo_losses.surrogate_loss(log_ratio, advantage, clip_ratio).mean(1)
            loss = loss - each["entropy_coef"] * log_std.sum((1, 2))
            if form != "plain":
                box, ibp_weight = (
                    Box(x, settings.epsilon * growth),
                    growth if form == "mixed" else None,
                )
                penalty = self._regularizer(policy, box, mean, log_std.exp(), ibp_weight)
                loss = loss + each["kappa"] * penalty.mean(1)
            error = ppo_losses.value_loss(
                estimate, old_value, old_value + advantage, settings.value_clipping
            )
            # The released code leaves an episode's last step out of the value loss.
            loss = loss + (error * ongoing).sum(1) / ongoing.sum(1).clamp(min=1)
            policy_parameters = [*policy.parameters(), log_std]
            gradients = torch.autograd.grad(loss.sum(), policy_parameters + value.parameters())
        decay = 1 - each["anneal_lr"] * elapsed
        self._policy_adam.step(gradients[: len(policy_parameters)], each["policy_lr"] * decay)
        self._value_adam.step(gradients[len(policy_parameters) :], each["value_lr"] * decay)
        self._loss += loss.detach()
        return (loss.detach(),)
