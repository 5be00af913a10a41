"""Run a whole update (loss, inner solver, backward pass, Adam) as one compiled call."""

import hashlib
import logging
import os
import platform
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs
import torch
from filelock import FileLock
from torch import Tensor
from torch.fx import GraphModule
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from sarl_bench.compute import Compute
from sarl_bench.errors import InputError
from sarl_bench.mixed_precision import RoundedProducts, tf32_products
from sarl_bench.rational_tanh import inline_tanh

Replay = Callable[[Sequence[Tensor]], Sequence[Tensor]]

_CPU_OPTIONS: dict[str, Any] = {
    "cpp.threads": 1,
    "cpp.enable_floating_point_contract_flag": "fast",
    # By default CROWN's lines are inlined into every use: four times slower to build and run.
    "realize_opcount_threshold": 12,
    "realize_reads_threshold": 1,
    "compile_threads": 1,
    "assert_indirect_indexing": False,
    "aot_inductor.compile_wrapper_opt_level": "O0",
}
_CUDA_OPTIONS: dict[str, Any] = {
    "compile_threads": 1,
    # A small update's time is its number of launches, so independent steps share one.
    "combo_kernels": True,
    # Tuning by the clock would make rounding, and so a whole run, differ between builds.
    "combo_kernels_autotune": 0,
    "triton.autotune_pointwise": False,
    "shape_padding": False,
}


class Kernel:
    """A function of tensors that is traced on its first call and replayed afterwards.

    As in a CUDA graph, tensors that the function closes over are read and written in place at
    every call, while Python numbers and branches are frozen. Arguments must keep their shapes and
    strides. Without `compute.compiled` the function simply runs.
    """

    def __init__(
        self, function: Callable[..., Sequence[Tensor]], compute: Compute, may_round: bool = False
    ) -> None:
        """`may_round` lets compiled code use TF32 on a GPU, or bfloat16 if `compute` has it."""
        self._function = function
        self._rounds = may_round and compute.bfloat16
        on_gpu = compute.device == "cuda"
        self._build = partial(_build_for_cuda, tf32=may_round) if on_gpu else _build_for_cpu
        self._replay: Replay | None = None if compute.compiled else self._run_eagerly

    def __call__(self, *arguments: Tensor) -> Sequence[Tensor]:
        return (self._replay or self.prepare(*arguments))(arguments)

    def prepare(self, *arguments: Tensor) -> Replay:
        """Compile for such arguments without running anything."""
        if self._replay is None:
            try:
                with warnings.catch_warnings(action="ignore"):
                    graph, held = _trace(self._function, arguments, self._rounds)
                    self._replay = self._build(graph, held, arguments)
            except (RuntimeError, InputError) as error:
                cause = str(error).partition("\n")[0]
                logging.getLogger(__name__).warning("An update runs uncompiled: %s", cause)
                self._replay = self._run_eagerly
        return self._replay

    def _run_eagerly(self, arguments: Sequence[Tensor]) -> Sequence[Tensor]:
        return self._function(*arguments)


class _UndoWrites(TorchDispatchMode):
    """Tracing is symbolic, except that arithmetic on closed-over tensors alone really runs."""

    def __init__(self) -> None:
        super().__init__()
        self._before: dict[Tensor, Tensor] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func._schema.is_mutable and type(args[0]) is Tensor and args[0] not in self._before:
            with _disable_current_modes():
                self._before[args[0]] = args[0].clone()
        return func(*args, **(kwargs or {}))

    def restore(self) -> None:
        for tensor, content in reversed(self._before.items()):
            tensor.copy_(content)


def _trace(
    function: Callable[..., Sequence[Tensor]], arguments: Sequence[Tensor], rounds: bool
) -> tuple[GraphModule, list[Tensor]]:
    """The function's graph, with the tensors that it closes over as its first inputs."""
    from torch.fx.experimental.proxy_tensor import make_fx

    undo = _UndoWrites()

    def recorded(*inputs: Tensor) -> tuple[Tensor, ...]:
        with undo, RoundedProducts() if rounds else nullcontext():
            return tuple(function(*inputs))

    try:
        trace = make_fx(recorded, tracing_mode="fake", _allow_non_fake_inputs=True)
        traced = trace(*(argument.clone() for argument in arguments))
    finally:
        undo.restore()
    graph = traced.graph
    first = next(iter(graph.nodes))
    inputs: dict[Tensor, torch.fx.Node] = {}
    for node in graph.find_nodes(op="get_attr"):
        tensor = getattr(traced, node.target)
        if tensor not in inputs:
            with graph.inserting_before(first):
                inputs[tensor] = graph.placeholder(f"held_{len(inputs)}")
        node.replace_all_uses_with(inputs[tensor])
    for node in graph.find_nodes(op="get_attr"):
        graph.erase_node(node)
    graph.set_codegen(torch.fx.graph.CodeGen())
    return GraphModule({}, graph), list(inputs)


def _build_for_cpu(graph: GraphModule, held: list[Tensor], arguments: Sequence[Tensor]) -> Replay:
    """Ahead-of-time compilation leaves no Python between the matrix products."""
    from torch._inductor import aoti_compile_and_package, aoti_load_package

    # It warns of a CUDA toolkit without a GPU, which has no bearing on this build.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    inline_tanh(graph)
    examples = (*held, *(argument.clone() for argument in arguments))
    layouts = [(example.shape, example.stride(), example.dtype) for example in examples]
    # The code is built for this very processor, and home folders are shared between hosts.
    identity = (graph.code, layouts, _CPU_OPTIONS, torch.__version__, platform.node())
    folder = Path(os.environ.get("SARL_BENCH_KERNELS") or platformdirs.user_cache_dir("sarl-bench"))
    package = folder / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}.pt2"
    with FileLock(package.with_suffix(".lock")):
        if not package.exists():
            unfinished = package.with_suffix(".partial.pt2")
            aoti_compile_and_package(
                torch.export.export(graph, examples),
                package_path=str(unfinished),
                inductor_configs=dict(_CPU_OPTIONS),
            )
            unfinished.replace(package)
    run = aoti_load_package(str(package), run_single_threaded=True).loader.run
    return lambda inputs: run([*held, *inputs])


def _build_for_cuda(
    graph: GraphModule, held: list[Tensor], arguments: Sequence[Tensor], tf32: bool
) -> Replay:
    """One CUDA graph launch for the whole update. The next call overwrites the outputs."""
    import torch._inductor

    slots = [argument.clone() for argument in arguments]
    before, captured = [tensor.clone() for tensor in held], torch.cuda.CUDAGraph()
    with tf32_products(tf32):
        compiled: Any = torch._inductor.compile(graph, [*held, *slots], dict(_CUDA_OPTIONS))
        # Capture needs one real run first, and that run must not count as an update.
        compiled(*held, *slots)
        with torch.cuda.graph(captured):
            outputs: Sequence[Tensor] = compiled(*held, *slots)
    torch._foreach_copy_(held, before)

    def replay(inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        for slot, value in zip(slots, inputs, strict=True):
            slot.copy_(value)
        captured.replay()
        return outputs

    return replay
