"""The two baselines: no perturbation, and uniform noise."""

from sarl_bench.attacks.target import Target
from sarl_bench.perturb.box import uniform_from_normal
from sarl_bench.player import Adversary


def none(target: Target) -> Adversary:
    return lambda view: view.box.center


def random(target: Target) -> Adversary:
    return lambda view: view.box.at(uniform_from_normal(view.noise()[0]))
