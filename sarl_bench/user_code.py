"""Importing the user's own Python: `module:name` or `file.py:name`."""

import importlib
import inspect
import re
import site
import sys
import sysconfig
import traceback
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from sarl_bench.errors import InputError, SarlError


def is_code(location: str) -> bool:
    return bool(re.fullmatch(r".+:[A-Za-z_][\w.]*", location)) and not Path(location).exists()


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Report an exception in the user's code as theirs, with its place but no traceback."""
    try:
        yield
    except SarlError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        library = re.compile(r"site-packages|sarl_bench|<frozen|importlib|contextlib")
        theirs = [frame for frame in frames if not library.search(frame.filename)]
        place = f" at {theirs[-1].filename}:{theirs[-1].lineno}" if theirs else ""
        raise InputError(f"{name} raised {type(error).__name__}{place}: {error}") from error


def import_user_module(where: str) -> ModuleType:
    """By file name, or by module name with the working folder on the path."""
    path = Path(where)
    is_file = path.suffix.lower() == ".py"
    if is_file and not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    folder = str(path.resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    with blaming(f"Importing {where}"):
        module = importlib.import_module(path.stem if is_file else where)
    if is_file and Path(module.__file__ or "").resolve() != path.resolve():
        raise InputError(f"Another module is already called {path.stem}. Rename {path}.")
    return module


def parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Without evaluating annotations, which may name types imported only for a type checker."""
    return inspect.signature(function, annotation_format=Format.STRING).parameters


def positional_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    target = function if inspect.isclass(function) else getattr(function, "forward", function)
    return [p for p in parameters(target).values() if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]


def import_policy(location: str, env: object) -> Callable[..., Any]:
    """The named policy, or what the name builds if it needs no argument or only `env`."""
    where, _, attribute = location.rpartition(":")
    found: Any = import_user_module(where)
    with blaming(location):
        for part in attribute.split("."):
            found = getattr(found, part)
        parameters = positional_parameters(found)
        required = [p.name for p in parameters if p.default is p.empty]
        if required == ["env"]:
            found = found(env)
        elif inspect.isclass(found) or not required:
            found = found()
    if not callable(found):
        raise InputError(
            f"{location} gives a {type(found).__name__}, which cannot be called. "
            "Return a torch module, or a function from observations to actions."
        )
    return found


def user_modules() -> list[ModuleType]:
    """The imported modules that are no part of Python, of an installed package or of this one."""
    homes = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
    homes += (str(Path(__file__).parent),)
    return [
        module
        for name, module in list(sys.modules.items())
        if (spec := getattr(module, "__spec__", None))
        and spec.name == name
        and str(spec.origin).endswith(".py")
        and not spec.origin.startswith(homes)
    ]
