"""Run by `lirpa.py` as a script, in a Python that has auto_LiRPA and perhaps nothing of ours.

It uses only what auto_LiRPA 0.3 shares with its later releases, and runs on Python 3.10.
"""

import importlib
import sys
from pathlib import Path

import numpy as np
import torch
from auto_LiRPA import BoundedModule, BoundedTensor, PerturbationLpNorm

_STATES = 256


def main(factory: str, method: str, question: str, answer: str) -> None:
    where, _, name = factory.rpartition(":")
    path = Path(where)
    sys.path[0] = str(path.resolve().parent if path.suffix == ".py" else Path.cwd())
    module = getattr(importlib.import_module(path.stem if path.suffix == ".py" else where), name)
    module = module if isinstance(module, torch.nn.Module) else module()
    arrays = {key: torch.from_numpy(array) for key, array in np.load(question).items()}
    ends = arrays.pop("box/lower"), arrays.pop("box/upper")
    module.load_state_dict(arrays)
    bounded = BoundedModule(module.eval(), ends[0][:1])
    bounds = []
    for lower, upper in zip(ends[0].split(_STATES), ends[1].split(_STATES), strict=True):
        box = PerturbationLpNorm(norm=np.inf, x_L=lower, x_U=upper)
        with torch.no_grad():
            found = bounded.compute_bounds(
                x=(BoundedTensor((lower + upper) / 2, box),), method=method
            )
        bounds.append(torch.stack(found))
    np.save(answer, torch.cat(bounds, 1).numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
