from types import SimpleNamespace

import pytest

import sarl_bench
from sarl_bench.compute import Compute
from sarl_bench.envs.lookup import get_environment
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.progress import Display, seconds_left


@pytest.mark.parametrize("resumed", [0, 0.5])
@pytest.mark.parametrize("true_total", [300, 1000, 3000])
def test_the_time_left_starts_at_the_estimate_and_then_follows_the_pace(true_total, resumed):
    assert seconds_left(1000, resumed, resumed, 0) == pytest.approx(1000 * (1 - resumed))
    a_quarter_later = seconds_left(1000, resumed + 0.25, resumed, true_total / 4)
    assert a_quarter_later == pytest.approx((0.75 - resumed) * true_total, rel=0.4)


@pytest.mark.parametrize("agent", ["ppo", "ddpg"])
def test_attacks_are_given_the_same_time_before_training_as_after(agent):
    env, recipe = get_environment("hopper"), sarl_bench.recipe(agent, "hopper").changed(steps=100)
    trained, battery = recipe.trainer(env, [0], Compute()).agent(0, agent), Battery(("none", "rs"))
    assert battery.seconds_after(recipe, env) == battery.seconds_for(trained, env)


def test_a_resumed_run_does_not_take_its_checkpoint_for_speed(monkeypatch, capsys):
    monkeypatch.setattr("sarl_bench.tasks.progress._LOG_EVERY_SECONDS", -1)
    task = SimpleNamespace(key="a", kind="score", label="a", seconds=7200)
    display = Display([task], 0, workers=1)
    display.update(task, 0)
    display.update(task, 0.5)
    assert capsys.readouterr().err.endswith("50% done, about 1:00:00 left\n")
