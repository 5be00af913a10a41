"""The outcome of `score`. Saved as JSON, it is a leaderboard entry."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, ValidationError, computed_field

from sarl_bench.errors import InputError
from sarl_bench.evaluation.results import Result
from sarl_bench.registry import PAPER_EPISODES

FORMAT_VERSION = 1
MAX_ENTRY_BYTES = 2**24


class Headline(Result, frozen=True):
    """The lowest of several results. Its 95% interval is widened for having been chosen."""

    low: float | None
    high: float | None


def headline(results: Sequence[Result]) -> Headline:
    lowest = min(results, key=lambda result: result.mean)
    low, high = lowest.interval(1 - 0.05 / len(results)) or (None, None)
    return Headline(**lowest.model_dump(), low=low, high=high)


class SeedScore(BaseModel, frozen=True):
    """One agent's results, under each threat model and radius."""

    seed: int | None
    sha256: str | None = Field(description="Of the agent's file; code has none.")
    results: list[Result] = Field(min_length=1)
    warnings: list[str] = []

    def worst(self, threat: str, epsilon: float | None = None) -> Headline:
        """At the given radius, or else the largest."""
        rows = [result for result in self.results if result.threat == threat]
        epsilon = max(row.epsilon for row in rows) if epsilon is None else epsilon
        return headline([row for row in rows if row.epsilon == epsilon])

    @property
    def natural(self) -> Result | None:
        return next((result for result in self.results if result.attack == "none"), None)


class Provenance(BaseModel, frozen=True):
    """Enough to repeat the run."""

    location: str
    attacks: list[str] | None
    episodes: int
    epsilon: list[float] | None
    threat: str | None
    seed: int
    budget: float
    date: str
    code: str
    versions: dict[str, str]


class Scorecard(BaseModel, frozen=True):
    """A method's score. With several seeds, `results` and `worst` are the median seed's."""

    format: int = FORMAT_VERSION
    name: str
    env: str
    family: str | None = Field(description="The paper's task that it is ranked with.")
    suite: int
    deviations: list[str] = Field(description="Why it is not comparable; empty if it is.")
    seeds: list[SeedScore] = Field(min_length=1)
    provenance: Provenance

    @property
    def threats(self) -> list[str]:
        return list(dict.fromkeys(result.threat for result in self.seeds[0].results))

    @property
    def main_threat(self) -> str:
        return "fixed" if "fixed" in self.threats else self.threats[0]

    @property
    def median_seed(self) -> SeedScore:
        """The lower of the two middle ones, if their number is even."""
        ranked = sorted(self.seeds, key=lambda seed: seed.worst(self.main_threat).mean)
        return ranked[(len(ranked) - 1) // 2]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def comparable(self) -> bool:
        return not self.deviations

    @computed_field  # type: ignore[prop-decorator]
    @property
    def results(self) -> list[Result]:
        return self.median_seed.results

    @computed_field  # type: ignore[prop-decorator]
    @property
    def worst(self) -> dict[str, Headline]:
        return {threat: self.median_seed.worst(threat) for threat in self.threats}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(warning for seed in self.seeds for warning in seed.warnings))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def command(self) -> str:
        """The command that measures it again."""
        run = self.provenance
        words = ["sarl-bench", "score", run.location or "FILE", "--env", self.env]
        for option, value, default in (
            ("--attacks", ",".join(run.attacks or ()), ""),
            ("--epsilon", ",".join(map(str, run.epsilon or ())), ""),
            ("--threat", run.threat, None),
            ("--episodes", run.episodes, PAPER_EPISODES),
            ("--budget", run.budget, 1),
            ("--seed", run.seed, 0),
        ):
            words += [option, str(value)] * (value != default)
        return shlex.join(words)

    @property
    def clean_return(self) -> float | None:
        natural = self.median_seed.natural
        return natural.mean if natural else None

    @property
    def worst_return(self) -> float:
        return self.worst[self.main_threat].mean

    @property
    def worst_attack(self) -> str:
        return self.worst[self.main_threat].attack

    def to_file_text(self) -> str:
        """Without the fields that repeat a seed's."""
        return self.model_dump_json(indent=1, exclude={"results", "worst", "warnings"}) + "\n"

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file() or path.stat().st_size > MAX_ENTRY_BYTES:
            raise InputError(f"{path} is not a result file. `score --out FILE` writes one.")
        try:
            card = cls.model_validate(json.loads(path.read_bytes()))
            card.worst  # noqa: B018
        except ValueError as error:
            cause = (
                InputError.from_validation(error) if isinstance(error, ValidationError) else error
            )
            raise InputError(
                f"{path} is damaged or not a result file ({cause}). Score again."
            ) from error
        if card.format > FORMAT_VERSION:
            raise InputError(f"{path} has the newer format {card.format}. Upgrade sarl-bench.")
        return card
