"""What can be checked of the GPU's code without one."""

import pytest
import torch

import sarl_bench
from sarl_bench.compute import Compute
from sarl_bench.envs.lookup import get_environment

# Like a GPU's, these tensors refuse to meet the CPU's. They hold no values, so reading one fails.
ELSEWHERE = Compute().model_copy(update={"device": "meta"})
GROWTHS = (0.0, 0.5, 1.0)


@pytest.mark.parametrize("agent", ["sa-ddpg-sgld", "sa-ddpg-convex"])
def test_a_ddpg_update_stays_on_its_device_and_never_waits_for_it(agent):
    recipe = sarl_bench.recipe(agent, "hopper").changed(steps=100)
    learner = recipe.trainer(get_environment("hopper"), [0, 1], ELSEWHERE).learner
    for growth in GROWTHS:
        learner.learn(torch.zeros(2, 64, dtype=torch.long, device="meta"), growth)
    assert all(tensor.is_meta for tensor in learner.state().values())


@pytest.mark.parametrize("preset", ["short", "paper"])
@pytest.mark.parametrize("agent", ["sa-dqn-pgd", "sa-dqn-convex"])
def test_a_dqn_update_stays_on_its_device_and_never_waits_for_it(agent, preset):
    recipe = sarl_bench.recipe(agent, "pong", preset).changed(normalize=False, simulators=1)
    learner = recipe.trainer(get_environment("pong"), [0], ELSEWHERE).learner
    for growth in GROWTHS:
        learner.learn(torch.zeros(1, recipe.batch_size, device="meta").double(), 0.5, growth)
    assert all(tensor.is_meta for tensor in learner.state().values())


def test_only_costly_training_moves_to_a_spare_gpu():
    def device(agent, env, **changes):
        cost = sarl_bench.recipe(agent, env).changed(**changes).cost(get_environment(env))
        return Compute(spare_gpu=True).for_cost(cost).device

    assert [device("ddpg", "hopper"), device("dqn", "pong")] == ["cuda", "cuda"]
    assert [device("ppo", "hopper"), device("ddpg", "hopper", hidden=(64, 64))] == ["cpu", "cpu"]
