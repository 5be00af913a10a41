"""One measured result, as it is stored and printed."""

import math
from typing import Any

from pydantic import BaseModel, Field
from scipy.special import stdtrit

from sarl_bench.registry import BEST, PAPER_ATTACKS, PAPER_DQN_ATTACKS

RETURN = "return"
LOG_SMOOTHNESS = "log-smoothness"
CERTIFIED_RATE = "certified-rate"


class Result(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """An agent's return under one attack, on episodes that no search has seen."""

    attack: str
    threat: str
    epsilon: float
    mean: float
    std: float = Field(description="Population spread over episodes, as in the paper.")
    episodes: int = Field(ge=1)
    search_steps: int = Field(description="Simulator steps that tuning the attack took.")
    findings: dict[str, Any] = Field(default={}, description="Settings that the attack chose.")

    def interval(self, level: float = 0.95) -> tuple[float, float] | None:
        """Student's interval for the mean; one episode gives none."""
        if self.episodes < 2:
            return None
        freedom = self.episodes - 1
        margin = float(stdtrit(freedom, (1 + level) / 2)) * self.std / math.sqrt(freedom)
        return self.mean - margin, self.mean + margin


class Scores(BaseModel):
    """All that was measured on one agent under one threat model."""

    results: list[Result]
    metrics: dict[str, float] = {}
    warnings: list[str] = []

    def result(self, attack: str) -> Result:
        """`best` is the lowest of the paper's attacks."""
        names = PAPER_ATTACKS + PAPER_DQN_ATTACKS if attack == BEST else (attack,)
        return min((r for r in self.results if r.attack in names), key=lambda r: r.mean)
