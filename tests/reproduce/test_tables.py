"""One task a row: `pytest tests/reproduce -k "hopper and sgld"`.

Stored agents always run. `--sarl-retrain` and `--sarl-released FOLDER` add the other rows.
"""

import sarl_bench


def test_row(sarl_row, sarl_cells):
    assert all(cell.mean is not None for cell in sarl_cells)
    assert [cell for cell in sarl_cells if cell.verdict == "fail"] == []
    assert any(cell.verdict == "pass" for cell in sarl_cells)


def test_agent_trains_and_scores(sarl_agent):
    """Covers registered agents too: add `--sarl-plugin FILE`."""
    (path,) = sarl_bench.train(sarl_agent, "inverted-pendulum", steps=200, workers=1).agents
    card = sarl_bench.score(path, attacks="none,mad", episodes=2, threat="own", workers=1)
    assert card.name == sarl_agent
    assert 1 <= card.worst_return <= card.clean_return <= 1000
