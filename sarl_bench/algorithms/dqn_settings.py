"""DQN's settings. The defaults are the released code's for Pong."""

from typing import Annotated, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from sarl_bench.algorithms.trainer import Settings, Widths
from sarl_bench.perturb.search import Start
from sarl_bench.regularizers.settings import ramp

Channels = Annotated[Widths, Field(min_length=3, max_length=3)]
Share = Annotated[float, Field(ge=0, le=1)]


class DqnSettings(Settings, frozen=True):
    pgd_start: ClassVar[Start] = "anywhere"

    channels: Channels = Field(default=(32, 64, 64), description="Of the convolutions, on pixels.")
    hidden: Widths = Field(default=(512,), description="Widths of the ReLU layers after them.")
    dueling: bool = Field(default=True, description="Whether V and A each have the last of these.")
    init: Literal["pytorch", "kaiming"] = Field(default="pytorch", description="Kaiming: no bias.")
    normalize: bool = Field(default=False, description="By the scales of random play.")
    simulators: int = Field(default=8, ge=1, le=256, description="Play side by side for a seed.")
    updates_per_step: float = Field(default=1.0, gt=0, le=64, description="May be a fraction.")
    batch_size: int = Field(default=32, ge=1, le=4096, description="Rows in an update.")
    replay_size: int = Field(default=200_000, ge=2, le=10**7, description="Steps remembered.")
    priority_exponent: Share = Field(default=0.5, description="Alpha; 0 is uniform replay.")
    n_step: int = Field(default=1, ge=1, le=50, description="Rewards before the bootstrap.")
    gamma: Share = Field(default=0.99, description="Discount.")
    lr: float = Field(default=6.25e-5, ge=0, description="Adam's rate.")
    anneal_lr: bool = Field(default=False, description="Whether it falls linearly to 0.")
    adam_eps: float = Field(default=1.5e-4, gt=0, description="Added to Adam's denominator.")
    target_every: int = Field(default=2000, ge=1, description="Updates between target copies.")
    random_share: Share = Field(default=80 / 6000, description="Of steps, before any update.")
    exploration_share: Share = Field(default=0.25, description="Over which exploration falls.")
    exploration: tuple[Share, Share, Share] = Field(
        default=(1.0, 0.05, 0.0), description="Its rate before that fall, after it, and at the end."
    )
    evaluate_from: Share = Field(default=0.8, description="When checkpoints begin to be scored.")
    evaluate_every: int = Field(default=100_000, ge=1, description="Steps between clean scores.")
    evaluation_episodes: int = Field(default=10, ge=1, le=1000, description="In such a score.")

    def growth(self, position: Tensor) -> Tensor:
        """The share of the full radius: quartic over the ramp's first quarter, then linear."""
        done = ramp(position, self.ramp_start, self.ramp_end)
        return torch.where(done < 0.25, (4 * done) ** 4, 16 * done - 3) / 13

    def exploration_rate(self, position: float) -> float:
        knots = np.minimum([self.random_share, self.random_share + self.exploration_share, 1], 1)
        return float(np.interp(position, knots, self.exploration))
