"""The benchmark's tasks as pytest parameters.

A test that takes `sarl_row` runs once for each row of the paper's tables, and `sarl_cells` holds
that row's judged cells. One that takes `sarl_agent`, `sarl_attack` or `sarl_env` runs once for
each registered name, the user's own included. One that takes `sarl_speed` is a benchmark, which
`--sarl-against` judges against another commit. Nothing heavy is imported until one is used.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

import sarl_bench
from sarl_bench.pytest_plugin.baseline import CHANNEL, Server, Work
from sarl_bench.pytest_plugin.gate import Gate
from sarl_bench.registry import AGENTS, ATTACKS, ENVS
from sarl_bench.user_code import import_user_module

if TYPE_CHECKING:
    from sarl_bench.evaluation.cells import Cell, Row

_NAMES = {"sarl_agent": AGENTS, "sarl_attack": ATTACKS, "sarl_env": ENVS}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("sarl-bench")
    group.addoption("--sarl-retrain", action="store_true", help="Run the rows that retrain.")
    group.addoption("--sarl-released", type=Path, help="Run the rows of the authors' agents here.")
    group.addoption(
        "--sarl-plugin", action="append", default=[], help="Import this for what it registers."
    )
    group.addoption("--sarl-against", metavar="REF", help="Fail benchmarks slower than at REF.")


def pytest_configure(config: pytest.Config) -> None:
    if channel := os.environ.pop(CHANNEL, None):
        config.pluginmanager.register(Server(int(channel)), "sarl-server")
    elif commit := config.getoption("sarl_against"):
        config.pluginmanager.register(Gate(commit), "sarl-gate")
    for module in config.getoption("sarl_plugin"):
        try:
            import_user_module(module)
        except sarl_bench.SarlError as error:
            raise pytest.UsageError(error) from error


def _rows(config: pytest.Config) -> list[Row]:
    from sarl_bench.evaluation.references import References
    from sarl_bench.tasks.grid import TABLES, table_rows
    from sarl_bench.tasks.released import released_file

    references, released = References(), config.getoption("sarl_released")
    every = dict.fromkeys(row for n in TABLES for row in table_rows(references, n, "stored"))
    rows = [row for row in every if references.agent_path(row.env, row.agent).exists()]
    if config.getoption("sarl_retrain"):
        rows += [row._replace(source="retrained") for row in every]
    if released:
        rows += [row._replace(source="released") for row in every if released_file(released, row)]
    return rows


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    for name, registry in _NAMES.items():
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, registry.names())
    if "sarl_row" in metafunc.fixturenames:
        metafunc.parametrize("sarl_row", _rows(metafunc.config), ids="-".join)


@pytest.fixture
def sarl_cells(sarl_row: Row, pytestconfig: pytest.Config) -> list[Cell]:
    done = sarl_bench.reproduce(
        env=[sarl_row.env],
        agent=[sarl_row.agent],
        retrain="all" if sarl_row.source == "retrained" else "none",
        released=pytestconfig.getoption("sarl_released") if sarl_row.source == "released" else None,
    )
    return [cell for cell in done.cells if cell.source == sarl_row.source]


@pytest.fixture
def sarl_speed(request: pytest.FixtureRequest) -> Callable[..., None]:
    """Call it once, with the work to time and the share by which that may get slower."""
    plugins = request.config.pluginmanager

    def measure(work: Work, tolerance: float = 0.12) -> None:
        from sarl_bench.tasks.task import as_a_task

        with as_a_task():
            if server := plugins.get_plugin("sarl-server"):
                server.serve(work)
            elif gate := plugins.get_plugin("sarl-gate"):
                gate.judge(request.node.nodeid, work, tolerance)
            else:
                work()
                request.getfixturevalue("benchmark")(work)

    return measure


@pytest.fixture
def sarl_training() -> Callable[..., Work]:
    """Builds work for `sarl_speed`: one late iteration of an agent's training."""

    def build(agent: str, env: str, seeds: int = 1, **settings: object) -> Work:
        from sarl_bench.envs.lookup import get_environment
        from sarl_bench.tasks.runner import Runner
        from sarl_bench.tasks.training import training_tasks

        compute = Runner.configured(device="cpu").compute
        (task,) = training_tasks(agent, env, range(seeds), compute, settings, seeds)
        trainer = task.recipe.trainer(get_environment(env), task.seeds, compute)
        # The very last iteration also scores a checkpoint.
        return lambda: trainer.advance(max(0, trainer.iterations - 2))

    return build
