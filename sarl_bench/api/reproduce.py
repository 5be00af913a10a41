"""`reproduce`: the paper's tables, with a verdict in each cell."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from sarl_bench.algorithms.trainer import Preset
from sarl_bench.api.arguments import Names, SeedCount, Workers, check_writable, checked
from sarl_bench.compute import DeviceChoice
from sarl_bench.envs.atari import check_installed
from sarl_bench.envs.lookup import get_environment
from sarl_bench.errors import InputError
from sarl_bench.evaluation.cells import Cell, Origin, Row, blank_cells
from sarl_bench.evaluation.claims import Claim, claims
from sarl_bench.evaluation.references import References
from sarl_bench.files import write_atomically
from sarl_bench.registry import AGENTS
from sarl_bench.report.table_files import write_tables
from sarl_bench.tasks.grid import DEFAULT_RETRAINED, TABLES, table_rows
from sarl_bench.tasks.released import released_file
from sarl_bench.tasks.reproduction import fill_released, fill_retrained, fill_stored
from sarl_bench.tasks.runner import Runner


class Reproduction(BaseModel):
    cells: list[Cell]
    claims: list[Claim]
    files: list[Path]

    @property
    def failures(self) -> list[Cell | Claim]:
        judged: list[Cell | Claim] = [*self.cells, *self.claims]
        return [item for item in judged if item.verdict == "fail"]


def _blanks(
    references: References,
    tables: Sequence[int],
    source: Origin,
    envs: Sequence[str],
    agents: Sequence[str],
) -> dict[Row, list[Cell]]:
    blanks: dict[Row, list[Cell]] = {}
    for table in tables:
        for row in table_rows(references, table, source, envs):
            if not agents or row.agent in agents:
                blanks.setdefault(row, []).extend(blank_cells(references, table, row))
    if not blanks:
        known = {row.env for table in tables for row in table_rows(references, table, source)}
        raise InputError(
            f"No row for {' and '.join([*envs, *agents])} in table {', '.join(map(str, tables))}. "
            f"Its environments are: {', '.join(sorted(known))}."
        )
    return blanks


def _stages(rows: dict[Row, list[Cell]], first_table: int) -> list[dict[Row, list[Cell]]]:
    """So that results appear early: one environment of the first table, its others, the rest."""
    first_env = next(iter(rows)).env
    stages: list[dict[Row, list[Cell]]] = [{}, {}, {}]
    for row, blanks in rows.items():
        for cell in blanks:
            stage = 2 if cell.table != first_table else 1 if row.env != first_env else 0
            stages[stage].setdefault(row, []).append(cell)
    return [stage for stage in stages if stage]


@checked
def reproduce(
    *,
    table: int | list[int] | None = None,
    env: Names | None = None,
    agent: Names | None = None,
    retrain: Literal["none", "default", "all"] = "default",
    seeds: SeedCount = 1,
    released: Path | None = None,
    preset: Preset | None = None,
    workers: Workers | None = None,
    device: DeviceChoice = "auto",
    scheduler: str | None = None,
    out: Path | None = None,
    show: Callable[[list[Cell]], None] = lambda _cells: None,
) -> Reproduction:
    """Attack our stored agents again, then retrain and attack some; or judge the authors' agents.

    Args:
        table: Which tables; all if not given. `env` and `agent` narrow the rows likewise.
        retrain: `default` retrains PPO and both SA-PPO solvers on Hopper.
        seeds: New seeds for each retrained row.
        released: A folder that holds the authors' repositories. Nothing is retrained then.
        preset: For retrained DQN rows.
        out: Where to write each table as CSV, Markdown and LaTeX, and an HTML report.
        show: Called with each group of cells as soon as it is ready.
    """
    tables = [table] if isinstance(table, int) else list(dict.fromkeys(table or TABLES))
    environments = [get_environment(name) for name in env or ()]
    for environment in environments:
        check_installed(environment)
    envs = [environment.name for environment in environments]
    agents = [AGENTS.canonical(name) for name in agent or ()]
    references, runner = References(), Runner.configured(workers, device, scheduler)
    if out:
        check_writable(out)
    cells: list[Cell] = []
    files: list[Path] = []

    def land(new: list[Cell]) -> None:
        cells.extend(new)
        show(new)
        if out:
            files[:] = write_tables(cells, out)

    def finish(about_seeds: list[Claim]) -> Reproduction:
        if out:
            # Matplotlib's first import takes seconds, which the first table should not wait for.
            from sarl_bench.report.pages import report_page

            files.append(out / ("report-released.html" if released else "report.html"))
            write_atomically(files[-1], report_page(references, cells, about_seeds))
        return Reproduction(cells=cells, claims=about_seeds, files=files)

    if released:
        rows = _blanks(references, tables, "released", envs, agents)
        if not any(released_file(released, row) for row in rows):
            raise InputError(
                f"{released} holds none of the authors' agents for these rows. Clone "
                "github.com/huanzhang12/SA_PPO (or SA_DDPG) there, keeping the files' names."
            )
        land(fill_released(runner, references, rows, released))
        return finish([])
    stages = _stages(_blanks(references, tables, "stored", envs, agents), tables[0])
    fill_stored(runner, references, stages, land)
    rows = {
        row: blanks
        for row, blanks in _blanks(references, tables, "retrained", envs, agents).items()
        if retrain == "all" or (retrain == "default" and row[1:] in DEFAULT_RETRAINED)
    }
    if rows:
        land(fill_retrained(runner, references, rows, seeds, preset))
    about_seeds = [
        claim
        for number in tables
        for claim in claims(references, number, {cell.env for cell in cells})
        if not agents or claim.agent in agents
    ]
    return finish(list(dict.fromkeys(about_seeds)))
