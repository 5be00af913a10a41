"""How far an action can move within the box: it tells SA agents from vanilla ones in one seed."""

import math

from torch import Tensor

from sarl_bench.attacks.mad import largest_change
from sarl_bench.perturb.search import Search
from sarl_bench.player import View

_ATTACK = largest_change(Search(start="corner", step_size=0.25))
_EVERY = 10


class SmoothnessProbe:
    """An adversary that shows the truth, and notes at every tenth step what it could have done."""

    def __init__(self) -> None:
        self._total, self._states, self._calls = 0.0, 0, 0

    def __call__(self, view: View) -> Tensor:
        if self._calls % _EVERY == 0:
            change = (view.act(_ATTACK(view)) - view.act(view.box.center)).square().sum(-1)
            self._total += float(change[view.running].sum())
            self._states += int(view.running.sum())
        self._calls += 1
        return view.box.center

    @property
    def log_smoothness(self) -> float:
        """log10 of the mean, over the states so far, of the largest |pi(x) - pi(s)|^2 found."""
        return math.log10(self._total / self._states + 1e-30)
