"""A regulariser's forward and backward pass: ours, and the same written in plain eager PyTorch."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import torch
from networks import SIZES, input_shape, plain_module

from sarl_bench.algorithms.adam import trainable
from sarl_bench.compute import Compute
from sarl_bench.kernel import Kernel
from sarl_bench.perturb.box import Box
from sarl_bench.policies.network import Network
from sarl_bench.policies.released_dqn import released_dqn_agent
from sarl_bench.randomness import Streams
from sarl_bench.regularizers.regularizer import Regularizer
from sarl_bench.regularizers.settings import RegularizerSettings

RADIUS = 0.01
SOLVERS = ("sgld", "pgd", "ibp", "crown-ibp")


class Case(NamedTuple):
    regularizer: str
    solver: str
    task: str
    batch: int = 64
    population: int = 1

    @property
    def name(self):
        return f"{self.regularizer}-{self.solver}-{self.task}-b{self.batch}-p{self.population}"

    @property
    def steps(self):
        """The paper's, for a gradient solver."""
        return 10 if self.regularizer == "kl" else 5


def ours(case, compiled):
    weights = plain_module(case.regularizer, case.task).state_dict()
    if case.task == "pong":
        network = released_dqn_agent(weights, "", "").actor
    else:
        activation = "tanh" if case.regularizer == "kl" else "relu"
        network = Network.from_torch_layers(weights, "024", activation)
    network = network.select([0] * case.population)
    inputs, outputs = SIZES[case.task]
    x = torch.rand(case.population, case.batch, inputs)
    x = x if case.task == "pong" else x.mT.contiguous().mT
    solver = {"crown-ibp": "convex"}.get(case.solver, case.solver)
    settings = RegularizerSettings(
        regularizer=case.regularizer, solver=solver, solver_steps=case.steps
    )
    regularizer, std = Regularizer(settings, x), torch.ones(case.population, 1, outputs)
    regularizer.redraw_noise(Streams(range(case.population)))

    def gradients(growth):
        live = network.map(trainable)
        with torch.enable_grad():
            mix = growth if solver == "convex" else None
            penalty = regularizer(live, Box(x, RADIUS * growth), live(x), std, mix)
            return torch.autograd.grad(
                penalty.mean(1).sum(), live.parameters(), materialize_grads=True
            )

    kernel, growth = Kernel(gradients, Compute(compiled=compiled)), torch.tensor(0.5)
    return lambda: kernel(growth)


def _interval(module, x):
    center, radius = x, torch.full_like(x, RADIUS)
    for layer in module:
        if hasattr(layer, "weight"):
            spread = {"weight": layer.weight.abs(), "bias": torch.zeros_like(layer.bias)}
            center, radius = layer(center), torch.func.functional_call(layer, spread, radius)
        else:
            lower, upper = layer(center - radius), layer(center + radius)
            center, radius = (upper + lower) / 2, (upper - lower) / 2
    return center, radius


def plain(case):
    """One member's pass, with a squared distance. Nobody writes CROWN by hand: see `lirpa`."""
    module = plain_module(case.regularizer, case.task)
    x, eta = torch.rand(case.batch, *input_shape(case.task)), RADIUS / case.steps

    def step():
        module.zero_grad()
        clean = module(x)
        if case.solver == "ibp":
            center, radius = _interval(module, x)
            return ((center - clean).abs() + radius).square().sum(1).mean().backward()
        point = x + eta * torch.randn_like(x).sign()
        for index in range(case.steps):
            distance = (module(point.requires_grad_()) - clean.detach()).square().sum(1).mean()
            (slope,) = torch.autograd.grad(distance, point)
            if case.solver == "sgld":
                slope = slope + torch.randn_like(x) * (2e-5 * eta) ** 0.5 / (index + 2)
            point = (point.detach() + eta * slope.sign()).clamp(x - RADIUS, x + RADIUS)
        return (module(point) - clean).square().sum(1).mean().backward()

    return step


def lirpa_seconds(case):
    """For one member, or None without SARL_BENCH_LIRPA_PYTHON."""
    if not (python := os.environ.get("SARL_BENCH_LIRPA_PYTHON")):
        return None
    script = Path(__file__).with_name("lirpa_timing.py")
    command = [python, script, case.regularizer, case.task, case.solver, str(case.batch)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])
