"""Plain tables in the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_WIDTH_OF_A_LOG = 170


def console(stderr: bool = False) -> Console:
    """Names come from users, so nothing printed is read as markup."""
    screen = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not screen.is_terminal:
        screen.width = _WIDTH_OF_A_LOG
    return screen


def print_table(
    screen: Console,
    title: str,
    header: Sequence[str],
    rows: Iterable[Sequence[str | Text]],
    lined: bool = False,
) -> None:
    table = Table(
        box=box.HORIZONTALS if lined else box.SIMPLE_HEAD,
        show_lines=lined,
        padding=0 if lined else (0, 1),
    )
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*row)
    screen.print(title, style="bold")
    screen.print(table)
