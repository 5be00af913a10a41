"""The speed gate: time a benchmark here and at another commit in turns, and judge their ratio."""

import math
import os
import statistics
from typing import Any, cast

import pytest

from sarl_bench.pytest_plugin.baseline import Baseline, Work, seconds_per_call

NO_BASELINE = "no baseline"
_TURN_SECONDS = 0.02
_TURNS = 15
_ATTEMPTS = 3
"""A ratio past its tolerance is measured further before it counts."""


class Gate:
    """Turns are short and on one core, so whatever slows the machine slows both sides."""

    def __init__(self, commit: str) -> None:
        self._commit, self._lines = commit, list[str]()
        self._baseline: Baseline | None = None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        files = sorted({item.nodeid.partition("::")[0] for item in session.items})
        self._baseline = Baseline(session.config.rootpath, self._commit, files)

    def pytest_unconfigure(self) -> None:
        if self._baseline:
            self._baseline.close()

    def judge(self, test: str, work: Work, tolerance: float) -> None:
        assert self._baseline
        try:
            self._baseline.ask(test)
            ready = self._baseline.answer()
        except EOFError, OSError:
            ready = "its tests cannot be timed"
        if ready is not True:
            self._lines.append(f"{test}: {NO_BASELINE} at {self._commit}, {ready}")
            pytest.skip(f"{NO_BASELINE}: {ready}")
        try:
            ratio = self._ratio(self._baseline, work, 1 + tolerance)
        finally:
            self._baseline.ask(None)
        verdict = f"{ratio:.2f} times the time at {self._commit}, limit {1 + tolerance:.2f}"
        self._lines.append(f"{test}: {verdict}")
        if ratio > 1 + tolerance:
            pytest.fail(f"Slower: {verdict}", pytrace=False)

    def _ratio(self, baseline: Baseline, work: Work, limit: float) -> float:
        work()
        calls = math.ceil(_TURN_SECONDS / max(seconds_per_call(work, 1), 1e-6))
        ratios: list[float] = []
        for _ in range(_ATTEMPTS):
            for _ in range(_TURNS):
                ours = seconds_per_call(work, calls)
                baseline.ask(calls)
                ratios.append(ours / cast(float, baseline.answer()))
            if statistics.median(ratios) <= limit:
                break
        return statistics.median(ratios)

    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        if report.skipped and NO_BASELINE in str(report.longrepr):
            return NO_BASELINE, "b", NO_BASELINE.upper()
        return None

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("speed gate")
        for line in self._lines:
            terminalreporter.line(line)
