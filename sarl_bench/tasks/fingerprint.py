"""Everything besides a task's own fields that determines its result."""

import hashlib
import inspect
from functools import cache
from importlib.metadata import version
from pathlib import Path

import cloudpickle
import mujoco

from sarl_bench.registry import REGISTRIES

_PACKAGE = Path(__file__).parents[1]
_PRESENTATION = ("report", "cli", "tabular", "pytest_plugin", "reference_results")


@cache
def library_versions() -> dict[str, str]:
    found = {name: version(name) for name in ("torch", "numpy", "gymnasium")}
    return found | {"mujoco": mujoco.mj_versionString()}


@cache
def code_digest() -> str:
    """Of the package's source and data, less the parts that only present results."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*")):
        computes = path.relative_to(_PACKAGE).parts[0] not in _PRESENTATION
        if computes and path.suffix in (".py", ".json"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def extension_digest() -> str:
    """Of what users have registered: each factory's file, or its bytes if it has no file."""
    factories = [factory for registry in REGISTRIES for factory in registry.extensions()]
    digest = hashlib.sha256()
    for factory in factories:
        file = Path(getattr(inspect.getmodule(factory), "__file__", None) or "")
        digest.update(file.read_bytes() if file.is_file() else cloudpickle.dumps(factory))
    return digest.hexdigest()[:16]


def fingerprint(*fields: object) -> str:
    identity = (fields, code_digest(), extension_digest(), library_versions())
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:24]
