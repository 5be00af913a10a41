"""PPO's settings. The defaults are the paper's for Hopper."""

from typing import Self

from pydantic import Field, model_validator

from sarl_bench.algorithms.trainer import Settings, Widths


class PpoSettings(Settings, frozen=True):
    steps_per_iteration: int = Field(default=2048, ge=2, le=2**16, description="One rollout.")
    simulators: int = Field(default=16, ge=1, le=256, description="Share a seed's rollout.")
    epochs: int = Field(default=10, ge=1, le=100, description="Passes over a rollout.")
    minibatches: int = Field(default=32, ge=1, description="Updates in a pass.")
    hidden: Widths = Field(default=(64, 64), description="Widths of the tanh layers.")
    gamma: float = Field(default=0.99, ge=0, le=1, description="Discount.")
    gae_lambda: float = Field(default=0.95, ge=0, le=1, description="Advantage smoothing.")
    clip_ratio: float = Field(default=0.2, gt=0, description="Bounds the likelihood ratio.")
    policy_lr: float = Field(default=3e-4, ge=0, description="Adam's rate for the policy.")
    value_lr: float = Field(default=2.5e-4, ge=0, description="Adam's rate for the value network.")
    anneal_lr: bool = Field(default=True, description="Whether both rates fall linearly to 0.")
    entropy_coef: float = Field(default=0.0, description="Weight of the entropy bonus.")
    value_clipping: bool = Field(default=False, description="Whether value changes stop at 0.2.")
    initial_std: float = Field(default=1.0, gt=0, description="The policy's first spread.")
    mixed_precision: bool = Field(default=False, description="Use bfloat16 or TF32 if faster.")

    @property
    def iterations(self) -> int:
        return max(1, self.steps // self.steps_per_iteration)

    @model_validator(mode="after")
    def _check_shares(self) -> Self:
        rows = self.steps_per_iteration
        if rows % self.simulators or rows % self.minibatches or rows < 2 * self.minibatches:
            raise ValueError(
                f"steps_per_iteration ({rows}) must be a multiple of simulators "
                f"({self.simulators}) and of minibatches ({self.minibatches}), with two rows or "
                "more in a minibatch"
            )
        return self
