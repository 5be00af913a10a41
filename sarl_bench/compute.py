"""Where and how tensors are computed. It changes rounding, so every task records it."""

import os
import shutil
from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, Field

Device = Literal["cpu", "cuda"]
DeviceChoice = Literal["auto", "cpu", "cuda"]
Progress = Callable[[float], None]
"""Takes the fraction of the work that is done."""


class Compute(BaseModel, frozen=True, extra="forbid"):
    device: Device = Field(default="cpu", description="Where networks are updated.")
    compiled: bool = Field(default=False, description="Whether long jobs compile their updates.")
    bfloat16: bool = Field(default=False, description="Whether kernels may round to it.")
    threads: int = Field(
        default=1, ge=1, exclude=True, description="Simulator threads; no result depends on them."
    )

    spare_gpu: bool = Field(
        default=False, exclude=True, description="Whether costly training may move to a GPU."
    )

    def for_cost(self, microseconds: float) -> Compute:
        """Where learning costs a core this much a step. Small networks gain nothing from a GPU."""
        worthwhile = self.spare_gpu and microseconds > 800
        return self.model_copy(update={"device": "cuda", "bfloat16": False}) if worthwhile else self

    def for_updates(self, count: int) -> Compute:
        """Compiling costs about as much as it saves on 5,000 updates, so short jobs skip it."""
        return self if count >= 5000 else self.model_copy(update={"compiled": False})


def compiler_available() -> bool:
    """Whether the C++ compiler that PyTorch would call is on the path."""
    return any(map(shutil.which, [os.environ["CXX"]] if "CXX" in os.environ else ["g++"]))
