"""Repeat a function's tensor operations without its Python, its autograd or a compiler."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._library._out_variant import get_out_arg_names, to_out_variant
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
_MOST_BYTES = 128 << 20
"""A tape holds every intermediate result. Past this, arithmetic outweighs the overhead anyway."""
_READ_ONLY_SHAPES = {aten.ones_like, aten.zeros_like, aten.new_zeros}
_ARITHMETIC = {aten.add, aten.sub, aten.mul, aten.div}
_BRANCHING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_writing_variant = cache(to_out_variant)


class Tape:
    """A function of one tensor that is recorded on its first call and replayed afterwards.

    Only what depends on the argument or on a random draw is repeated, and it writes where it wrote
    the first time, so views cost nothing. The results are the function's own, to the bit; the next
    call overwrites them. What the function closes over must not change, and it must not turn a
    tensor into a list or an array. One that branches on a tensor or writes to a constant just runs.
    """

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self._function = function
        self._replay: Callable[[Tensor], Tensor] = self._record

    def __call__(self, argument: Tensor) -> Tensor:
        """The argument must keep its shape."""
        return self._replay(argument)

    def _record(self, argument: Tensor) -> Tensor:
        slot = argument.clone()
        with _Recorder(slot) as recorder:
            result = self._function(slot)
        if recorder.operations is None:
            self._replay = self._function
        else:
            calls = list(_needed(recorder.operations, result))[::-1]
            self._replay = partial(_replay, calls, slot, result)
        return result


@torch.inference_mode()
def _replay(calls: list[Callable[[], object]], slot: Tensor, result: Tensor, x: Tensor) -> Tensor:
    slot.copy_(x)
    for call in calls:
        call()
    return result


class _Operation(NamedTuple):
    call: Callable[[], object]
    reads: set[int]
    writes: set[int]
    draws: bool


def _addresses(nested: Any) -> set[int]:
    """Views of one tensor have the same."""
    return {t.untyped_storage().data_ptr() for t in tree_leaves(nested) if isinstance(t, Tensor)}


def _needed(operations: list[_Operation], result: Tensor) -> Iterator[Callable[[], object]]:
    """Last first. A gradient needs neither the objective's value nor its last layer."""
    wanted = _addresses(result)
    for operation in reversed(operations):
        # Even an unused draw moves its generator on.
        if operation.draws or operation.writes & wanted:
            wanted |= operation.reads
            yield operation.call


def _writing_into(outputs: list[Any], func: Any, args: Any, kwargs: Any) -> Callable[[], object]:
    match args:
        # PyTorch would wrap a Python number at every call, which costs more than the arithmetic.
        case (Tensor() as x, int() | float() as number) if not kwargs and x.is_floating_point():
            if func.overloadpacket in _ARITHMETIC:
                func, args = func.overloadpacket.Tensor, (x, x.new_tensor(number))
    if (writing := _writing_variant(func)) and all(output is not None for output in outputs):
        places = dict(zip(get_out_arg_names(writing), outputs, strict=True))
        return partial(writing._op, *args, **kwargs, **places)

    def copy() -> None:
        for output, value in zip(outputs, tree_leaves(func(*args, **kwargs)), strict=True):
            if output is not None:
                output.copy_(value)

    return copy


class _Recorder(TorchDispatchMode):
    def __init__(self, argument: Tensor) -> None:
        super().__init__()
        self.operations: list[_Operation] | None = []
        """None once the function has proved unfit for a tape."""
        self._varying, self._bytes = _addresses(argument), 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first operation imports the compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs := kwargs or {}))
        if self.operations is None or func.is_view or func.overloadpacket in _READ_ONLY_SHAPES:
            return result
        reads, writes = _addresses((args, kwargs)), _addresses(result)
        draws = torch.Tag.nondeterministic_seeded in func.tags
        varies = draws or reads & self._varying
        in_place = func._schema.is_mutable
        # A replay renews only what varies, so writing to anything else would build on the last.
        stale = in_place and (torch.Tag.inplace_view in func.tags or not writes <= self._varying)
        if stale or (varies and _BRANCHING & set(func.tags)):
            self.operations = None
        elif in_place:
            call: Callable[[], object] = partial(func._op, *args, **kwargs)
            self.operations.append(_Operation(call, reads, writes, draws))
        elif varies and not writes <= reads:
            outputs = tree_leaves(result)
            self._varying |= writes
            self._bytes += sum(output.nbytes for output in outputs if output is not None)
            call = _writing_into(outputs, func, args, kwargs)
            self.operations.append(_Operation(call, reads, writes, draws))
            if self._bytes > _MOST_BYTES:
                self.operations = None
        return result
