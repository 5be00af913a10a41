from contextlib import nullcontext

import pytest
import torch

import sarl_bench
from sarl_bench.algorithms.ppo_learner import PpoLearner
from sarl_bench.compute import Compute, compiler_available
from sarl_bench.envs.lookup import get_environment
from sarl_bench.kernel import Kernel
from sarl_bench.mixed_precision import RoundedProducts
from sarl_bench.randomness import Streams
from sarl_bench.tasks.runner import Runner


def factors(rows, inner, columns):
    rng = torch.Generator().manual_seed(0)
    return torch.randn(1, rows, inner, generator=rng), torch.randn(1, inner, columns, generator=rng)


@pytest.mark.parametrize("sides", [(64, 64, 64), (400, 376, 63)])
def test_small_and_thin_products_stay_exact(sides):
    with RoundedProducts():
        product = torch.bmm(*factors(*sides))
    assert torch.equal(product, torch.bmm(*factors(*sides)))


def test_a_kernel_rounds_only_with_leave_from_its_caller_and_the_processor(monkeypatch):
    def interpret(graph, held, _arguments):
        return lambda inputs: graph(*held, *inputs)

    monkeypatch.setattr("sarl_bench.kernel._build_for_cpu", interpret)
    left, right = factors(300, 400, 64)
    exact = left.double() @ right.double()

    def error(may_round, bfloat16):
        compute = Compute(compiled=True, bfloat16=bfloat16)
        (product,) = Kernel(lambda x: (torch.bmm(left, x),), compute, may_round)(right)
        return (product - exact).norm() / exact.norm()

    assert max(error(True, False), error(False, True)) < 1e-6
    assert 1e-4 < error(True, True) < 2**-8


@pytest.mark.parametrize("agent", ["ddpg", "sa-ddpg-sgld", "sa-ddpg-convex"])
def test_rounding_moves_a_gradient_far_less_than_another_minibatch_does(agent):
    def gradients(precision, first_row):
        recipe = sarl_bench.recipe(agent, "hopper").changed(steps=200)
        learner = recipe.trainer(get_environment("hopper"), [0], Compute()).learner
        learner.replay.normal_(generator=torch.Generator().manual_seed(0))
        with precision, torch.no_grad():
            learner.learn(first_row + torch.arange(64)[None], 1.0)
        # After one step, Adam's first moment of the large layer is a tenth of its gradient.
        return torch.stack([learner.state()[f"{name}.8"] for name in ("actor", "critic")])

    exact = gradients(nullcontext(), 0)
    rounding, sampling = (
        (other - exact).flatten(1).norm(dim=1)
        for other in (gradients(RoundedProducts(), 0), gradients(nullcontext(), 100))
    )
    assert (rounding > 0).all()
    assert (rounding < sampling / 5).all()


def convex_ppo_step(precision, kappa, growth, first_row=0):
    """The loss and the first layer's gradient, on minibatches large enough to round anywhere."""
    recipe = sarl_bench.recipe("sa-ppo-convex", "humanoid")
    recipe = recipe.changed(steps_per_iteration=256, minibatches=2, kappa=kappa)
    learner = PpoLearner([recipe], Streams([0]), (376, 17), Compute())
    learner._table.normal_(generator=torch.Generator().manual_seed(0))
    learner._table[..., -1] = 1
    rows = first_row + torch.arange(128)[None]
    with precision, torch.no_grad():
        (loss,) = learner._update("mixed", rows, torch.tensor([0, growth]))
    return loss, learner.state()["policy.7"]


def test_the_likelihoods_and_values_of_ppo_stay_exact():
    rounded, exact = (convex_ppo_step(p, 0, 0.5)[0] for p in (RoundedProducts(), nullcontext()))
    assert torch.equal(rounded, exact)


# A huge kappa leaves only the bounds' gradient. In a tiny box that is noisy, but also tiny.
@pytest.mark.parametrize(("kappa", "growth"), [(1e6, 0.1), (1e6, 0.9), (1, 0.001)])
def test_rounded_bounds_move_the_gradient_of_ppo_far_less_than_another_minibatch(kappa, growth):
    exact = convex_ppo_step(nullcontext(), kappa, growth)[1]
    rounding = (convex_ppo_step(RoundedProducts(), kappa, growth)[1] - exact).norm()
    sampling = (convex_ppo_step(nullcontext(), kappa, growth, 128)[1] - exact).norm()
    assert 0 < rounding < sampling / 5


def test_work_that_leaves_this_processor_is_not_rounded(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    assert Runner.configured().compute.bfloat16 == compiler_available()
    assert not Compute(bfloat16=True, spare_gpu=True).for_cost(1e4).bfloat16
    monkeypatch.setattr("sarl_bench.tasks.runner.check_installed", lambda: None)
    assert not Runner.configured(scheduler="a cluster").compute.bfloat16
