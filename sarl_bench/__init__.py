"""The benchmark for reinforcement learning under attacks on observations."""

import pkgutil
from typing import TYPE_CHECKING, Any

from sarl_bench.errors import InputError as InputError
from sarl_bench.errors import NotFiniteError as NotFiniteError
from sarl_bench.errors import SarlError as SarlError
from sarl_bench.registry import AGENTS, ATTACKS, ENVS, REGULARIZERS

if TYPE_CHECKING:
    from sarl_bench.api.certify import certify as certify
    from sarl_bench.api.leaderboard import leaderboard as leaderboard
    from sarl_bench.api.leaderboard import verify as verify
    from sarl_bench.api.record import record as record
    from sarl_bench.api.references import references as references
    from sarl_bench.api.reproduce import reproduce as reproduce
    from sarl_bench.api.score import load as load
    from sarl_bench.api.score import score as score
    from sarl_bench.api.tabular import solve_tabular as solve_tabular
    from sarl_bench.api.train import recipe as recipe
    from sarl_bench.api.train import train as train

register_agent = AGENTS.register
register_attack = ATTACKS.register
register_env = ENVS.register
register_regularizer = REGULARIZERS.register

# Imported on first use, so that `--help` and `list` never wait for torch.
_API_MODULES = {
    "certify": "certify",
    "leaderboard": "leaderboard",
    "load": "score",
    "recipe": "train",
    "record": "record",
    "references": "references",
    "reproduce": "reproduce",
    "score": "score",
    "solve_tabular": "tabular",
    "train": "train",
    "verify": "leaderboard",
}


def __getattr__(name: str) -> Any:
    if name not in _API_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.api.{_API_MODULES[name]}:{name}")
