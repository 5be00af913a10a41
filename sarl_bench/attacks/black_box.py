"""A gradient-free attack: the search's directors, with an actor that only queries the policy."""

from dataclasses import replace

from sarl_bench.attacks.estimated_gradients import with_queried_gradients
from sarl_bench.attacks.search import search
from sarl_bench.attacks.target import Target
from sarl_bench.player import Adversary


def black_box(target: Target) -> Adversary:
    """If this beats the gradient attacks by much, the policy's gradients mislead."""
    directed = search(target)
    actor = with_queried_gradients(target.agent, target.radius).actor
    return lambda view: directed(replace(view, actor=actor))
