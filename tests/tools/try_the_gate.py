"""How often the speed gate passes an unchanged tree, and catches kernels made 25% slower.

Run it in a checkout with no uncommitted change: `python tests/tools/try_the_gate.py [TRIES]`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

PLANT = """

def _slower(self, *arguments, _call=Kernel.__call__):
    from time import perf_counter

    start = perf_counter()
    result = _call(self, *arguments)
    end = start + 1.25 * (perf_counter() - start)
    while perf_counter() < end:
        pass
    return result


Kernel.__call__ = _slower
"""


def gate(tree, *selection):
    command = [sys.executable, "-m", "pytest", "tests/perf", "-m", "gate", "--sarl-against", "HEAD"]
    done = subprocess.run(
        [*command, *selection],
        cwd=tree,
        env=os.environ | {"PYTHONPATH": tree},
        capture_output=True,
        text=True,
    )
    ratios = [
        line.split(": ")[1][:4]
        for line in done.stdout.splitlines()
        if line.startswith("tests/perf") and "times the" in line
    ]
    print(*ratios, done.stdout.splitlines()[-1], flush=True)
    return done


if __name__ == "__main__":
    tries = range(int(sys.argv[1]) if sys.argv[1:] else 10)
    with tempfile.TemporaryDirectory() as tree:
        subprocess.run(["git", "clone", "--quiet", ".", tree], check=True)
        passed = sum(
            not run.returncode and "no baseline" not in run.stdout
            for run in (gate(tree) for _ in tries)
        )
        with Path(tree, "sarl_bench/kernel.py").open("a") as kernel:
            kernel.write(PLANT)
        caught = sum("Slower:" in gate(tree, "-k", "crown-ibp").stdout for _ in tries)
    print(f"Of {len(tries)} tries each: unchanged passed {passed}, planted caught {caught}.")
