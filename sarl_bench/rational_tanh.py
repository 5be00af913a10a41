"""The tanh of compiled kernels. The compiler's own calls a library, at three times the cost."""

from functools import reduce
from typing import Any

import torch
from torch import Tensor

# A minimax fit of tanh(x) / x in x^2, up to where tanh is 1 in single precision.
_REACH = 8.0
_ABOVE = (1.1475147e-05, 0.00295581082, 0.129303577, 1.0)
_BELOW = (2.47324325e-07, 0.000239315365, 0.0238357981, 0.462636119, 1.0)


def rational_tanh(x: Tensor) -> Tensor:
    """Within 5e-7 of tanh."""
    x = x.clamp(-_REACH, _REACH)
    square = x * x
    above, below = (
        reduce(lambda total, c: total * square + c, rest, first * square + second)
        for first, second, *rest in (_ABOVE, _BELOW)
    )
    return x * above / below


def inline_tanh(module: torch.fx.GraphModule) -> None:
    """Its arithmetic goes into the graph, and so into the name of the cached kernel."""
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.tanh.default):
        with graph.inserting_before(node):
            symbol: Any = torch.fx.Proxy(node.args[0])
            result: Any = rational_tanh(symbol)
        node.replace_all_uses_with(result.node)
        graph.erase_node(node)
    module.recompile()
