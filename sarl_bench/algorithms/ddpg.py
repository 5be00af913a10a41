"""DDPG's outer loop: one step, one update, and the best checkpoint by clean return."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from sarl_bench.algorithms.best_checkpoint import BestCheckpoint
from sarl_bench.algorithms.ddpg_learner import DdpgLearner
from sarl_bench.algorithms.ddpg_settings import DdpgSettings
from sarl_bench.algorithms.exploration import ornstein_uhlenbeck
from sarl_bench.compute import Compute
from sarl_bench.envs.base import Array, Environment
from sarl_bench.fetching import fetching
from sarl_bench.policies.agent import Agent
from sarl_bench.policies.agent_file import prefixed
from sarl_bench.policies.normalizer import Normalizer
from sarl_bench.randomness import Streams, episode_seeds
from sarl_bench.regularizers.settings import ramp
from sarl_bench.rollout import EndlessRollout, Moment

_LONGEST_ITERATION = 1000


class DdpgTrainer:
    """Each seed has one simulator, as in the paper. Networks see raw observations."""

    def __init__(
        self,
        env: Environment,
        settings: DdpgSettings,
        scale: Array,
        seeds: Sequence[int],
        compute: Compute,
    ) -> None:
        self._env, self._settings, self._scale, self._seeds = env, settings, scale, seeds
        self._compute = compute
        self.steps_per_iteration = max(1, min(_LONGEST_ITERATION, settings.steps // 20))
        self.iterations = settings.steps // self.steps_per_iteration
        self._random_steps = max(2, math.ceil(settings.random_share * settings.steps))
        self.learner = DdpgLearner(
            settings,
            Streams(seeds, "weights"),
            torch.tensor(scale).float(),
            env.action_size,
            compute,
        )
        self.interference: Callable[[Tensor, Streams], Tensor] = lambda x, _streams: x
        """From true observations to those that the agent acts on and remembers."""
        starts = np.stack([episode_seeds(1, seed, "training") for seed in seeds])
        self._rollout = EndlessRollout(env, starts)
        self._drift = np.zeros((len(seeds), 1, env.action_size))
        networks = {"actor": self.learner.actor, "q": self.learner.critic}
        self._best = BestCheckpoint(
            env, seeds, networks, settings.evaluation_episodes, compute.threads
        )

    @property
    def faults(self) -> Mapping[int, str]:
        return self._rollout.faults

    def prepare(self) -> None:
        self.learner.prepare()

    def learns_in(self, iteration: int) -> bool:
        return iteration * self.steps_per_iteration >= self._random_steps

    @torch.no_grad()
    def advance(self, iteration: int) -> Array:
        settings, learner, count = self._settings, self.learner, self.steps_per_iteration
        streams, now = Streams(self._seeds, "iteration", iteration), iteration * count
        steps, capacity = torch.arange(now, now + count), learner.replay.shape[1]
        growth = ramp(
            (steps + 1) / (self.iterations * count), settings.ramp_start, settings.ramp_end
        )
        # The newest row has no successor yet, so ages start at 1.
        share = streams.shares(count, settings.batch_size).transpose(0, 1).double()
        ages = 1 + (share * steps.clamp(max=capacity - 1)[:, None, None]).long()
        rows = ((steps[:, None, None] - ages) % capacity).contiguous().to(self._compute.device)
        # From its own stream, so that a seed's run is the same for every solver until the ramp.
        learner.regularizer.redraw_noise(Streams(self._seeds, "solver", iteration))
        noises = iter(streams.normal(count, 1, self._env.action_size).transpose(0, 1).numpy())
        updates = zip(rows, growth.tolist(), strict=True)

        def control(moment: Moment) -> Array:
            seen = torch.from_numpy(moment.observation).float()
            seen, update = seen.to(self._compute.device, non_blocking=True), next(updates)
            if now < self._random_steps:
                learner.record_observation(now, seen)
                return self._random_action(streams)
            seen = self.interference(seen, streams)
            learner.record_observation(now, seen)
            greedy = fetching(learner.act(seen))
            # No update reads this step's outcome yet, so a GPU learns while the simulator steps.
            learner.learn(*update)
            drift = ornstein_uhlenbeck(self._drift, moment, next(noises))
            action = greedy() + drift
            return action.clip(self._env.action_low, self._env.action_high).astype(np.float32)

        for step in self._rollout.run(control, count):
            outcome = np.concatenate([step.action[:, 0], step.reward, ~step.done], 1, dtype="f4")
            learner.record_outcome(now, torch.from_numpy(outcome))
            now += 1
        self._rollout.mark(np.flatnonzero(~learner.loss.isfinite().cpu().numpy()), "loss or bound")
        due = now % settings.evaluate_every < count or iteration == self.iterations - 1
        # A regularised agent counts only once it has trained at the full radius.
        if due and (not settings.regularizer or growth[-1] == 1):
            actor = learner.actor.to("cpu")
            self._best.consider(
                lambda moment: actor(torch.from_numpy(moment.observation).float()).numpy(),
                iteration,
                self.faults,
            )
        return self._rollout.take_mean_returns()

    def _random_action(self, streams: Streams) -> Array:
        low, high = (
            np.nan_to_num(end, posinf=1, neginf=-1)
            for end in (self._env.action_low, self._env.action_high)
        )
        share = streams.shares(1, self._env.action_size).numpy()
        return (low + share * (high - low)).astype(np.float32)

    def state(self) -> dict[str, Tensor | Array]:
        return (
            prefixed("learner", self.learner.state())
            | prefixed("rollout", self._rollout.state())
            | prefixed("best", self._best.state())
            | {"drift": self._drift}
        )

    def resume(self) -> None:
        self._rollout.replay()

    def agent(self, member: int, name: str) -> Agent:
        networks = self._best.of(member)
        return Agent(
            name=name,
            algorithm="ddpg",
            actor=networks.pop("actor"),
            normalizer=Normalizer.identity(self._env.observation_size),
            action_size=self._env.action_size,
            scale=self._scale,
            env=self._env.name,
            seed=self._seeds[member],
            networks=networks,
        )
