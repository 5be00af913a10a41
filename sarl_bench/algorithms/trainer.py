"""What every training run provides, so that one runner checkpoints, resumes and reports them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Literal, Protocol, Self

from pydantic import Field, ValidationError
from torch import Tensor

from sarl_bench.compute import Compute
from sarl_bench.envs.base import Array, Environment
from sarl_bench.errors import InputError
from sarl_bench.policies.agent import Agent
from sarl_bench.registry import unknown
from sarl_bench.regularizers.settings import RegularizerSettings

MAX_STEPS = 10**9
Preset = Literal["paper", "short"]
Widths = Annotated[
    tuple[Annotated[int, Field(ge=1, le=2048)], ...], Field(min_length=1, max_length=8)
]


class Trainer(Protocol):
    """A population of seeds that learn side by side, one iteration at a time."""

    iterations: int
    steps_per_iteration: int

    @property
    def faults(self) -> Mapping[int, str]:
        """Members that diverged, and how. The others carry on."""
        ...

    def prepare(self) -> None:
        """Compile whatever will be needed."""

    def advance(self, iteration: int) -> Array:
        """Run one iteration; returns each member's mean episode return in it, or NaN."""
        ...

    def learns_in(self, iteration: int) -> bool: ...

    def state(self) -> Mapping[str, Tensor | Array]:
        """Live arrays. Overwriting them and calling `resume` continues another run exactly."""
        ...

    def resume(self) -> None: ...

    def agent(self, member: int, name: str) -> Agent: ...


class Heir(Trainer, Protocol):
    """The trainer of a recipe that has a forerunner."""

    def inherit(self, agents: Sequence[Agent]) -> None:
        """Start each member from the forerunner's agent of the same seed."""


class Settings(RegularizerSettings, frozen=True):
    """What every algorithm is configured with."""

    steps: int = Field(ge=1, le=MAX_STEPS, description="Environment steps; schedules follow it.")
    note: str = Field(default="", description="Says so when settings are borrowed.")

    def changed(self, **changes: object) -> Self:
        """A validated copy. Values may be strings, as they come from the command line."""
        for name in changes.keys() - type(self).model_fields:
            raise unknown("setting", name, type(self).model_fields)
        try:
            return self.model_validate(self.model_dump() | changes)
        except ValidationError as error:
            raise InputError.from_validation(error) from error


class Recipe(Settings, ABC, frozen=True):
    """A defense as data: an algorithm's settings, with a regulariser and its solver."""

    population: ClassVar[int] = 4
    """Seeds that train together by default. More gain little on a CPU, and fill fewer workers."""
    discrete: ClassVar[bool] = False
    """The kind of action that it needs."""

    def forerunner(self) -> tuple[str, Self] | None:
        """The name and recipe of a run that takes the first of `steps`, and that this continues."""
        return None

    @abstractmethod
    def trainer(self, env: Environment, seeds: Sequence[int], compute: Compute) -> Trainer: ...

    @abstractmethod
    def cost(self, env: Environment) -> float:
        """Rough microseconds of compiled learning per step and seed, for time estimates."""


def borrowing(env: Environment, lender: str) -> str:
    """The note for a recipe that uses the settings published for `lender`."""
    return "" if lender == env.name else f"No published settings for {env.name}; using {lender}'s."
