"""The benchmark for reinforcement learning under attacks on observations."""

import pkgutil
from typing import TYPE_CHECKING, Any

from sarl_bench.errors import InputError, NotFiniteError, SarlError
from sarl_bench.registry import AGENTS, ATTACKS, ENVS, REGULARIZERS

if TYPE_CHECKING:
    from sarl_bench.api.references import references
    from sarl_bench.api.reproduce import reproduce
    from sarl_bench.api.score import load, score
    from sarl_bench.api.train import recipe, train

register_agent = AGENTS.register
register_attack = ATTACKS.register
register_env = ENVS.register
register_regularizer = REGULARIZERS.register

# Imported on first use, so that `--help` and `list` never wait for torch.
_LAZY = {
    "load": "api.score",
    "recipe": "api.train",
    "references": "api.references",
    "reproduce": "api.reproduce",
    "score": "api.score",
    "train": "api.train",
}

__all__ = [
    "InputError",
    "NotFiniteError",
    "SarlError",
    "load",
    "recipe",
    "references",
    "register_agent",
    "register_attack",
    "register_env",
    "register_regularizer",
    "reproduce",
    "score",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_LAZY[name]}:{name}")
