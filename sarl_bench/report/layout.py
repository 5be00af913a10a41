"""Cells arranged as the paper's tables, in text that every output format shares."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sarl_bench.evaluation.cells import Cell
from sarl_bench.report.numbers import interval, number, with_spread
from sarl_bench.tasks.grid import TABLES

LEGEND = (
    "Each cell: ours (mean ± std over episodes), the paper's, the interval that ours is judged "
    "by, and the verdict."
)
_SOURCES = {
    "stored": "our stored agents attacked afresh, judged against their stored scores",
    "retrained": "retrained now, judged against our stored seeds",
    "released": "the authors' agents, judged against the paper",
}


class Grid(NamedTuple):
    """One table from one source. `rows` maps (env, agent) to its cells by column."""

    table: int
    source: str
    title: str
    columns: list[str]
    rows: dict[tuple[str, str], dict[str, Cell]]
    notes: list[str]


def cell_lines(cell: Cell | None) -> list[str]:
    if cell is None:
        return []
    lines = [] if cell.mean is None else [with_spread(cell.mean, cell.std)]
    if cell.published is not None:
        lines.append(f"paper {number(cell.published)}")
    if cell.low is not None and cell.high is not None:
        lines.append(interval(cell.low, cell.high))
    return [*lines, cell.verdict]


def _notes(rows: dict[tuple[str, str], dict[str, Cell]]) -> list[str]:
    """Each distinct note once, with the rows or the cells that it is about."""
    places: defaultdict[str, list[str]] = defaultdict(list)
    for (env, agent), cells in rows.items():
        for note in dict.fromkeys(cell.note for cell in cells.values() if cell.note):
            columns = [column for column, cell in cells.items() if cell.note == note]
            which = f" ({', '.join(columns)})" if 2 * len(columns) <= len(cells) else ""
            places[note].append(f"{env} {agent}{which}")
    return [f"{', '.join(where)}: {note}" for note, where in places.items()]


def grids(cells: Sequence[Cell]) -> list[Grid]:
    groups: defaultdict[tuple[int, str], list[Cell]] = defaultdict(list)
    for cell in cells:
        groups[cell.table, cell.source].append(cell)
    arranged = []
    for (table, source), group in sorted(groups.items(), key=lambda item: item[0][0]):
        rows: dict[tuple[str, str], dict[str, Cell]] = defaultdict(dict)
        for cell in group:
            agent = f"{cell.agent} ({cell.preset})" if cell.preset else cell.agent
            rows[cell.env, agent][cell.column] = cell
        columns = list(dict.fromkeys(cell.column for cell in group))
        title = f"Table {table}. {TABLES[table]}: {_SOURCES[source]}"
        arranged.append(Grid(table, source, title, columns, rows, _notes(rows)))
    return arranged


def tally(cells: Sequence[Cell]) -> str:
    counts = Counter(cell.verdict for cell in cells).most_common()
    return ", ".join(f"{count} {verdict}" for verdict, count in counts)
