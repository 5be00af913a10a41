# /// script
# dependencies = ["nox[uv]>=2026.12.24"]
# ///
"""`nox` runs lint, types and tests. `nox -s reproduce -- ARGS` runs `sarl-bench reproduce ARGS`."""

import argparse
import hashlib
import sys
from pathlib import Path

import nox
from nox.command import CommandFailed

# Its environments share their files, and PyTorch with CUDA has six gigabytes of them.
nox.options.default_venv_backend = "uv"
nox.options.error_on_missing_interpreters = True
nox.options.reuse_venv = "yes"
nox.options.sessions = ["lint", "types", "tests"]

PYTHON = Path(".python-version").read_text().strip()
PROJECT = nox.project.load_toml("pyproject.toml")
LIRPA = ("auto_LiRPA==0.3", "torch==1.12.1", "numpy==1.23.5", "tqdm==4.67.1")


def install(session: nox.Session, *groups: str, extras: tuple[str, ...] = ("atari",)) -> None:
    """Install pinned versions, unless this environment already has these very ones."""
    # Bytecode is written on first import, not at install, so it must be allowed.
    session.env["PYTHONDONTWRITEBYTECODE"] = ""
    wanted = ["-e", f".[{','.join(extras)}]"] * bool(extras) + list(
        nox.project.dependency_groups(PROJECT, *groups)
    )
    inputs = b"".join(Path(name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = Path(session.virtualenv.location, f"installed-{hashlib.sha256(inputs).hexdigest()}")
    if not stamp.exists():
        session.install("--constraint", "constraints.txt", *wanted)
        stamp.touch()


@nox.session(python=PYTHON)
def reproduce(session: nox.Session) -> None:
    """Reproduce the paper's tables."""
    install(session)
    session.run("sarl-bench", "reproduce", *session.posargs)


@nox.session(python=PYTHON)
def tests(session: nox.Session) -> None:
    """Run the unit tests and check the stored agents."""
    install(session, "test", extras=("atari", "cluster"))
    session.run("pytest", "--numprocesses=auto", "--dist=worksteal", *session.posargs)


@nox.session(python=PYTHON)
def lint(session: nox.Session) -> None:
    """Check style, formatting and the direction of imports."""
    install(session, "lint", extras=())
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports", "--no-cache")


@nox.session(python=PYTHON)
def types(session: nox.Session) -> None:
    """Check the source's types."""
    install(session, "types")
    session.run("mypy")


def with_lirpa(session: nox.Session) -> dict[str, str]:
    """Variables that point to auto_LiRPA in a Python 3.10 of its own, if that is installed."""
    oracle = Path(session.virtualenv.location, "oracle")
    python = str(oracle / ("Scripts/python" if sys.platform == "win32" else "bin/python"))
    try:
        # pyenv's `python3.10` runs only if that version is selected.
        selected = {"PYENV_VERSION": "3.10"}
        session.run("python3.10", "-m", "venv", str(oracle), external=True, env=selected)
    except CommandFailed:
        session.warn("auto_LiRPA needs python3.10 on the path, so nothing is compared with it.")
        return {}
    session.run(python, "-m", "pip", "install", "--quiet", "--no-compile", *LIRPA, external=True)
    return {"SARL_BENCH_LIRPA_PYTHON": python}


@nox.session(python=PYTHON)
def lirpa(session: nox.Session) -> None:
    """Test our bounds and the adapter against auto_LiRPA, which needs Python 3.10 installed."""
    install(session, "test")
    session.run("pytest", "tests/lirpa", *session.posargs, env=with_lirpa(session))


@nox.session(python=PYTHON)
def perf(session: nox.Session) -> None:
    """Measure kernel throughput, or with `--against REF` fail if it is slower than at REF."""
    parser = argparse.ArgumentParser("nox -s perf --", epilog="Other arguments go to pytest.")
    parser.add_argument("--against", metavar="REF")
    parser.add_argument("--out", default="results/kernels.json")
    options, others = parser.parse_known_args(session.posargs)
    install(session, "test")
    if options.against:
        session.run(
            "pytest", "tests/perf", "-m", "gate", "--sarl-against", options.against, *others
        )
        return
    raw = str(Path(session.create_tmp(), "benchmarks.json"))
    timing = ["--benchmark-json", raw, "--benchmark-max-time=0.3", "--benchmark-min-rounds=2"]
    session.run(
        "pytest", "tests/perf", *timing, "--benchmark-quiet", *others, env=with_lirpa(session)
    )
    session.run("python", "tests/perf/summarize.py", raw, options.out)


@nox.session(python=PYTHON)
def bench(session: nox.Session) -> None:
    """Time training and attacks beside our peers. Keep the machine otherwise idle."""
    install(session, "bench")
    session.run("python", "tests/perf/bench.py", *session.posargs, env=with_lirpa(session))
