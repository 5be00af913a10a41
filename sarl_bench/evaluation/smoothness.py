"""How far an action can move within the box: it tells SA agents from vanilla ones in one seed."""

import math
from dataclasses import replace

from torch import Tensor

from sarl_bench.attacks.mad import largest_change
from sarl_bench.attacks.target import Target
from sarl_bench.evaluation.episodes import reported_returns
from sarl_bench.perturb.search import Search
from sarl_bench.player import View

_EPISODES = 10
_EVERY = 10


def log_smoothness(target: Target) -> float:
    """log10 of the mean, along unattacked episodes, of the largest |pi(x) - pi(s)|^2 found."""
    attack = largest_change(Search(start="corner", step_size=0.25))
    total, states, calls = 0.0, 0, 0

    def probe(view: View) -> Tensor:
        nonlocal total, states, calls
        if calls % _EVERY == 0:
            change = (view.act(attack(view)) - view.act(view.box.center)).square().sum(-1)
            total += float(change[view.running].sum())
            states += int(view.running.sum())
        calls += 1
        return view.box.center

    # Always the same episodes: short ones give so few states that others move the result by 0.1.
    reported_returns(replace(target, seed=0), probe, _EPISODES)
    return math.log10(total / states + 1e-30)
