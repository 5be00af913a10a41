"""The settings that turn an algorithm into a state-adversarial one."""

from typing import Annotated, ClassVar, Literal

import torch
from pydantic import AfterValidator, BaseModel, Field
from torch import Tensor

from sarl_bench.perturb.search import Search, Start
from sarl_bench.registry import REGULARIZERS

Form = Literal["plain", "mixed", "robust"]
"""Of an update: no robust term; one on CROWN-IBP mixed with IBP; one on IBP or a search."""
Forms = tuple[Form, Form, Form]
"""Before, during and after the ramp."""
UNREGULARIZED: Forms = ("plain", "plain", "plain")


def ramp(position: Tensor, start: float, end: float) -> Tensor:
    """0 up to `start`, 1 from `end` on, and linear in between."""
    if end <= start:
        return (position >= start).float()
    return torch.clamp((position - start) / (end - start), 0, 1)


class RegularizerSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    temperature: ClassVar[float] = 1e-5
    pgd_start: ClassVar[Start] = "near"

    epsilon: float = Field(default=0.0, ge=0, description="Training radius, in the agent's scale.")
    regularizer: Annotated[str, AfterValidator(REGULARIZERS.canonical)] | None = Field(
        default=None, description="A registered regulariser."
    )
    kappa: float = Field(default=0.0, ge=0, description="The regulariser's weight.")
    solver: Literal["sgld", "langevin", "pgd", "convex", "ibp"] = Field(
        default="sgld", description="Finds the inner maximum; langevin is sgld without the sign."
    )
    solver_steps: int = Field(default=10, ge=1, le=100, description="Steps of a gradient solver.")
    ramp_start: float = Field(default=0.0, ge=0, le=1, description="Share of the run at radius 0.")
    ramp_end: float = Field(default=0.75, ge=0, le=1, description="When the radius is full.")

    def search(self) -> Search | None:
        if self.solver in ("convex", "ibp"):
            return None
        if self.solver == "pgd":
            return Search(self.solver_steps, self.pgd_start)
        return Search(self.solver_steps, "corner", self.temperature, signed=self.solver == "sgld")

    @property
    def perturbs(self) -> bool:
        """Whether training uses `epsilon`."""
        return self.regularizer is not None

    @property
    def noise_draws(self) -> int:
        search = self.search()
        return search.draws if self.regularizer and search else 1

    @property
    def mixes_bounds(self) -> bool:
        """Whether updates during the ramp need a CROWN pass that later ones do not."""
        return self.regularizer is not None and self.solver == "convex"

    @property
    def forms(self) -> Forms:
        if self.regularizer is None:
            return UNREGULARIZED
        return "plain", "mixed" if self.mixes_bounds else "robust", "robust"
