"""`summarize.py RAW.json OUT.json`: pytest-benchmark's output as a short record, with a plot."""

import json
import sys
from importlib.metadata import version
from pathlib import Path

from matplotlib.figure import Figure

MARKS = {
    "eager": ("plain eager PyTorch", "s", "#e08214"),
    "auto_lirpa": ("auto_LiRPA", "^", "#c0392b"),
    "limit": ("arithmetic limit", "|", "black"),
}


def row(benchmark):
    """Each ratio is that one's time over ours."""
    notes, seconds = benchmark["extra_info"], benchmark["stats"]["min"]
    ratios = {name: float(f"{notes[name] / seconds:.3g}") for name in MARKS if notes.get(name)}
    name = benchmark["name"].removeprefix("test_").replace("[", " ").rstrip("]")
    return {"name": name, "states_per_second": round(notes["states"] / seconds), **ratios}


def plot(rows, title):
    figure = Figure((9, 1.2 + 0.2 * len(rows)), layout="constrained")
    axes, speeds = figure.subplots(), [row["states_per_second"] for row in rows]
    axes.plot(speeds, range(len(rows)), "o", color="#2f6db5", label="sarl-bench")
    for key, (label, marker, color) in MARKS.items():
        theirs = [row["states_per_second"] / row.get(key, float("nan")) for row in rows]
        axes.plot(theirs, range(len(rows)), marker, color=color, label=label)
    axes.set_yticks(range(len(rows)), [row["name"] for row in rows], fontsize=8)
    axes.set(xscale="log", xlabel=f"states a second, {title}", ylim=(len(rows), -1))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


if __name__ == "__main__":
    raw, out = json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2])
    cpu, rows = raw["machine_info"]["cpu"]["brand_raw"], list(map(row, raw["benchmarks"]))
    record = {"format": 1, "cpu": cpu, "torch": version("torch"), "results": rows}
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(json.dumps(record, indent=1) + "\n")
    plot(rows, f"one core of {cpu}").savefig(out.with_suffix(".png"), dpi=100)
    for entry in rows:
        print(*(f"{key}={value}" for key, value in entry.items()))
