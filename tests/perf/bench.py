"""Our speed beside SBX's, each in a fresh process pinned to one core (Linux).

Exits with status 1 if a target is missed. `--out FILE` saves the figures with the hardware.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from cpuinfo import get_cpu_info

MEGABYTES = 2048
SCAN_SECONDS = 120
SHARE_OF_SBX = {"ppo": 0.5, "sa-ppo-sgld": 1.0, "sa-ppo-convex": 1.0}


def measure(*arguments, kernels=None):
    core = max(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as store:
        variables = {"SARL_BENCH_STORE": store, "OMP_NUM_THREADS": "1"}
        if kernels:
            variables["SARL_BENCH_KERNELS"] = kernels
        run = subprocess.run(
            [sys.executable, Path(__file__).with_name("contenders.py"), *arguments],
            env=os.environ | variables,
            preexec_fn=lambda: os.sched_setaffinity(0, {core}),
            capture_output=True,
            text=True,
        )
    if run.returncode:
        sys.exit(run.stderr)
    return json.loads(run.stdout.splitlines()[-1])


def rows(env):
    yield "MuJoCo alone", "us/step", measure("simulator", env), None
    peer = measure("sbx", env)
    yield "SBX PPO, 8 environments", "us/step", peer, None
    for agent, share in SHARE_OF_SBX.items():
        yield (
            f"{agent}, 8 seeds",
            "us/step",
            measure("ours", env, agent, "8"),
            share * peer["figure"],
        )
    if env == "hopper":
        with tempfile.TemporaryDirectory() as kernels:
            for label in ("compiling included", "kernels cached"):
                scan = measure("scan", env, kernels=kernels)
                yield f"Robust Sarsa scan, {label}", "s", scan, SCAN_SECONDS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="hopper", choices=["hopper", "walker2d", "halfcheetah"])
    parser.add_argument("--out", type=Path)
    options = parser.parse_args()
    results = []
    for name, unit, measured, target in rows(options.env):
        figure, megabytes = round(measured["figure"], 1), round(measured["megabytes"])
        met = target is None or (figure <= target and megabytes < MEGABYTES)
        verdict = "" if target is None else f"target {target:.0f}: {'met' if met else 'MISSED'}"
        print(f"{name:<40}{figure:>8} {unit:<8}{megabytes:>6} MB  {verdict}", flush=True)
        results.append({"name": name, "unit": unit, "figure": figure, "mb": megabytes, "met": met})
    if options.out:
        versions = {name: version(name) for name in ("torch", "mujoco", "sbx-rl", "jax")}
        record = {"format": 1, "env": options.env, "cpu": get_cpu_info()["brand_raw"]}
        options.out.write_text(
            json.dumps(record | versions | {"results": results}, indent=1) + "\n"
        )
    sys.exit(0 if all(result["met"] for result in results) else 1)


if __name__ == "__main__":
    main()
