import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from sarl_bench.cli.main import main

CONTRIBUTING = Path(__file__).parents[2] / "CONTRIBUTING.md"


def test_list_answers_without_importing_torch():
    command = [sys.executable, "-X", "importtime", "-m", "sarl_bench", "list", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    names = json.loads(done.stdout)
    assert {"hopper", "sa-ppo-sgld", "rs-mad"} <= {
        *names["envs"],
        *names["agents"],
        *names["attacks"],
    }
    assert not re.search(r"\b(torch|numpy)\b", done.stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("score absent.model", "no file absent.model"),
        ("score empty", "empty is empty"),
        ("score .", "holds no .safetensors"),
        ("score AGENT --env walker2d", "Use --env hopper"),
        ("score AGENT --episodes 0", "episodes"),
        ("score AGENT --epsilon -1", "epsilon"),
        ("score AGENT --epsilon nan", "epsilon"),
        ("score AGENT --threat mine", "'own' or 'fixed'"),
        ("score AGENT --attacks rs-mat", "Did you mean 'rs-mad'"),
        ("score AGENT --attacks replay", "no adversary"),
        ("score AGENT --trace empty/t.npz", "not a writable folder"),
        ("train sa-ppo-sgdl hopper", "Did you mean 'sa-ppo-sgld'"),
        ("train ppo hopper --seeds 1000000000", "less than or equal to 1000"),
        ("train ppo hopper --steps 0", "steps"),
        ("train ppo hopper --set kappa", "name=value"),
        ("train ppo hopper --set simulators=7", "multiple of simulators"),
        ("train ppo hopper --set regularizer=lk", "Unknown regulariser"),
        ("train ppo hopper --workers 0", "workers"),
        ("train dqn hopper", "Choose a PPO or DDPG agent"),
        ("train ppo pong", "Choose a DQN agent"),
        ("train dqn CartPole-v1 --preset paper", "Use --preset short"),
        ("train ppo hopper --preset short", "no short preset"),
        ("train dqn pong --set replay_size=10000000 --steps 10000000", "the limit is 32"),
        ("score AGENT --env pong", "continuous actions, but pong has discrete"),
        ("score AGENT --attacks pgd10", "pgd10 attacks discrete actions"),
        ("record AGENT --out film.mp4", ".gif"),
        ("train ppo hopper --scheduler nonsense://", "No Dask scheduler"),
        ("reproduce --table 99", "no table 99"),
        ("reproduce --table 1 --env reacher", "hopper, humanoid, walker2d"),
        ("reproduce --released nowhere", "none of the authors' agents"),
        ("references ppo Pendulum-v1", "no standard radius"),
        ("leaderboard empty", "not a result file"),
        ("--plugin absent list", "No module named 'absent'"),
    ],
)
def test_bad_input_exits_with_status_2_and_a_message(
    arguments, message, vanilla, monkeypatch, capsys
):
    Path("empty").touch()
    words = [str(vanilla) if word == "AGENT" else word for word in arguments.split()]
    monkeypatch.setattr(sys, "argv", ["sarl-bench", *words])
    with pytest.raises(SystemExit) as stop:
        main()
    printed = capsys.readouterr()
    assert (stop.value.code, printed.out) == (2, "")
    assert message in printed.err


def test_reproduce_prints_one_object_and_writes_every_format(cli):
    done = cli(
        "reproduce",
        "--table",
        8,
        "--env",
        "Hopper",
        "--agent",
        "ppo",
        "--retrain",
        "none",
        "--json",
    )
    cells = json.loads(done.stdout)["cells"]
    assert [(c["attack"], c["source"], c["published"]) for c in cells] == [
        ("none", "stored", 32.16),
    ]
    assert list(pd.read_csv("results/table-8.csv")["mean"]) == pytest.approx(
        [c["mean"] for c in cells]
    )
    for text in (
        done.stderr,
        *(Path(f"results/table-8.{kind}").read_text() for kind in ("md", "tex")),
        Path("results/report.html").read_text(),
    ):
        assert "paper 32.2" in text
        assert cells[0]["verdict"] in text


def test_the_contributing_guides_defense_reaches_the_leaderboard(cli):
    guide = CONTRIBUTING.read_text().split("## Add a defense")[1]
    Path("margin.py").write_text(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1])
    train, score, leaderboard = re.search(r"```sh\n(.*?)```", guide, re.DOTALL)[1].splitlines()
    cli(*shlex.split(train)[1:], "--steps", 2048)
    cli(*shlex.split(score)[1:], "--budget", 0.001, "--episodes", 2, "--attacks", "none,search")
    rows = json.loads(cli(*shlex.split(leaderboard)[1:], "--json").stdout)["entries"]
    (mine,) = (row for row in rows if row["yours"])
    assert (mine["name"], mine["seeds"]) == ("margin-ppo", 3)
    Path("test_mine.py").write_text("def test_it(sarl_agent): ...\n")
    command = [sys.executable, "-m", "pytest", "--sarl-plugin", "margin.py", "--collect-only", "-q"]
    assert "test_it[margin-ppo]" in subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize("source", ["import gone", "def upward(:", "raise SystemExit(0)"])
def test_a_broken_package_is_named_even_if_the_command_does_not_use_it(cli, vanilla, source):
    Path("extra.py").write_text(source)
    info = Path("extra-1.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sarl_bench.attacks]\nupward = extra:upward\n")
    refusal = cli("score", vanilla, "--attacks", "none", status=2).stderr
    assert "'upward' cannot be imported from extra:upward" in refusal


def test_an_installed_package_registers_through_entry_points(cli):
    info = Path("extra-1.0.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: extra\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[sarl_bench.attacks]\nupward = extra:upward\n")
    Path("extra.py").write_text("def upward(target):\n    return lambda view: view.box.at(1)\n")
    Path("lean.py").write_text("print('noise')\ndef policy(obs):\n    return obs[..., 1:2]\n")
    options = ["--env", "inverted-pendulum", "--attacks", "upward", "--episodes", 2, "--json"]
    assert (
        json.loads(cli("score", "lean:policy", *options).stdout)["worst"]["fixed"]["attack"]
        == "upward"
    )
