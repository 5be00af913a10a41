"""The leaderboard and the reproduction report, each as one self-contained HTML page."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from jinja2 import Environment, PackageLoader

from sarl_bench.attacks.suite import SUITE_VERSION
from sarl_bench.evaluation.cells import Cell
from sarl_bench.evaluation.claims import Claim
from sarl_bench.evaluation.references import References
from sarl_bench.evaluation.standings import Standing
from sarl_bench.report.figures import data_url
from sarl_bench.report.layout import LEGEND, cell_lines, grids, tally
from sarl_bench.report.numbers import interval, number
from sarl_bench.report.plots import standings_chart
from sarl_bench.report.seed_plots import seeds_figure

_TEMPLATES = Environment(loader=PackageLoader("sarl_bench.report"), autoescape=True)


def leaderboard_page(standings: Sequence[Standing]) -> str:
    tasks = {task: list(rows) for task, rows in groupby(standings, key=lambda row: row.task)}
    return _TEMPLATES.get_template("leaderboard.html").render(
        tasks=[(task, rows, data_url(standings_chart(rows))) for task, rows in tasks.items()],
        suite=SUITE_VERSION,
        number=number,
        interval=interval,
    )


def _seed_charts(references: References, cells: Sequence[Cell]) -> Iterator[tuple[str, str]]:
    shown = {cell.env for cell in cells if cell.source != "released"}
    for env, seeds in references.measured.groupby("env"):
        if env in shown:
            curves = references.curves[references.curves["env"] == env]
            yield env, data_url(seeds_figure(seeds, curves, references.headlines(env)))


def report_page(references: References, cells: Sequence[Cell], claims: Sequence[Claim]) -> str:
    return _TEMPLATES.get_template("report.html").render(
        grids=grids(cells),
        tally=tally(cells),
        claims=claims,
        charts=list(_seed_charts(references, cells)),
        legend=LEGEND,
        lines=cell_lines,
    )
