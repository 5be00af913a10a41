"""Run in auto_LiRPA's Python: seconds for one bound's forward and backward pass, on one thread."""

import sys
import timeit

import numpy as np
import torch
from auto_LiRPA import BoundedModule, BoundedTensor, PerturbationLpNorm
from networks import input_shape, plain_module

regularizer, task, solver, batch = sys.argv[1:]
torch.set_num_threads(1)
x = torch.rand(int(batch), *input_shape(task))
bounded = BoundedModule(plain_module(regularizer, task), x[:1])
boxed = BoundedTensor(x, PerturbationLpNorm(norm=np.inf, eps=0.01))


def step():
    """As the authors' code calls it: IBP, then the backward pass from IBP's ranges."""
    bounded.zero_grad()
    clean = bounded(boxed)
    lower, upper = bounded.compute_bounds(IBP=True, method=None)
    if solver == "crown-ibp":
        tight = bounded.compute_bounds(IBP=False, method="backward")
        lower, upper = (lower + tight[0]) / 2, (upper + tight[1]) / 2
    torch.max(upper - clean, clean - lower).square().sum(1).mean().backward()


step()
calls = max(1, round(0.1 / timeit.timeit(step, number=1)))
print(min(timeit.repeat(step, number=calls, repeat=3)) / calls)
