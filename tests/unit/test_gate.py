"""The gate in a user's repository, with a clock that the benchmarks themselves advance."""

import subprocess
import sys
from pathlib import Path

CLOCK = """
import time
now = [0.0]
time.process_time = lambda: now[0]

def spend(seconds):
    return lambda: now.append(now.pop() + seconds)
"""


def benchmarks(**costs):
    tests = (
        f"def test_{name}(sarl_speed):\n    sarl_speed(spend({cost}))\n"
        for name, cost in costs.items()
    )
    Path("test_speed.py").write_text("\n".join([CLOCK, *tests]))


def gate(commit):
    command = [sys.executable, "-m", "pytest", "-v", "--sarl-against", commit]
    return subprocess.run(command, capture_output=True, text=True)


def test_each_benchmark_gets_its_own_outcome():
    benchmarks(same=0.01, slower=0.01, faster=0.01, mended="1 / 0")
    for command in ("init", "add .", "-c user.name=a -c user.email=a@example.org commit -m base"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    benchmarks(same=0.0105, slower=0.0125, faster=0.005, mended=0.01, new=0.01)
    done = gate("HEAD")
    assert done.returncode == 1
    assert "1 failed, 2 passed, 2 no baseline" in done.stdout
    assert "test_slower: 1.25 times the time at HEAD" in done.stdout
    assert "test_new: no baseline at HEAD, it has no such test" in done.stdout
    assert "needs a commit that this clone has" in gate("nowhere").stderr
