"""DDPG's settings. The defaults are the released code's."""

from typing import ClassVar

from pydantic import Field

from sarl_bench.algorithms.trainer import Settings, Widths


class DdpgSettings(Settings, frozen=True):
    # The released code multiplies its noise by 1e-5 outside the square root, unlike PPO's.
    temperature: ClassVar[float] = 1e-10

    hidden: Widths = Field(default=(400, 300), description="Widths of the ReLU layers.")
    batch_size: int = Field(default=64, ge=1, le=4096, description="Rows in an update.")
    replay_size: int = Field(default=10**6, ge=2, le=10**7, description="Steps remembered.")
    random_share: float = Field(default=0.005, ge=0, le=1, description="Of steps, taken at random.")
    gamma: float = Field(default=0.99, ge=0, le=1, description="Discount.")
    tau: float = Field(default=1e-3, gt=0, le=1, description="How fast the targets follow.")
    actor_lr: float = Field(default=1e-4, ge=0, description="Adam's rate for the actor.")
    critic_lr: float = Field(default=1e-3, ge=0, description="Adam's rate for the critic.")
    evaluate_every: int = Field(default=10_000, ge=1, description="Steps between clean scores.")
    evaluation_episodes: int = Field(default=20, ge=1, le=1000, description="In such a score.")
    mixed_precision: bool = Field(default=True, description="Use bfloat16 or TF32 if faster.")
    smoothing_std: float = Field(default=1.0, gt=0, description="Sigma of the l2 regulariser.")
