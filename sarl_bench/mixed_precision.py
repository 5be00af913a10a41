"""Matrix products with rounded factors, which some processors and GPUs multiply much faster."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

# Below either, rounding the factors takes as long as it saves.
_SHORTEST_SIDE, _FEWEST_MULTIPLICATIONS = 64, 2_000_000
_exempt = ContextVar("exempt", default=False)


def processor_multiplies_bfloat16() -> bool:
    """Any other emulates it, thirty times slower than float32."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def exact_products() -> Iterator[None]:
    """Exempts a forward pass from `RoundedProducts`, though not its backward pass."""
    token = _exempt.set(True)
    try:
        yield
    finally:
        _exempt.reset(token)


@contextmanager
def tf32_products(allowed: bool) -> Iterator[None]:
    """Whether a GPU rounds the factors of every product to ten bits, as half precision does."""
    matmul = torch.backends.cuda.matmul
    before, matmul.allow_tf32 = matmul.allow_tf32, allowed
    try:
        yield
    finally:
        matmul.allow_tf32 = before


class RoundedProducts(TorchDispatchMode):
    """Rounds the factors and results of large products, those of backward passes too.

    The sums within a product stay float32, as do weights, moments and all other arithmetic.
    """

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.ops.aten.bmm.default and not _exempt.get():
            sides = torch.Size([*args[0].shape[1:], args[1].shape[2]])
            if min(sides) >= _SHORTEST_SIDE and sides.numel() >= _FEWEST_MULTIPLICATIONS:
                return func(*(factor.bfloat16() for factor in args)).float()
        return func(*args, **(kwargs or {}))
