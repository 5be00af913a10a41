"""Reading a tensor from a GPU without waiting for the work that is queued after it."""

from collections.abc import Callable

import torch
from torch import Tensor

from sarl_bench.envs.base import Array


def fetching(tensor: Tensor) -> Callable[[], Array]:
    """Starts the copy. Calling the result waits for it."""
    if not tensor.is_cuda:
        return tensor.numpy
    copy, copied = tensor.to("cpu", non_blocking=True), torch.cuda.Event()
    copied.record()

    def wait() -> Array:
        copied.synchronize()
        return copy.numpy()

    return wait
