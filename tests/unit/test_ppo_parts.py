import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence

from sarl_bench.algorithms import ppo_losses
from sarl_bench.algorithms.adam import Adam
from sarl_bench.perturb.box import Box
from sarl_bench.perturb.search import Search
from sarl_bench.policies.layers import Linear
from sarl_bench.policies.network import Network
from sarl_bench.policies.normalizer import RunningMoments
from sarl_bench.randomness import Streams
from sarl_bench.regularizers.distances import kl, twice_kl
from sarl_bench.regularizers.neighborhood import Neighborhood


def test_adam_equals_pytorchs_for_each_member():
    torch.manual_seed(0)
    ours, rates = torch.randn(2, 3, 4), torch.tensor([1e-2, 3e-4])
    theirs = [member.clone().requires_grad_() for member in ours]
    groups = [{"params": [p], "lr": float(rate)} for p, rate in zip(theirs, rates, strict=True)]
    adam, reference = Adam([ours], eps=1e-5), torch.optim.Adam(groups, eps=1e-5)
    for gradient in 1e-4 * torch.randn(30, 2, 3, 4):
        adam.step([gradient], rates)
        theirs[0].grad, theirs[1].grad = gradient
        reference.step()
    torch.testing.assert_close(ours, torch.stack(theirs).detach())


def test_adams_moments_never_turn_subnormal():
    adam = Adam([torch.ones(1, 40)], eps=1e-8)
    adam.step([torch.logspace(-39, 0, 40)[None]], torch.ones(1))
    for _ in range(1000):
        adam.step([torch.zeros(1, 40)], torch.ones(1))
        for tensor in adam.state().values():
            assert ((tensor == 0) | (tensor.abs() >= torch.finfo().tiny)).all()


@given(st.integers(0, 10**6))
def test_advantages_equal_their_definition(seed):
    rng = np.random.default_rng(seed)
    reward, value, done = rng.normal(size=12), rng.normal(size=13), rng.random(12) < 0.2
    delta = reward + 0.9 * value[1:] * ~done - value[:-1]
    expected = [
        sum((0.9 * 0.8) ** (k - t) * delta[k] for k in range(t, 12) if not done[t:k].any())
        for t in range(12)
    ]
    np.testing.assert_allclose(ppo_losses.advantages(reward, value, done, 0.9, 0.8), expected)


@given(st.lists(st.integers(1, 9), min_size=2, max_size=6))
def test_running_moments_equal_numpys(batches):
    data = 1e4 + np.random.default_rng(0).normal(size=(2, sum(batches), 3))
    moments = RunningMoments(2, 3)
    for batch in np.split(data, np.cumsum(batches)[:-1], axis=1):
        moments.update(batch)
    np.testing.assert_allclose(moments.mean[:, 0], data.mean(1))
    np.testing.assert_allclose(moments.std[:, 0], data.std(1, ddof=1) + 1e-8, rtol=1e-6)


def test_likelihood_ratios_equal_pytorchs():
    torch.manual_seed(0)
    action, means, log_stds = torch.randn(2, 5, 3), torch.randn(2, 2, 5, 3), torch.randn(2, 2, 1, 3)
    ours = ppo_losses.log_likelihood(action, means, log_stds)
    theirs = Normal(means, log_stds.exp()).log_prob(action).sum(-1)
    torch.testing.assert_close(ours[0] - ours[1], theirs[0] - theirs[1])


@pytest.mark.parametrize("search", [None, Search(20, "corner", 1e-12, step_size=0.5)])
def test_kl_of_a_linear_policy_has_its_closed_form(search):
    torch.manual_seed(0)
    weight = torch.tensor([[[2.0, -1.0, 0.5]]])
    network, std = Network((Linear(weight, torch.zeros(1, 1)),)), torch.tensor([[[0.5]]])
    x, noise = torch.randn(1, 4, 3), torch.randn(21, 1, 4, 3)
    around = Neighborhood(network, Box(x, torch.tensor(0.1)), network(x), std, search, noise, None)
    expected = kl_divergence(Normal(0.0, 0.5), Normal(0.1 * 3.5, 0.5)).expand(1, 4)
    torch.testing.assert_close(kl(around), expected)
    torch.testing.assert_close(twice_kl(around), 2 * expected)


def test_every_epoch_visits_every_row_and_members_have_their_own_streams():
    order = Streams([7, 8]).shuffles(rows=12, epochs=2, minibatches=3)
    for epoch in order.split(3):
        assert sorted(epoch[:, 1].flatten().tolist()) == list(range(12))
    assert torch.equal(order[:, 1], Streams([8]).shuffles(12, 2, 3)[:, 0])
    assert not torch.equal(order[:, 0], order[:, 1])
