"""auto_LiRPA as a back end, in a process of its own: its PyPI release needs an old Python."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sarl_bench.errors import InputError
from sarl_bench.perturb.bounds import Interval
from sarl_bench.perturb.box import Box

_METHODS = {"ibp": "IBP", "crown-ibp": "CROWN-IBP", "crown": "CROWN"}


def lirpa_python() -> str:
    if python := os.environ.get("SARL_BENCH_LIRPA_PYTHON"):
        return python
    if find_spec("auto_LiRPA"):
        return sys.executable
    raise InputError(
        "Bounds on this network need auto_LiRPA. Install it here, or set SARL_BENCH_LIRPA_PYTHON "
        "to a Python that has it; docs/certificates.md says how."
    )


def lirpa_bounds(
    factory: str,
    weights: Mapping[str, Tensor],
    box: Box,
    method: str,
    image: tuple[int, ...] | None = None,
) -> Interval:
    """Bounds [1, batch, out] on a torch module, over boxes [1, batch, in].

    Args:
        factory: `module:name` or `file.py:name` of the module, or of a function that builds it.
        weights: Its state dict.
        method: `ibp`, `crown-ibp` or `crown`.
        image: The shape of one input, if it is not flat.
    """
    ends = dict(zip(("box/lower", "box/upper"), box.ends, strict=True))
    arrays: dict[str, Any] = {key: tensor.detach().numpy() for key, tensor in weights.items()}
    arrays |= {
        key: end[0].float().unflatten(1, image or (-1,)).numpy() for key, end in ends.items()
    }
    with tempfile.TemporaryDirectory(prefix="sarl-bench-") as folder:
        question, answer = Path(folder, "question.npz"), Path(folder, "answer.npy")
        np.savez(question, **arrays)
        worker = Path(__file__).with_name("lirpa_worker.py")
        command = [
            lirpa_python(),
            str(worker),
            factory,
            _METHODS[method],
            str(question),
            str(answer),
        ]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if run.returncode:
            cause = (run.stderr.strip().splitlines() or ["it was killed"])[-1]
            raise InputError(f"auto_LiRPA cannot bound {factory}: {cause}")
        return Interval(*torch.from_numpy(np.load(answer)).unsqueeze(1))
