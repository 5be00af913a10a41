"""Our own readers, on files with one part replaced by anything: a result or a message."""

import json
from contextlib import suppress
from pathlib import Path

import safetensors.torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sarl_bench
from sarl_bench.evaluation.results import Scores
from sarl_bench.evaluation.scorecard import Scorecard
from sarl_bench.evaluation.standings import standings
from sarl_bench.files import shipped_references
from sarl_bench.policies.agent_file import read_safetensors
from sarl_bench.tasks.store import Store

ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)
PROBLEM = {
    "format": 1,
    "gamma": 0.5,
    "transitions": [["a", "go", "b", 1, 1], ["b", "go", "a", 1, 0]],
    "perturbations": {"a": ["a", "b"]},
    "policies": [{"a": "go", "b": {"go": 1}}],
}
fuzzed = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)


def spoiled(data, value):
    if not (isinstance(value, dict | list) and value) or data.draw(st.integers(0, 5)) == 5:
        return data.draw(ANYTHING)
    copy = value.copy()
    key = data.draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = spoiled(data, copy[key])
    return copy


def write(data, value):
    Path("fuzzed.json").write_text(json.dumps(spoiled(data, value)))
    return Path("fuzzed.json")


@fuzzed
@given(st.data())
def test_a_tabular_problem(data):
    with suppress(sarl_bench.SarlError):
        for row in sarl_bench.solve_tabular(str(write(data, PROBLEM))).policies:
            assert all(abs(value) < float("inf") for value in row.worst_case_value)


@fuzzed
@given(st.data())
def test_a_result_file(data):
    entry = json.loads(min((shipped_references() / "leaderboard").iterdir()).read_text())
    with suppress(sarl_bench.SarlError):
        (row,) = standings([], [Scorecard.read(write(data, entry))])
        assert row.command.startswith("sarl-bench score")


@fuzzed
@given(st.data())
def test_an_agent_files_header(vanilla, data):
    tensors, metadata = read_safetensors(vanilla)
    header = json.dumps(spoiled(data, json.loads(metadata["sarl_bench"])))
    safetensors.torch.save_file(tensors, "fuzzed.safetensors", {"sarl_bench": header})
    with suppress(sarl_bench.SarlError):
        assert sarl_bench.load("fuzzed.safetensors").observation_size == 11


@fuzzed
@given(st.data())
def test_a_stored_result(data):
    store, scores = Store(Path.cwd()), Scores(results=[], metrics={"kl-bound": 2.0})
    store.write("fuzzed", scores)
    write(data, json.loads(Path("fuzzed.json").read_text()))
    assert store.read("fuzzed", Scores) in (None, scores)
