import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sarl_bench
from sarl_bench.errors import InputError
from sarl_bench.tabular import theorems
from sarl_bench.tabular.solver import performance_bound, values, worst_case

G = 0.99
FILE = {
    "gamma": 0.5,
    "transitions": [
        ["a", "go", "b", 1, 1],
        ["a", "wait", "a", 1, 0],
        ["b", "go", "a", 1, 0],
        ["b", "wait", "b", 1, 2],
    ],
    "perturbations": {"a": ["a", "b"]},
    "policies": [{"a": "go", "b": {"wait": 1}}],
}


def linear_solve(problem, policy):
    size = len(problem.states)
    moves = np.einsum("sa,sat->st", policy, problem.transitions.toarray().reshape(size, -1, size))
    return np.linalg.solve(np.eye(size) - problem.gamma * moves, (policy * problem.rewards).sum(1))


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 3), st.integers(1, 3))
def test_the_worst_case_equals_brute_force_over_all_adversaries(seed, states, actions, shown):
    rng = np.random.default_rng(seed)
    problem = theorems.random_problem(rng, states, actions, shown)
    policy = rng.dirichlet(np.ones(actions), states)
    adversaries = list(map(list, itertools.product(*np.split(problem.shown, problem.starts[1:]))))
    every = np.array([linear_solve(problem, policy[adversary]) for adversary in adversaries])
    worst = worst_case(problem, policy)
    np.testing.assert_allclose(worst.value, every.min(0), atol=1e-9)
    np.testing.assert_allclose(
        linear_solve(problem, policy[worst.adversary]), worst.value, atol=1e-9
    )
    np.testing.assert_allclose((policy[worst.adversary] * worst.q).sum(1), worst.value, atol=1e-9)
    np.testing.assert_allclose(values(problem, policy, adversaries[-1]), every[-1], atol=1e-9)


def test_the_command_gives_every_value_of_the_example(cli):
    solved = json.loads(cli("tabular", "--json").stdout)
    rows = {tuple(row["policy"]): row for row in solved["policies"]}
    cycle = np.array([1, G**2, G]) / (1 - G**3)
    for policy, value, worst in [
        ((0, 1, 1), [100] * 3, [0] * 3),
        ((1, 1, 1), [0, 100, 100], [0, 100, 100]),
        ((0, 0, 0), cycle, cycle),
        ((0.5, 0.5, 0.5), [50] * 3, [50] * 3),
        ((0.4, 0.6, 0.6), [60] * 3, [40] * 3),
    ]:
        row = rows.pop(policy)
        np.testing.assert_allclose(
            [row["value"], row["worst_case_value"]], [value, worst], atol=1e-7
        )
    np.testing.assert_allclose(
        [row["worst_case_value"] for row in rows.values()], np.zeros((5, 3)), atol=1e-7
    )
    assert [evidence["holds"] for evidence in solved["theorems"]] == [True] * 3
    assert Path("results/policy-space.png").exists()


def test_the_safe_bound_holds_on_thousands_of_problems():
    assert 0.1 < theorems.largest_bound_ratio(2000) <= 1


def test_the_printed_constant_fails_and_the_safe_one_becomes_tight():
    assert performance_bound(*theorems.counterexample()) == pytest.approx((8 / 11, 0.1, 0.6, 0.8))
    tight = performance_bound(*theorems.counterexample(delta=1e-4))
    assert 0.999 < tight.loss / tight.safe <= 1


def test_ten_thousand_states_reach_a_fixed_point():
    rng = np.random.default_rng(0)
    problem, policy = theorems.random_problem(rng, 10_000, 4, 10), rng.dirichlet([1] * 4, 10_000)
    worst = worst_case(problem, policy)
    outcomes = np.einsum("ska,sa->sk", policy[problem.shown.reshape(-1, 10)], worst.q)
    np.testing.assert_allclose(outcomes.min(1), worst.value, atol=1e-9)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_solved(encoding):
    Path("p.json").write_text(json.dumps(FILE), encoding)
    (row,) = sarl_bench.solve_tabular("p.json").policies
    assert (row.value, row.worst_case_value, row.adversary) == ([3, 4], [0, 4], ["b", "b"])


def test_a_toy_text_task_has_its_known_optimum():
    best, _ = sarl_bench.solve_tabular("CliffWalking-v1", gamma=0.9).policies
    assert best.value[36] == pytest.approx(-(1 - 0.9**13) / 0.1)
    assert best.worst_case_value[36] < best.value[36]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gamma": 1}, "gamma is 1"),
        ({"perturbations": {"b": []}}, "set of state b is empty"),
        ({"perturbations": {"b": ["c"]}}, "unknown state 'c'"),
        ({"transitions": [["a", "Go ", "b", 1, 0], ["b", "go", "a", 1, 0]]}, "'Go ', 'go'"),
        ({"policies": [{"a": "run"}]}, "action 'run'"),
        ({"transitions": [["a", "go", "a", 0.9, 0]]}, "state a, action go sum to 0.9"),
        ({"transitions": [["a", "go", "a", -1, 0]]}, "bad probability"),
        ({"transitions": [["a", "go"]]}, "transitions"),
        ({"policies": [{"a": "go"}]}, "of state b sum to 0"),
    ],
)
def test_a_bad_entry_is_named(change, message):
    Path("p.json").write_text(json.dumps(FILE | change))
    with pytest.raises(InputError, match=message):
        sarl_bench.solve_tabular("p.json")
