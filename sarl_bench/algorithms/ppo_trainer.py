"""Training agents with PPO, on true observations or on perturbed ones."""

from collections.abc import Callable, Mapping, Sequence

from torch import Tensor

from sarl_bench.algorithms.ppo import Ppo
from sarl_bench.algorithms.ppo_settings import PpoSettings
from sarl_bench.compute import Compute
from sarl_bench.envs.base import Array, Environment
from sarl_bench.policies.agent import Agent
from sarl_bench.policies.agent_file import prefixed
from sarl_bench.policies.normalizer import Normalizer, RunningMoments
from sarl_bench.randomness import Streams
from sarl_bench.rollout import Moment

Interference = Callable[[Tensor, Streams], tuple[Tensor, Tensor]]
"""Normalised observations to the input that an agent learns from and the one it acts on."""


class AgentSeat:
    """The agent's own seat: it keeps the running normaliser, and its actions are the real ones."""

    reward_sign = 1.0

    def __init__(self, env: Environment, members: int) -> None:
        self.sizes = (env.observation_size, env.action_size)
        self.moments = RunningMoments(members, env.observation_size)
        self.interference: Interference = lambda x, _streams: (x, x)

    def features(self, observation: Array) -> Tensor:
        return self.moments.normalizer()(observation)

    def perceive(self, moment: Moment, streams: Streams) -> tuple[Tensor, Tensor]:
        self.moments.update(moment.observation)
        return self.interference(self.features(moment.observation), streams)

    def execute(self, action: Tensor, streams: Streams) -> Tensor:
        return action


class PpoTrainer:
    def __init__(
        self, env: Environment, settings: PpoSettings, seeds: Sequence[int], compute: Compute
    ) -> None:
        self._env, self._settings, self._seeds = env, settings, seeds
        self.iterations = settings.iterations
        self.steps_per_iteration = settings.steps_per_iteration
        self.seat = AgentSeat(env, len(seeds))
        self.ppo = Ppo(env, [settings] * len(seeds), seeds, self.seat, compute)

    @property
    def faults(self) -> Mapping[int, str]:
        return self.ppo.rollout.faults

    def prepare(self) -> None:
        self.ppo.learner.prepare()

    def advance(self, iteration: int) -> Array:
        return self.ppo.advance(iteration)

    def learns_in(self, iteration: int) -> bool:
        return True

    def state(self) -> dict[str, Tensor | Array]:
        return self.ppo.state() | prefixed("observations", self.seat.moments.state())

    def resume(self) -> None:
        self.ppo.resume()

    def agent(self, member: int, name: str) -> Agent:
        learner, moments = self.ppo.learner, self.seat.moments
        normalizer = Normalizer(moments.mean[member, 0].copy(), moments.std[member, 0])
        return Agent(
            name=name,
            algorithm="ppo",
            actor=learner.policy.select([member]),
            normalizer=normalizer,
            action_size=self._env.action_size,
            scale=normalizer.std,
            env=self._env.name,
            seed=self._seeds[member],
            action_std=learner.log_std[member, 0].exp(),
            reward_scale=self.ppo.reward_moments.std[member].item(),
            networks={"value": learner.value.select([member])},
        )
