"""The tables as CSV, Markdown and LaTeX. Only built-in names and our own notes reach them."""

from collections.abc import Sequence
from pathlib import Path

from sarl_bench.evaluation.cells import Cell
from sarl_bench.files import write_atomically
from sarl_bench.report.layout import LEGEND, Grid, cell_lines, grids
from sarl_bench.report.spreadsheet import to_csv

_TEX = str.maketrans({"±": r"$\pm$", "[": "{[}", "]": "{]}"} | {c: "\\" + c for c in "_%&#"})
_SHRINK_TO_FIT = (
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
    r"\resizebox*{!}{\ifdim\totalheight>.85\textheight.85\textheight\else\totalheight\fi}{%",
)


def _body(grid: Grid) -> list[list[list[str]]]:
    """The header and the rows; each entry is a list of lines."""
    header = [[name] for name in ("env", "agent", *grid.columns)]
    return [header] + [
        [[env], [agent], *(cell_lines(cells.get(column)) for column in grid.columns)]
        for (env, agent), cells in grid.rows.items()
    ]


def markdown(grid: Grid) -> str:
    lines = ["| " + " | ".join(map("<br>".join, row)) + " |" for row in _body(grid)]
    lines.insert(1, "|---" * (len(grid.columns) + 2) + "|")
    notes = [f"- {note}" for note in grid.notes]
    return "\n".join([f"## {grid.title}", "", LEGEND, "", *lines, "", *notes, ""])


def latex(grid: Grid) -> str:
    """A table environment that needs the graphicx package."""

    def stack(lines: list[str]) -> str:
        return r"\shortstack{\strut " + r" \\ ".join(line.translate(_TEX) for line in lines) + "}"

    rows = [" & ".join(map(stack, row)) + r" \\ \hline" for row in _body(grid)]
    caption = f"After the paper's {grid.title}. {LEGEND}".translate(_TEX)
    opening = [r"\begin{table}\centering", rf"\caption{{{caption}}}", *_SHRINK_TO_FIT]
    opening.append(rf"\begin{{tabular}}{{ll{'c' * len(grid.columns)}}} \hline")
    return "\n".join([*opening, *rows, r"\end{tabular}}}", r"\end{table}", ""])


def write_tables(cells: Sequence[Cell], folder: Path) -> list[Path]:
    """`table-N.csv`, `.md` and `.tex`; the authors' agents go to `table-N-released`."""
    paths = []
    for table in sorted({cell.table for cell in cells}):
        own = [cell for cell in cells if cell.table == table]
        stem = f"table-{table}" + "-released" * (own[0].source == "released")
        for suffix, text in {
            "csv": to_csv([cell.model_dump() for cell in own]),
            "md": "\n".join(map(markdown, grids(own))),
            "tex": "\n".join(map(latex, grids(own))),
        }.items():
            paths.append(folder / f"{stem}.{suffix}")
            write_atomically(paths[-1], text)
    return paths
