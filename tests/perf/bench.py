"""Our speed beside our peers', each row in a fresh process pinned to one core (Linux).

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
from typing import NamedTuple

from cpuinfo import get_cpu_info

MEGABYTES = 2048
PPO_SPEED_UP = {"hopper": 2, "halfcheetah": 2, "walker2d": 1.7}


class Row(NamedTuple):
    """`targets` holds, by what it means, each figure that this one must not exceed."""

    name: str
    unit: str
    figure: float | None
    mb: int
    targets: dict[str, float]

    @property
    def missed(self):
        over = [aim for aim, limit in self.targets.items() if self.figure > limit]
        return over + ["memory"] * (bool(self.targets) and self.mb > MEGABYTES)


def measure(name, *arguments, unit="us", targets=None, cores=1, kernels=None):
    chosen = set(sorted(os.sched_getaffinity(0))[-cores:])
    with tempfile.TemporaryDirectory() as store:
        variables = {"SARL_BENCH_STORE": store, "OMP_NUM_THREADS": "1"}
        if kernels:
            variables["SARL_BENCH_KERNELS"] = kernels
        run = subprocess.run(
            [sys.executable, Path(__file__).with_name("contenders.py"), *map(str, arguments)],
            env=os.environ | variables,
            preexec_fn=lambda: os.sched_setaffinity(0, chosen),
            capture_output=True,
            text=True,
        )
    if run.returncode:
        sys.exit(run.stderr)
    got = json.loads(run.stdout.splitlines()[-1])
    limits = {aim: round(limit, 2) for aim, limit in (targets or {}).items()}
    return Row(
        name, unit, got["figure"] and round(got["figure"], 2), round(got["megabytes"]), limits
    )


def ppo():
    for env in ("hopper", "halfcheetah", "walker2d", "humanoid"):
        yield (floor := measure(f"{env}: MuJoCo alone", "simulator", env))
        targets = {} if env == "halfcheetah" else {"1.6x MuJoCo's time": 1.6 * floor.figure}
        if speed_up := PPO_SPEED_UP.get(env):
            yield (sbx := measure(f"{env}: SBX PPO", "sbx_ppo", env))
            targets[f"{speed_up}x SBX"] = sbx.figure / speed_up
            yield measure(f"{env}: ppo, 1 seed", "ppo", env, "ppo", 1, targets={"SBX": sbx.figure})
        steps = [] if speed_up else [8192]
        yield measure(f"{env}: ppo, 8 seeds", "ppo", env, "ppo", 8, *steps, targets=targets)
        for agent in ("sa-ppo-sgld", "sa-ppo-convex") if speed_up else ():
            targets = {"1.2x SBX": sbx.figure / 1.2}
            yield measure(f"{env}: {agent}, 8 seeds", "ppo", env, agent, 8, targets=targets)


def ddpg():
    yield (sbx := measure("hopper: SBX DDPG", "sbx_ddpg"))
    yield measure("hopper: ddpg", "ddpg", "ddpg", targets={"2x SBX": sbx.figure / 2})
    for agent in ("sa-ddpg-sgld", "sa-ddpg-convex"):
        yield measure(f"hopper: {agent}", "ddpg", agent, targets={"SBX": sbx.figure})


def dqn():
    for steps in (1, 4):
        rate = f"an update in {steps} step(s)"
        yield (sb3 := measure(f"pong: Stable-Baselines3 DQN, {rate}", "sb3_dqn", steps))
        yield measure(f"pong: dqn, {rate}", "dqn", steps, targets={"2x SB3": sb3.figure / 2})


def regularizers():
    yield (lirpa := measure("CROWN-IBP: auto_LiRPA", "regularizer", "crown-ibp", 1, "auto_lirpa"))
    targets = {"20x auto_LiRPA": lirpa.figure / 20} if lirpa.figure else {}
    yield measure("CROWN-IBP: ours", "regularizer", "crown-ibp", 1, "ours", targets=targets)
    yield (eager := measure("SGLD: eager PyTorch", "regularizer", "sgld", 1, "plain"))
    targets = {"10x eager": eager.figure / 10}
    yield measure("SGLD: ours, 16 seeds", "regularizer", "sgld", 16, "ours", targets=targets)


def scaling():
    yield (one := measure("ppo, 8 seeds, one core", "workers", 1))
    targets = {"1.8x one core": one.figure / 1.8}
    yield measure("ppo, 8 seeds, two cores", "workers", 2, cores=2, targets=targets)
    train = "train ppo hopper --workers 1"
    for what, line, amount in (
        ("seeds", f"{train} --steps 4096 --seeds", 2),
        # Both runs are long enough to compile, since the compiler has memory of its own.
        ("steps", f"{train} --steps", 40960),
        ("episodes", "score AGENT --attacks none --workers 1 --episodes", 50),
    ):
        yield (small := measure(f"{amount} {what}", "command", f"{line} {amount}", unit="s"))
        targets = {"10x the time": 10 * small.figure}
        large = measure(
            f"{10 * amount} {what}", "command", f"{line} {10 * amount}", unit="s", targets=targets
        )
        yield large
        if what != "seeds":
            yield Row(
                f"{10 * amount} {what}, memory",
                "MB",
                large.mb,
                large.mb,
                {"10% more": 1.1 * small.mb},
            )


def start_up():
    for line, limit in (("--help", 0.5), ("list", 0.5), ("score AGENT --attacks none", 8)):
        # nox installs no bytecode, unlike pip, so the first run has to write it.
        measure(line, "command", line)
        yield measure(line, "command", line, unit="s", targets={"limit": limit})


def scan():
    line = "score AGENT --attacks rs --threat own --workers 1"
    with tempfile.TemporaryDirectory() as kernels:
        for label in ("compiling included", "kernels cached"):
            name = f"Robust Sarsa scan, {label}"
            yield measure(name, "command", line, unit="s", targets={"limit": 120}, kernels=kernels)


GROUPS = {
    group.__name__: group for group in (start_up, ppo, ddpg, dqn, regularizers, scaling, scan)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--out", type=Path)
    options, rows = parser.parse_args(), []
    for row in (row for name in options.only for row in GROUPS[name]()):
        verdicts = [f"{aim} ({limit:.4g})" for aim, limit in row.targets.items()]
        verdicts += [f"MISSED {', '.join(row.missed)}" if row.missed else "met"] * bool(verdicts)
        figure = "not run" if row.figure is None else f"{row.figure:.5g} {row.unit}"
        print(f"{row.name:<54}{figure:>11}{row.mb:>6} MB  {'; '.join(verdicts)}", flush=True)
        rows.append(row._asdict() | {"missed": row.missed})
    if options.out:
        libraries = ("torch", "mujoco", "sbx-rl", "jax", "stable-baselines3", "ale-py")
        record = {"format": 2, "cpu": get_cpu_info()["brand_raw"]}
        record |= {name: version(name) for name in libraries} | {"results": rows}
        options.out.write_text(json.dumps(record, indent=1) + "\n")
    sys.exit(any(row["missed"] for row in rows))


if __name__ == "__main__":
    main()
