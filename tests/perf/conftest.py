import timeit
from functools import cache

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode


def least_seconds(work):
    work()
    calls = max(1, round(0.05 / timeit.timeit(work, number=1)))
    return min(timeit.repeat(work, number=calls, repeat=3)) / calls


@cache
def peak_flops():
    """What one core reaches on a large matrix product."""
    square = torch.rand(768, 768)
    return 2 * 768**3 / least_seconds(lambda: square @ square)


@pytest.fixture
def throughput(request, sarl_speed):
    """Times `work`, which handles `states` states. Outside the gate it also times its rivals.

    Args:
        eager: The same work uncompiled; its matrix products give the arithmetic limit.
        rivals: By name, functions that give a rival's seconds for as many states, or None.
    """

    def measure(work, states, eager=None, rivals=None, **tolerance):
        sarl_speed(work, **tolerance)
        if "benchmark" not in request.fixturenames:
            return
        notes = request.getfixturevalue("benchmark").extra_info
        notes |= {"states": states} | {name: time() for name, time in (rivals or {}).items()}
        if eager:
            with FlopCounterMode(display=False) as counter:
                eager()
            notes["limit"] = counter.get_total_flops() / peak_flops()

    measure.least_seconds = least_seconds
    return measure
