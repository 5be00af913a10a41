"""Reading `reference_results/`: published numbers, our stored seeds and known differences."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from sarl_bench.errors import InputError
from sarl_bench.evaluation.results import RETURN
from sarl_bench.files import shipped_references
from sarl_bench.registry import BEST

FORMAT_VERSION = 1
PAPER = "sa-mdp"
SEED_KEY = ["env", "agent", "seed"]


def _read_seeds(path: Path, *columns: str) -> pd.DataFrame:
    """A table with rows for each stored seed; an empty one if there is no file yet."""
    needed, remedy = [*columns, *SEED_KEY], "Restore it, or choose another --out."
    if not path.exists():
        return pd.DataFrame(columns=needed)
    try:
        table = pd.read_csv(path, dtype={"code": str}).dropna(how="all")
        return table.astype(dict.fromkeys([*columns, "seed"], int) | {"env": str, "agent": str})
    except (ValueError, KeyError) as error:
        raise InputError(
            f"{path} is not a comma-separated table with {', '.join(needed)} in each row. {remedy}"
        ) from error


@dataclass(frozen=True)
class References:
    folder: Path = field(default_factory=shipped_references)

    @cached_property
    def published(self) -> pd.DataFrame:
        """One row a printed cell, errors included."""
        return pd.read_csv(shipped_references() / "published.csv")

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Cells known to differ from the paper, with what we measured and why."""
        return pd.read_csv(shipped_references() / "differences.csv")

    @property
    def measured_path(self) -> Path:
        return self.folder / "measured.csv"

    @cached_property
    def measured(self) -> pd.DataFrame:
        """One row a seed that we trained; each attack has a column, and one for its std."""
        table = _read_seeds(self.measured_path, "format")
        if (table["format"] > FORMAT_VERSION).any():
            raise InputError(f"{self.measured_path} has a newer format. Upgrade sarl-bench.")
        return table

    @property
    def curves_path(self) -> Path:
        return self.folder / "curves.csv"

    @cached_property
    def curves(self) -> pd.DataFrame:
        return _read_seeds(self.curves_path, "step")

    def headlines(self, env: str) -> pd.DataFrame:
        """The paper's natural and best-attack returns, by agent."""
        rows = pd.concat(map(self.table, (1, 2, 3)))
        rows = rows[(rows["env"] == env) & (rows["metric"] == RETURN)]
        returns = rows.pivot_table("mean", "agent", "attack")
        return returns.assign(**{BEST: returns.drop(columns="none").min(axis=1)})

    def table(self, number: int) -> pd.DataFrame:
        rows = self.published
        return rows[(rows["paper"] == PAPER) & (rows["table"] == f"table-{number}")]

    def seeds(self, env: str, agent: str) -> pd.DataFrame:
        return self.measured[(self.measured["env"] == env) & (self.measured["agent"] == agent)]

    def preset(self, env: str, agent: str) -> str | None:
        """The one that all of a DQN agent's stored seeds were trained in."""
        return next(iter(self.seeds(env, agent).get("preset", pd.Series()).dropna()), None)

    def known_differences(self, source: str, env: str, agent: str, column: str) -> pd.DataFrame:
        keys = self.differences[["source", "env", "agent", "column"]]
        return self.differences[(keys == [source, env, agent, column]).all(axis=1)]

    def agent_path(self, env: str, agent: str) -> Path:
        """Where the median seed's agent is, if we have stored one."""
        return self.folder / "agents" / f"{agent}-{env}.safetensors"

    def entry_path(self, env: str, agent: str) -> Path:
        """Where that agent's leaderboard entry is."""
        return self.folder / "leaderboard" / f"{env}-{agent}-ours.json"
