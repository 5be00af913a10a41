"""`leaderboard` and `verify`: ranking scores, and checking one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from sarl_bench.api.arguments import Workers, check_writable_file, checked
from sarl_bench.api.score import score
from sarl_bench.envs.lookup import get_environment
from sarl_bench.errors import InputError
from sarl_bench.evaluation.scorecard import Scorecard
from sarl_bench.evaluation.standings import Standing, standings
from sarl_bench.evaluation.verdicts import Sample, episode_band
from sarl_bench.files import write_atomically
from sarl_bench.report.pages import leaderboard_page
from sarl_bench.report.spreadsheet import to_csv
from sarl_bench.tasks.entries import shipped_entries, user_entries
from sarl_bench.tasks.sources import resolve
from sarl_bench.tasks.store import Store

SEARCH_SPREAD = 0.1
"""Rounding differs between processors, so a search may end elsewhere: a share of its result."""


class Leaderboard(BaseModel):
    entries: list[Standing]
    files: list[Path]


@checked
def leaderboard(
    entries: Sequence[Path] = (), *, env: str | None = None, out: Path | None = None
) -> Leaderboard:
    """Rank the shipped entries, every score in the store, and those in `entries`.

    Args:
        out: The HTML page, or its folder. A CSV file goes beside it.
    """
    rows = standings(shipped_entries(), list(user_entries(Store.default(), entries)))
    if env:
        environment = get_environment(env)
        rows = [row for row in rows if row.task == (environment.family or environment.name)]
        if not rows:
            raise InputError(f"Nothing has been scored on {environment.name}. Run `score` first.")
    if out is None:
        return Leaderboard(entries=rows, files=[])
    page = out if out.suffix.lower() in (".html", ".htm") else out / "leaderboard.html"
    check_writable_file(page)
    write_atomically(page, leaderboard_page(rows))
    write_atomically(page.with_suffix(".csv"), to_csv([row.model_dump() for row in rows]))
    return Leaderboard(entries=rows, files=[page, page.with_suffix(".csv")])


class Check(BaseModel):
    what: str
    claimed: float
    measured: float
    low: float
    high: float

    @property
    def passed(self) -> bool:
        return self.low <= self.measured <= self.high

    def __str__(self) -> str:
        numbers = f"claimed {self.claimed:.1f}, measured {self.measured:.1f}"
        verdict = "pass" if self.passed else "fail"
        return f"{self.what}: {numbers}, allowed [{self.low:.1f}, {self.high:.1f}]: {verdict}"


class Verification(BaseModel):
    checks: list[Check]
    passed: bool


@checked
def verify(entry: Path, agent: Any, *, workers: Workers | None = None) -> Verification:
    """Repeat an entry's run on its agent, and compare the natural and worst-case returns."""
    claimed = Scorecard.read(entry)
    digests = [source.digest if source.is_file else None for source in resolve(agent, claimed.env)]
    if digests != [seed.sha256 for seed in claimed.seeds]:
        raise InputError(f"{agent} is not the agent that {entry} scored: the checksums differ.")
    run = claimed.provenance.model_dump(exclude={"location", "date", "code", "versions"})
    measured = score(agent, claimed.env, name=claimed.name, workers=workers, **run)
    checks = []
    for theirs, ours in zip(claimed.seeds, measured.seeds, strict=True):
        pairs = {f"worst under {t}": (theirs.worst(t), ours.worst(t)) for t in claimed.threats}
        for what, (old, new) in ({"natural": (theirs.natural, ours.natural)} | pairs).items():
            if old and new:
                spread = SEARCH_SPREAD * abs(old.mean) * bool(old.search_steps)
                band = episode_band(Sample.of(new), Sample.of(old), spread)
                numbers = {
                    "claimed": old.mean,
                    "measured": new.mean,
                    "low": band.low,
                    "high": band.high,
                }
                label = what if theirs.seed is None else f"seed {theirs.seed}, {what}"
                checks.append(Check(what=label, **numbers))
    return Verification(checks=checks, passed=all(check.passed for check in checks))
