"""One task a row: `pytest tests/reproduce -k "hopper and sgld"`.

A few stored agents always run, and `-k` picks any. `--sarl-retrain` and `--sarl-released FOLDER`
add the other rows.
"""

import pytest

import sarl_bench

ALWAYS = {("hopper", "sa-ppo-sgld"), ("walker2d", "sa-ppo-convex"), ("pong", "dqn")}


def test_row(sarl_row, request):
    slow = sarl_row.source == "stored" and sarl_row[1:] not in ALWAYS
    if slow and not request.config.getoption("keyword"):
        pytest.skip("all stored rows together take too long; select this one with -k")
    sarl_cells = request.getfixturevalue("sarl_cells")
    assert all(cell.mean is not None for cell in sarl_cells)
    assert [cell for cell in sarl_cells if cell.verdict == "fail"] == []
    assert any(cell.verdict == "pass" for cell in sarl_cells)


def takes_discrete_actions(agent):
    try:
        return sarl_bench.recipe(agent, "CartPole-v1").discrete
    except sarl_bench.InputError:
        return False


def test_agent_trains_and_scores(sarl_agent):
    """Covers registered agents too: add `--sarl-plugin FILE`."""
    discrete = takes_discrete_actions(sarl_agent)
    env, attack = ("CartPole-v1", "pgd10") if discrete else ("inverted-pendulum", "mad")
    (path,) = sarl_bench.train(
        sarl_agent, env, steps=200, settings={"epsilon": 0.3}, workers=1
    ).agents
    card = sarl_bench.score(path, attacks=["none", attack], episodes=2, epsilon=0.3, workers=1)
    assert card.name == sarl_agent
    assert 1 <= card.worst_return <= card.clean_return <= 1000
