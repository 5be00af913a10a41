"""PPO's outer loop: collect a rollout, learn from it. The learner may be agent or adversary."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from sarl_bench.algorithms import ppo_losses
from sarl_bench.algorithms.ppo_learner import Experience, PpoLearner
from sarl_bench.algorithms.ppo_settings import PpoSettings
from sarl_bench.compute import Compute
from sarl_bench.envs.base import Array, Environment
from sarl_bench.policies.agent_file import prefixed
from sarl_bench.policies.normalizer import CLIP, RunningMoments
from sarl_bench.randomness import Streams, episode_seeds
from sarl_bench.rollout import EndlessRollout, Moment


class Seat(Protocol):
    """How a learner meets the simulators. Shapes are [members, slots, ...]."""

    sizes: tuple[int, int]
    """Of the learner's observation and action."""
    reward_sign: float

    def features(self, observation: Array) -> Tensor:
        """The learner's input for raw observations, with no side effect."""
        ...

    def perceive(self, moment: Moment, streams: Streams) -> tuple[Tensor, Tensor]:
        """Begin a step: the input to learn from, and the input to act on."""
        ...

    def execute(self, action: Tensor, streams: Streams) -> Tensor:
        """End it: the learner's action as an action in the simulator."""
        ...


class Ppo:
    """A population of learners, each with its own simulators, reward scale and random streams."""

    def __init__(
        self,
        env: Environment,
        settings: Sequence[PpoSettings],
        seeds: Sequence[int],
        seat: Seat,
        compute: Compute,
    ) -> None:
        self._seeds, self._seat, self._settings = seeds, seat, settings[0]
        self.learner = PpoLearner(settings, Streams(seeds, "weights"), seat.sizes, compute)
        starts = [episode_seeds(self._settings.simulators, seed, "training") for seed in seeds]
        self.rollout = EndlessRollout(env, np.stack(starts), compute.threads)
        self.reward_moments = RunningMoments(len(seeds), 1)
        self._running_return = np.zeros(self.rollout.shape)

    def advance(self, iteration: int) -> Array:
        """One iteration; returns each member's mean episode return in it."""
        streams = Streams(self._seeds, "iteration", iteration)
        with torch.no_grad():
            finite = self.learner.learn(self._collect(streams), iteration, streams)
        self.rollout.mark(np.flatnonzero(~finite.numpy()), "loss or bound")
        if self.rollout.faults:
            self.learner.silence(list(self.rollout.faults))
        return self.rollout.take_mean_returns()

    def state(self) -> dict[str, Tensor | Array]:
        return (
            prefixed("learner", self.learner.state())
            | prefixed("rollout", self.rollout.state())
            | prefixed("rewards", self.reward_moments.state())
            | {"running_return": self._running_return}
        )

    def resume(self) -> None:
        self.learner.publish()
        self.rollout.replay()

    def _collect(self, streams: Streams) -> Experience:
        slots = self._settings.simulators
        steps = self._settings.steps_per_iteration // slots
        noises = iter(streams.normal(steps, slots, self._seat.sizes[1]).unbind(1))
        decisions: list[tuple[Tensor, Tensor, Tensor]] = []

        def control(moment: Moment) -> Array:
            recorded, shown = self._seat.perceive(moment, streams)
            action, mean = self.learner.sample(shown, next(noises))
            decisions.append((recorded, action, mean))
            return self._seat.execute(action, streams).numpy()

        outcomes = [(step.reward, step.done) for step in self.rollout.run(control, steps)]
        reward, done = map(np.stack, zip(*outcomes, strict=True))
        inputs, actions, means = map(list, zip(*decisions, strict=True))
        action = torch.stack(actions)
        return Experience(
            torch.stack([*inputs, self._seat.features(self.rollout.observation)]),
            action,
            ppo_losses.log_likelihood(action, torch.stack(means), self.learner.log_std),
            self._seat.reward_sign * self._scaled(reward, done),
            done,
        )

    def _scaled(self, reward: Array, done: Array) -> Array:
        """Rewards over the spread of the running discounted return."""
        sums = ppo_losses.running_returns(reward, done, self._running_return, self._settings.gamma)
        self.reward_moments.update(sums.swapaxes(0, 1).reshape(len(self._seeds), -1, 1))
        scaled: Array = (reward / self.reward_moments.std[:, 0]).clip(-CLIP, CLIP)
        return scaled
