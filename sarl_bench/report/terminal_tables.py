"""The paper's tables and claims in the terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from sarl_bench.evaluation.cells import Cell
from sarl_bench.evaluation.claims import Claim
from sarl_bench.report.console import print_table
from sarl_bench.report.layout import LEGEND, cell_lines, grids

_STYLES = {"pass": "green", "fail": "bold red", "stronger": "cyan", "not-run": "dim"}
_COLUMN_WIDTH = 15


def _verdict(verdict: str) -> Text:
    return Text(verdict, _STYLES.get(verdict, "yellow"))


def _entry(cell: Cell | None) -> Text:
    lines = cell_lines(cell)
    return Text("\n").join([*map(Text, lines[:-1]), *map(_verdict, lines[-1:])])


def print_cells(screen: Console, cells: Sequence[Cell]) -> None:
    """A table too wide for the terminal continues below."""
    fit = max(1, screen.width // _COLUMN_WIDTH - 1)
    # The main table goes last, where a terminal leaves it in view.
    for grid in reversed(grids(cells)):
        for start in range(0, len(grid.columns), fit):
            columns = grid.columns[start : start + fit]
            rows: list[list[str | Text]] = [
                ["\n".join(label), *(_entry(row.get(column)) for column in columns)]
                for label, row in grid.rows.items()
            ]
            print_table(screen, "" if start else grid.title, ["", *columns], rows, lined=True)
        screen.print("\n".join([LEGEND, *grid.notes, ""]))


def print_claims(screen: Console, claims: Sequence[Claim]) -> None:
    if claims:
        rows: list[list[str | Text]] = [
            [c.env, c.agent, c.claim, Text(c.evidence), _verdict(c.verdict)] for c in claims
        ]
        header = ["env", "agent", "claim", "evidence", "verdict"]
        print_table(screen, "Our stored seeds against the paper", header, rows)
