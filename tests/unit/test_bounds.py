import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from sarl_bench.perturb.bounds import crown, crown_ibp, ibp
from sarl_bench.perturb.box import Box, uniform_from_normal
from sarl_bench.perturb.relaxations import enclosing_lines, tangent_slope
from sarl_bench.perturb.search import Search
from sarl_bench.policies.layers import Linear
from sarl_bench.policies.network import Network, activate

METHODS = [ibp, crown_ibp, crown, lambda network, box: crown_ibp(network, box, 0.3)]


def random_case(seed, sizes, activation="tanh", gain=1.0, radius=0.1, squash=False):
    rng = torch.Generator().manual_seed(seed)

    def normal(*shape):
        return torch.randn(shape, generator=rng, dtype=torch.float64)

    layers = [Linear(gain * normal(2, o, i), normal(2, o)) for i, o in itertools.pairwise(sizes)]
    box = Box(normal(2, 5, sizes[0]), radius * normal(sizes[0]).abs())
    return Network(tuple(layers), activation, squash), box, normal


@given(
    seed=st.integers(0, 10**6),
    sizes=st.lists(st.integers(1, 7), min_size=2, max_size=5),
    activation=st.sampled_from(["tanh", "relu"]),
    gain=st.sampled_from([0.1, 1.0, 5.0]),
    radius=st.sampled_from([0, 1e-6, 0.01, 0.3, 20]),
    squash=st.booleans(),
)
def test_bounds_hold_for_sampled_and_searched_points(seed, sizes, activation, gain, radius, squash):
    network, box, normal = random_case(seed, sizes, activation, gain, radius, squash)
    noise = normal(60, *box.center.shape)
    points = [*box.at(noise[:30].sign()), *box.at(uniform_from_normal(noise[30:]))]
    points += [
        Search().maximize(lambda x, s=s: s * network(x)[..., 0], box, noise) for s in (1, -1)
    ]
    outputs = torch.stack([network(x) for x in points])
    for method in METHODS:
        lower, upper = method(network, box)
        assert (lower - 1e-8 <= outputs).all()
        assert (outputs <= upper + 1e-8).all()


@pytest.mark.parametrize("method", METHODS)
def test_bounds_are_exact_for_a_linear_map_and_for_a_point(method):
    linear, box, _ = random_case(0, [3, 2])
    corners = torch.tensor(list(itertools.product([-1.0, 1.0], repeat=3)))
    outputs = torch.stack([linear(box.at(corner)) for corner in corners])
    torch.testing.assert_close(tuple(method(linear, box)), tuple(outputs.aminmax(dim=0)))
    deep, point, _ = random_case(1, [3, 6, 6, 2], radius=0)
    torch.testing.assert_close(tuple(method(deep, point)), (deep(point.center),) * 2)


def test_crown_approaches_the_first_order_change_in_a_small_box():
    network, box, _ = random_case(2, [4, 16, 16, 1], radius=1e-3)
    x = box.center.clone().requires_grad_()
    (slope,) = torch.autograd.grad(network(x).sum(), x)
    lower, upper = crown(network, box)
    expected = 2 * (slope.abs() * box.radius).sum(-1, keepdim=True)
    torch.testing.assert_close(upper - lower, expected, rtol=0.1, atol=1e-4)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_lines_enclose_the_activation_on_every_interval(activation):
    reach = torch.logspace(-7, 3, 60, dtype=torch.float64)
    ends = torch.cat([-reach.flip(0), torch.zeros(1), reach])
    lower, upper = torch.combinations(ends, with_replacement=True).T
    x = torch.lerp(lower, upper, torch.linspace(0, 1, 201, dtype=torch.float64)[:, None])
    below, above = enclosing_lines(activation, lower, upper)
    assert (below.slope * x + below.intercept <= activate(activation, x) + 1e-11).all()
    assert (above.slope * x + above.intercept >= activate(activation, x) - 1e-11).all()


def test_tangent_slope_is_at_least_the_exact_one_and_within_one_percent():
    for reach in np.geomspace(0.02, 1e6, 500):
        touch = brentq(
            lambda d, r=reach: np.tanh(d) + np.tanh(r) - (d + r) / np.cosh(d) ** 2,
            0,
            30,
            xtol=1e-14,
        )
        ratio = float(tangent_slope(torch.tensor(reach))) * np.cosh(touch) ** 2
        assert 1 - 1e-10 <= ratio <= 1.01


def test_mixed_bounds_have_the_gradients_of_finite_differences():
    network, box, _ = random_case(3, [2, 3, 3, 2], radius=0.5)

    def bounds(*parameters):
        tensors = dict(zip(network.tensors(), parameters, strict=True))
        return tuple(crown_ibp(Network.from_tensors(tensors), box, 0.4))

    assert torch.autograd.gradcheck(bounds, [p.requires_grad_() for p in network.parameters()])


@pytest.mark.parametrize(
    "search", [Search(), Search(10, "corner", 1e-5), Search(2, "center", step_size=1)]
)
def test_search_nearly_reaches_the_best_corner_of_a_linear_objective(search):
    linear, box, normal = random_case(4, [6, 1], gain=100)
    found = search.maximize(lambda x: linear(x)[..., 0], box, normal(11, *box.center.shape))
    gain = (linear(found) - linear(box.center)) / (ibp(linear, box).upper - linear(box.center))
    assert 0.89 <= gain.min() <= gain.max() <= 1 + 1e-9


def test_the_unsigned_step_is_the_papers_langevin_step():
    linear, box, normal = random_case(5, [3, 1], gain=0.01, radius=10)
    noise, eta = normal(2, *box.center.shape), 0.01 * box.radius
    search = Search(1, "center", temperature=1e-3, signed=False, step_size=0.01)
    expected = box.center + eta * linear.layers[0].weight + (2e-3 * eta).sqrt() * noise[1]
    torch.testing.assert_close(search.maximize(lambda x: linear(x)[..., 0], box, noise), expected)


def test_crown_is_the_same_in_either_order_of_its_products(monkeypatch):
    network = Network.orthogonal([5, 60, 70, 2], 1.0, [torch.Generator().manual_seed(0)])
    box = Box(torch.randn(1, 4, 5, generator=torch.Generator().manual_seed(1)), torch.tensor(0.1))
    wide = crown(network, box)
    monkeypatch.setattr("sarl_bench.perturb.bounds._MANY_FUNCTIONS", 10**9)
    torch.testing.assert_close(tuple(wide), tuple(crown(network, box)))
