"""The limits on what a caller may ask for, checked before any work."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, validate_call

from sarl_bench.errors import InputError


def _split(values: object) -> object:
    if isinstance(values, str):
        return values.replace(",", " ").replace(";", " ").split()
    return [values] if isinstance(values, int | float) else values


Seed = Annotated[int, Field(ge=0, lt=2**31)]
SeedCount = Annotated[int, Field(ge=1, le=1000)]
Population = Annotated[int, Field(ge=1, le=128)]
Episodes = Annotated[int, Field(ge=1, le=100_000)]
Workers = Annotated[int, Field(ge=1, le=1024)]
Epsilon = Annotated[float, Field(ge=0, le=1e6, allow_inf_nan=False)]
Epsilons = Annotated[list[Epsilon], BeforeValidator(_split), Field(min_length=1, max_length=50)]
Budget = Annotated[float, Field(ge=0.001, le=1000)]
Names = Annotated[list[str], BeforeValidator(_split), Field(min_length=1)]
"""A list, or one string with commas."""


def checked[**Parameters, Returned](
    function: Callable[Parameters, Returned],
) -> Callable[Parameters, Returned]:
    """Validate arguments against their annotations, and report a bad one as an `InputError`."""
    validated = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
        named = inspect.signature(function).bind(*args, **kwargs).arguments
        try:
            return validated(**named)  # type: ignore[call-arg]
        except ValidationError as error:
            if error.title != function.__name__:
                raise
            raise InputError.from_validation(error) from error

    return call


def check_writable(folder: Path) -> None:
    """Find out now, not after an hour's work, that the output has nowhere to go."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write in {folder}: {existing} is not a writable folder.")


def check_writable_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    check_writable(path.parent)
