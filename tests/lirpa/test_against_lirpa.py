"""Run with `nox -s lirpa`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch

import sarl_bench
from sarl_bench.evaluation.certificates import largest_changes
from sarl_bench.perturb.bounds import crown, crown_ibp, ibp, lead_bound
from sarl_bench.perturb.box import Box
from sarl_bench.perturb.lirpa import lirpa_bounds
from sarl_bench.perturb.relaxations import LINES, Line
from sarl_bench.perturb.search import Search
from sarl_bench.policies.network import Network
from sarl_bench.policies.released_dqn import released_dqn_agent
from sarl_bench.user_code import import_policy

NETWORKS = Path(__file__).with_name("networks.py")
OURS = {"ibp": ibp, "crown-ibp": crown_ibp, "crown": crown}


def with_direct_chords(lower, upper, ours=LINES["tanh"]):
    """Release 0.3 draws a chord across zero where it can; we and the paper's release do not."""
    slope = (upper.tanh() - lower.tanh()) / (upper - lower)
    chord, crossing = Line(slope, lower.tanh() - slope * lower), (lower < 0) & (upper > 0)
    return [
        Line(
            *map(
                partial(torch.where, crossing & (slope < end.cosh() ** -2)),
                chord,
                line,
                strict=True,
            )
        )
        for line, end in zip(ours(lower, upper), (lower, upper), strict=True)
    ]


@pytest.mark.parametrize("method", OURS)
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_our_bounds_equal_auto_lirpas(activation, method, monkeypatch):
    monkeypatch.setitem(LINES, "tanh", with_direct_chords)
    torch.manual_seed(0)
    factory = f"{NETWORKS}:{activation}"
    weights = {name: 2 * w for name, w in import_policy(factory, None).state_dict().items()}
    box = Box(torch.randn(1, 64, 11), 0.15 * torch.rand(11))
    ours = OURS[method](Network.from_torch_layers(weights, "024", activation), box)
    theirs = lirpa_bounds(factory, weights, box, method)
    if activation == "relu" or method == "ibp":
        torch.testing.assert_close(tuple(ours), tuple(theirs), atol=1e-4, rtol=1e-4)
    else:
        # Its table of tangents and our formula for them each err a little, on the sound side.
        width = theirs.upper - theirs.lower
        for our_end, their_end in zip(ours, theirs, strict=True):
            assert ((our_end - their_end).abs() / width).max() < 0.005


def test_the_adapter_certifies_a_network_that_we_do_not_cover():
    torch.manual_seed(0)
    agent = sarl_bench.load(f"{NETWORKS}:sigmoid", "hopper")
    box, policy = Box(torch.randn(1, 20, 11), torch.full((11,), 0.1)), agent.actor.policy
    worst = Search().maximize(lambda x: policy(x)[..., 0], box, torch.randn(1, 1, 20, 11))
    found = (policy(worst) - policy(box.center))[0, :, 0]
    bound = largest_changes(agent, box.center[0], box.radius, "crown")[:, 0]
    assert (found <= bound).all()
    assert (bound < 2 * found).all()
    done = sarl_bench.certify(f"{NETWORKS}:sigmoid", "hopper", episodes=2, method="ibp")
    assert done.certificates["l2-bound"] > 0


@pytest.mark.parametrize("method", ["ibp", "crown-ibp"])
def test_convolutions_and_the_dueling_head_agree_with_auto_lirpa(method):
    torch.manual_seed(0)
    weights = import_policy(f"{NETWORKS}:Margins", None).state_dict()
    q = released_dqn_agent(weights, "cnn.", "").actor
    frames = torch.rand(1, 3, 84 * 84).round(decimals=1)
    box = Box(frames, torch.tensor(1 / 255), (torch.tensor(0.0), torch.tensor(1.0)))
    margins = lirpa_bounds(f"{NETWORKS}:Margins", weights, box, method, (1, 84, 84))
    del weights["subtract.weight"]
    values = lirpa_bounds(f"{NETWORKS}:Dueling", weights, box, method, (1, 84, 84))
    lead = lead_bound(q, box, torch.eye(4)[0].expand(1, 3, 4), None if method == "ibp" else 0.0)
    ours = OURS[method](q, box)
    if method == "crown-ibp":
        torch.testing.assert_close(tuple(ours), tuple(values), atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(lead, margins.upper.amax(-1), atol=1e-4, rtol=1e-4)
    else:
        # We fold the head into one layer, which loses less than an interval after each part.
        assert ((values.lower <= ours.lower) & (ours.upper <= values.upper)).all()
        assert (lead <= margins.upper.amax(-1)).all()
        body = replace(q, layers=q.layers[:3])
        cnn = {name[4:]: weight for name, weight in weights.items() if name.startswith("cnn.")}
        theirs = lirpa_bounds(f"{NETWORKS}:convolutions", cnn, box, method, (1, 84, 84))
        for our_end, their_end in zip(ibp(body, box), theirs, strict=True):
            reordered = our_end.relu().unflatten(2, (49, 5)).mT.flatten(2)
            torch.testing.assert_close(reordered, their_end, atol=1e-5, rtol=1e-4)
