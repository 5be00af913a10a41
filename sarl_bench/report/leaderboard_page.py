"""The leaderboard as one self-contained HTML page."""

from collections.abc import Sequence
from itertools import groupby

from jinja2 import Environment, PackageLoader

from sarl_bench.attacks.suite import SUITE_VERSION
from sarl_bench.evaluation.standings import Standing
from sarl_bench.report.figures import data_url
from sarl_bench.report.numbers import interval, number
from sarl_bench.report.plots import standings_chart


def leaderboard_page(standings: Sequence[Standing]) -> str:
    tasks = {task: list(rows) for task, rows in groupby(standings, key=lambda row: row.task)}
    templates = Environment(loader=PackageLoader("sarl_bench.report"), autoescape=True)
    return templates.get_template("leaderboard.html").render(
        tasks=[(task, rows, data_url(standings_chart(rows))) for task, rows in tasks.items()],
        suite=SUITE_VERSION,
        number=number,
        interval=interval,
    )
