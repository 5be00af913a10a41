"""DDPG, SA-DDPG and the adversarial-training baselines, with the released code's settings."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor

from sarl_bench.agents.adversarial_training import AttackedSometimes, sometimes_attacked
from sarl_bench.algorithms.ddpg import DdpgTrainer
from sarl_bench.algorithms.ddpg_learner import q_value
from sarl_bench.algorithms.ddpg_settings import DdpgSettings
from sarl_bench.algorithms.trainer import borrowing
from sarl_bench.attacks.critic import DESCENT
from sarl_bench.compute import Compute
from sarl_bench.envs.base import Environment
from sarl_bench.envs.ddpg_scales import ddpg_scales
from sarl_bench.perturb.box import Box
from sarl_bench.perturb.search import Objective

_KAPPA = {
    "sgld": {"hopper": 1000, "walker2d": 1000, "ant": 300, "inverted-pendulum": 1, "reacher": 3},
    "convex": {"hopper": 1000, "walker2d": 300, "ant": 100, "inverted-pendulum": 1, "reacher": 1},
}


class DdpgRecipe(DdpgSettings, AttackedSometimes, frozen=True):
    # The networks are large enough to fill a core, and each seed has its own replay.
    population: ClassVar[int] = 1

    def trainer(self, env: Environment, seeds: Sequence[int], compute: Compute) -> DdpgTrainer:
        scale = ddpg_scales(env).observation
        trainer = DdpgTrainer(env, self, scale, seeds, compute)
        if self.attacked_fraction:
            actor, critic = trainer.learner.actor, trainer.learner.critic

            def low_q(truth: Tensor) -> Objective:
                return lambda x: -q_value(critic, truth, actor(x)).squeeze(-1)

            radius = torch.tensor(self.epsilon * scale, dtype=torch.float32, device=compute.device)
            compute = compute.for_updates(self.steps)
            trainer.interference = sometimes_attacked(
                low_q, lambda truth: Box(truth, radius), DESCENT, self.attacked_fraction, compute
            )
        return trainer

    def cost(self, env: Environment) -> float:
        sizes = [env.observation_size, *self.hidden, env.action_size]
        multiplications = self.batch_size * sum(a * b for a, b in pairwise(sizes))
        # The loop's own microseconds, and an update's ten passes through such a network.
        plain = 300 + multiplications / 3300
        return plain * (1 + 0.4 * bool(self.regularizer) + 0.3 * bool(self.attacked_fraction))


def _family(env: Environment) -> str:
    return env.family if env.family in _KAPPA["sgld"] else "walker2d"


def ddpg(env: Environment) -> DdpgRecipe:
    family = _family(env)
    return DdpgRecipe(
        steps=2_000_000,
        epsilon=ddpg_scales(env).epsilon,
        critic_lr=ddpg_scales(env).critic_lr,
        solver_steps=5,
        ramp_start=0.5,
        note=borrowing(env, family),
    )


def ddpg_adv50(env: Environment) -> DdpgRecipe:
    return ddpg(env).changed(attacked_fraction=0.5)


def ddpg_adv100(env: Environment) -> DdpgRecipe:
    return ddpg(env).changed(attacked_fraction=1.0)


def sa_ddpg_sgld(env: Environment) -> DdpgRecipe:
    kappa = _KAPPA["sgld"][_family(env)]
    return ddpg(env).changed(regularizer="mean-square", solver="sgld", kappa=kappa)


def sa_ddpg_convex(env: Environment) -> DdpgRecipe:
    kappa = _KAPPA["convex"][_family(env)]
    return ddpg(env).changed(regularizer="mean-square", solver="convex", kappa=kappa)
