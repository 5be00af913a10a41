"""ATLA with a feed-forward policy, at the rates recorded in its authors' checkpoints."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from sarl_bench.agents.ppo import PpoRecipe, ppo
from sarl_bench.algorithms.alternating import AlternatingTrainer
from sarl_bench.algorithms.ppo_trainer import PpoTrainer
from sarl_bench.algorithms.trainer import borrowing
from sarl_bench.compute import Compute
from sarl_bench.envs.base import Environment

# The agent's entropy weight; then the adversary's policy rate, value rate and entropy weight.
_SETTINGS = {
    "hopper": (1e-2, 1e-3, 1e-4, 0.0),
    "walker2d": (3e-4, 1e-4, 1e-4, 1e-5),
    "halfcheetah": (3e-4, 1e-3, 3e-4, 1e-4),
    "ant": (3e-4, 1e-5, 3e-6, 1e-5),
}
_NAMES = ("entropy_coef", "adversary_policy_lr", "adversary_value_lr", "adversary_entropy_coef")


class AtlaRecipe(PpoRecipe, frozen=True):
    adversary_policy_lr: float = Field(ge=0, description="As policy_lr, for the adversary.")
    adversary_value_lr: float = Field(ge=0, description="As value_lr, for the adversary.")
    adversary_entropy_coef: float = Field(description="As entropy_coef, for the adversary.")

    @property
    def perturbs(self) -> bool:
        return True

    @property
    def iterations(self) -> int:
        """`steps` counts the rollouts of both sides."""
        return max(1, super().iterations // 2)

    def trainer(self, env: Environment, seeds: Sequence[int], compute: Compute) -> PpoTrainer:
        adversary = self.changed(
            policy_lr=self.adversary_policy_lr,
            value_lr=self.adversary_value_lr,
            entropy_coef=self.adversary_entropy_coef,
            initial_std=1.0,
            regularizer=None,
        )
        return AlternatingTrainer(env, self, adversary, seeds, compute)


def atla_ppo(env: Environment) -> AtlaRecipe:
    nearest = {"humanoid": "ant"}.get(env.family or "", env.family)
    family = nearest if nearest in _SETTINGS else "hopper"
    settings: dict[str, Any] = ppo(env).model_dump() | {"steps": 10_000_000}
    settings |= zip(_NAMES, _SETTINGS[family], strict=True)
    if family == "halfcheetah":
        settings |= {"policy_lr": 1e-4, "value_lr": 1e-3}
    settings["note"] = borrowing(env, family)
    return AtlaRecipe(**settings)
