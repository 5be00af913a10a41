"""Alternating training: the agent and a learned adversary take turns (Zhang et al., 2021)."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from sarl_bench.algorithms.ppo import Ppo
from sarl_bench.algorithms.ppo_learner import PpoLearner
from sarl_bench.algorithms.ppo_settings import PpoSettings
from sarl_bench.algorithms.ppo_trainer import AgentSeat, PpoTrainer
from sarl_bench.compute import Compute
from sarl_bench.envs.base import Array, Environment
from sarl_bench.policies.agent_file import prefixed
from sarl_bench.randomness import Streams, derive_seed
from sarl_bench.rollout import Moment


def _sampled(learner: PpoLearner, x: Tensor, streams: Streams) -> Tensor:
    return learner.sample(x, streams.normal(x.shape[1], learner.log_std.shape[2]))[0]


def _perturbed(x: Tensor, offset: Tensor, epsilon: float) -> Tensor:
    return torch.add(x, offset.clamp(-1, 1), alpha=epsilon)


class _OpponentSeat:
    """Each adversary faces its own agent, which samples its actions with its normaliser frozen."""

    reward_sign = -1.0

    def __init__(self, seat: AgentSeat, agents: PpoLearner, epsilon: float) -> None:
        self.sizes = seat.sizes[0], seat.sizes[0]
        self._seat, self._agents, self._epsilon = seat, agents, epsilon

    def features(self, observation: Array) -> Tensor:
        return self._seat.features(observation)

    def perceive(self, moment: Moment, streams: Streams) -> tuple[Tensor, Tensor]:
        self._truth = self.features(moment.observation)
        return self._truth, self._truth

    def execute(self, action: Tensor, streams: Streams) -> Tensor:
        return _sampled(self._agents, _perturbed(self._truth, action, self._epsilon), streams)


class AlternatingTrainer(PpoTrainer):
    """An iteration is one rollout and update for each side. The agent learns from what it saw."""

    def __init__(
        self,
        env: Environment,
        agent: PpoSettings,
        adversary: PpoSettings,
        seeds: Sequence[int],
        compute: Compute,
    ) -> None:
        super().__init__(env, agent, seeds, compute)
        self.steps_per_iteration *= 2
        seat = _OpponentSeat(self.seat, self.ppo.learner, agent.epsilon)
        their_seeds = [derive_seed(seed, "adversary") for seed in seeds]
        self.opponent = Ppo(env, [adversary] * len(seeds), their_seeds, seat, compute)

        def interfere(x: Tensor, streams: Streams) -> tuple[Tensor, Tensor]:
            seen = _perturbed(x, _sampled(self.opponent.learner, x, streams), agent.epsilon)
            return seen, seen

        self.seat.interference = interfere

    @property
    def faults(self) -> Mapping[int, str]:
        return {**self.opponent.rollout.faults, **super().faults}

    def prepare(self) -> None:
        super().prepare()
        self.opponent.learner.prepare()

    def advance(self, iteration: int) -> Array:
        returns = super().advance(iteration)
        self.opponent.advance(iteration)
        return returns

    def state(self) -> dict[str, Tensor | Array]:
        return super().state() | prefixed("opponent", self.opponent.state())

    def resume(self) -> None:
        super().resume()
        self.opponent.resume()
