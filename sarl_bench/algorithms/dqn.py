"""DQN's outer loop: explore, remember, update, and keep the best checkpoint by clean return."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from sarl_bench.algorithms.best_checkpoint import BestCheckpoint
from sarl_bench.algorithms.dqn_learner import DqnLearner
from sarl_bench.algorithms.dqn_settings import DqnSettings
from sarl_bench.algorithms.random_play import random_play_scales
from sarl_bench.compute import Compute
from sarl_bench.envs.base import Array, Environment
from sarl_bench.envs.scales import fixed_scale
from sarl_bench.policies.agent import Agent
from sarl_bench.policies.agent_file import prefixed
from sarl_bench.policies.network import Network
from sarl_bench.policies.normalizer import Normalizer
from sarl_bench.randomness import Streams, episode_seeds
from sarl_bench.rollout import EndlessRollout, Moment, Step

_LONGEST_ITERATION = 2000


class DqnTrainer:
    def __init__(
        self,
        env: Environment,
        settings: DqnSettings,
        seeds: Sequence[int],
        compute: Compute,
        learner: type[DqnLearner] = DqnLearner,
    ) -> None:
        self._env, self._settings, self._seeds, self._device = env, settings, seeds, compute.device
        slots = settings.simulators
        self.steps_per_iteration = slots * max(
            1, min(_LONGEST_ITERATION, settings.steps // 20) // slots
        )
        self.iterations = max(1, settings.steps // self.steps_per_iteration)
        self._total = self.iterations * self.steps_per_iteration
        self._first_update = max(settings.random_share * self._total, slots * (settings.n_step + 1))
        unscaled = Normalizer.identity(env.observation_size), 1.0
        self._normalizer, self._reward_scale = (
            random_play_scales(env) if settings.normalize else unscaled
        )
        streams = Streams(seeds, "weights")
        self.learner = learner(env, settings, self._normalizer, streams, compute)
        self.growth = torch.zeros((), device=compute.device)
        """The share of the full radius at the current step, for `interference`."""
        self.interference: Callable[[Tensor, Streams], Tensor] | None = None
        """From true inputs to those that the agent acts on. It remembers the true ones."""
        starts = [episode_seeds(slots, seed, "training") for seed in seeds]
        self._rollout = EndlessRollout(env, np.stack(starts), compute.threads)
        self._best = BestCheckpoint(
            env, seeds, {"q": self.learner.network}, settings.evaluation_episodes, compute.threads
        )

    @property
    def faults(self) -> Mapping[int, str]:
        return self._rollout.faults

    def inherit(self, agents: Sequence[Agent]) -> None:
        self.learner.inherit([a.actor for a in agents if isinstance(a.actor, Network)])

    def prepare(self) -> None:
        self.learner.prepare()

    def learns_in(self, iteration: int) -> bool:
        return iteration * self.steps_per_iteration >= self._first_update

    def _updates_by(self, step: int) -> int:
        return math.floor(max(0, step - self._first_update) * self._settings.updates_per_step)

    @torch.no_grad()
    def advance(self, iteration: int) -> Array:
        settings, learner, slots = self._settings, self.learner, self._settings.simulators
        streams, count = Streams(self._seeds, "iteration", iteration), self.steps_per_iteration
        first = iteration * count
        times = range(first, first + count, slots)
        growths = settings.growth((torch.tensor(times) + slots) / self._total).tolist()
        chances = streams.shares(len(times), slots, 1 + self._env.action_size).numpy()
        # One row from each equal part of the total priority, as in prioritised replay's paper.
        updates = self._updates_by(first + count) - self._updates_by(first)
        within = streams.shares(updates, settings.batch_size).transpose(0, 1).double()
        shares = (torch.arange(settings.batch_size) + within) / settings.batch_size
        minibatches = iter(shares.contiguous().to(self._device))
        learner.regularizer.redraw_noise(streams)
        for index, (time, growth) in enumerate(zip(times, growths, strict=True)):
            rate = settings.exploration_rate(time / self._total)
            self._play(time // slots, chances[:, index], rate, growth, streams)
            for update in range(self._updates_by(time), self._updates_by(time + slots)):
                learner.learn(next(minibatches), time / self._total, growth)
                if (update + 1) % settings.target_every == 0:
                    learner.refresh_target()
        self._rollout.mark(np.flatnonzero(~learner.loss.isfinite().cpu().numpy()), "loss or bound")
        now = first + count
        due = now % settings.evaluate_every < count and now >= settings.evaluate_from * self._total
        # A regularised agent counts only once it has trained at the full radius.
        if (due and (not settings.perturbs or growths[-1] == 1)) or now == self._total:
            self._best.consider(self._greedy, iteration, self.faults)
        return self._rollout.take_mean_returns()

    def _inputs(self, moment: Moment) -> Tensor:
        return self.learner.features(torch.from_numpy(moment.observation).float().to(self._device))

    def _values(self, x: Tensor) -> Array:
        return self.learner.as_q(self.learner.network)(x).cpu().numpy()

    def _greedy(self, moment: Moment) -> Array:
        return self._values(self._inputs(moment))

    def _play(
        self, step: int, chances: Array, rate: float, growth: float, streams: Streams
    ) -> None:
        """One step of every simulator. `chances` [members, slots, 1 + action] are uniform."""

        def control(moment: Moment) -> Array:
            explores, random_scores = chances[..., :1] < rate, chances[..., 1:]
            if explores.all():
                return random_scores
            x = self._inputs(moment)
            if self.interference and growth:
                self.growth.fill_(growth)
                x = self.interference(x, streams)
            return np.where(explores, random_scores, self._values(x))

        lives, in_time = self._lives(), self._rollout.lengths + 1 < self._rollout.deadlines
        (played,) = self._rollout.run(control, 1)
        observation = torch.from_numpy(played.observation).to(self._device)
        self.learner.replay.add(
            step, observation, self._outcome(played, self._lives() < lives, in_time)
        )

    def _lives(self) -> Array:
        shape = self._rollout.shape
        if not self._env.image:
            return np.zeros(shape)
        return self._rollout.simulators.internals(np.arange(math.prod(shape)))["lives"].reshape(
            shape
        )

    def _outcome(self, played: Step, lost_life: Array, in_time: Array) -> Tensor:
        """On Atari an agent learns from the rewards' signs, and a lost life ends its episode."""
        reward = np.sign(played.reward) if self._env.image else played.reward / self._reward_scale
        outcome = np.dstack([played.action.argmax(2), reward, ~(played.done | lost_life), in_time])
        return torch.from_numpy(outcome).to(self._device, torch.float32)

    def state(self) -> dict[str, Tensor | Array]:
        return (
            prefixed("learner", self.learner.state())
            | prefixed("rollout", self._rollout.state())
            | prefixed("best", self._best.state())
        )

    def resume(self) -> None:
        self._rollout.replay()

    def agent(self, member: int, name: str) -> Agent:
        return Agent(
            name=name,
            algorithm="dqn",
            actor=self.learner.as_q(self._best.of(member)["q"]),
            normalizer=self._normalizer,
            action_size=self._env.action_size,
            discrete=True,
            reward_scale=self._reward_scale,
            scale=fixed_scale(self._env),
            env=self._env.name,
            seed=self._seeds[member],
        )
