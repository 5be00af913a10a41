"""PPO, SA-PPO and the adversarial-training baselines, with the released code's settings."""

from collections.abc import Sequence
from typing import Any

import torch

from sarl_bench.agents.adversarial_training import AttackedSometimes, sometimes_attacked
from sarl_bench.algorithms.ppo_settings import PpoSettings
from sarl_bench.algorithms.ppo_trainer import PpoTrainer
from sarl_bench.algorithms.trainer import borrowing
from sarl_bench.attacks.critic import DESCENT, low_value
from sarl_bench.compute import Compute
from sarl_bench.envs.base import Environment
from sarl_bench.perturb.box import Box

_SHORT: dict[str, Any] = {"steps": 2_000_000, "value_clipping": True}
_LONG = _SHORT | {"steps": 10_000_000, "policy_lr": 5e-5, "value_lr": 1e-5}
_SETTINGS: dict[str, dict[str, Any]] = {
    "hopper": _SHORT | {"policy_lr": 3e-4, "value_lr": 2.5e-4, "value_clipping": False},
    "walker2d": _SHORT | {"policy_lr": 4e-4, "value_lr": 3e-4},
    "halfcheetah": _SHORT | {"policy_lr": 3e-4, "value_lr": 1e-4, "initial_std": 0.5},
    "humanoid": _LONG,
    "ant": _LONG,
}
_KAPPA = {
    "sgld": {"hopper": 1.0, "walker2d": 0.1, "humanoid": 0.01},
    "convex": {"hopper": 0.1, "walker2d": 0.1, "humanoid": 0.003, "halfcheetah": 0.1, "ant": 0.003},
}


class PpoRecipe(PpoSettings, AttackedSometimes, frozen=True):
    def trainer(self, env: Environment, seeds: Sequence[int], compute: Compute) -> PpoTrainer:
        trainer = PpoTrainer(env, self, seeds, compute)
        if self.attacked_fraction:
            on_cpu = Compute(compiled=compute.compiled).for_updates(self.steps // self.simulators)
            harm, radius = low_value(trainer.ppo.learner.value), torch.tensor(self.epsilon)
            attack = sometimes_attacked(
                lambda _truth: harm,
                lambda truth: Box(truth, radius),
                DESCENT,
                self.attacked_fraction,
                on_cpu,
            )
            # The agent acts on attacked observations but learns from the true ones.
            trainer.seat.interference = lambda x, streams: (x, attack(x, streams))
        return trainer

    def cost(self, env: Environment) -> float:
        solver = 0 if not self.regularizer else 2.5 if self.search() else 1 + env.action_size / 2
        return 35 * (1 + env.observation_size / 150) * (1 + solver + bool(self.attacked_fraction))


def _family(env: Environment) -> str:
    return env.family if env.family in _SETTINGS else "hopper"


def ppo(env: Environment) -> PpoRecipe:
    family = _family(env)
    note = borrowing(env, family)
    return PpoRecipe(epsilon=env.epsilon or 0.0, note=note, **_SETTINGS[family])


def ppo_adv50(env: Environment) -> PpoRecipe:
    return ppo(env).changed(attacked_fraction=0.5)


def ppo_adv100(env: Environment) -> PpoRecipe:
    return ppo(env).changed(attacked_fraction=1.0)


def _sa_ppo(env: Environment, solver: str) -> PpoRecipe:
    family = _family(env)
    kappa = _KAPPA[solver].get(family, _KAPPA["convex"][family])
    recipe = ppo(env).changed(regularizer="twice-kl", solver=solver, kappa=kappa)
    if family not in _KAPPA[solver]:
        recipe = recipe.changed(note=f"No published SGLD run on {family}; using the convex kappa.")
    if family == "halfcheetah":
        recipe = recipe.changed(anneal_lr=False, entropy_coef=1e-4)
    return recipe


def sa_ppo_sgld(env: Environment) -> PpoRecipe:
    return _sa_ppo(env, "sgld")


def sa_ppo_convex(env: Environment) -> PpoRecipe:
    # CROWN's products grow with the observation, and on Humanoid they are most of the run.
    return _sa_ppo(env, "convex").changed(mixed_precision=env.observation_size > 100)
