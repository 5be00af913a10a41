import pytest

import sarl_bench
from sarl_bench.compute import Compute
from sarl_bench.envs.lookup import get_environment
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.progress import seconds_left


@pytest.mark.parametrize("true_total", [300, 1000, 3000])
def test_the_time_left_follows_the_pace_once_a_quarter_is_done(true_total):
    assert seconds_left(1000, 0, 0) == pytest.approx(1000)
    assert seconds_left(1000, 0.25, true_total / 4) == pytest.approx(0.75 * true_total, rel=0.4)
    assert seconds_left(1000, 1, true_total) == 0


@pytest.mark.parametrize("agent", ["ppo", "ddpg"])
def test_attacks_are_given_the_same_time_before_training_as_after(agent):
    env, recipe = get_environment("hopper"), sarl_bench.recipe(agent, "hopper").changed(steps=100)
    trained, battery = recipe.trainer(env, [0], Compute()).agent(0, agent), Battery(("none", "rs"))
    assert battery.seconds_after(recipe, env) == battery.seconds_for(trained, env)
