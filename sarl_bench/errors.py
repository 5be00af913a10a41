"""Errors that the user can act on. The command line shows them without a traceback."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class SarlError(Exception):
    """The message names the cause and the remedy."""


class InputError(SarlError, ValueError):
    """A name, option, file or policy cannot be used."""

    @classmethod
    def from_validation(cls, error: ValidationError) -> InputError:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if not problem["loc"]:
            return cls(f"{message}.")
        indices = "".join(f"[{part}]" for part in problem["loc"][1:] if isinstance(part, int))
        return cls(f"Bad {problem['loc'][0]}{indices} {problem['input']!r:.80}: {message}.")


class NotFiniteError(SarlError, ArithmeticError):
    """An observation, action, loss or bound is NaN or infinite."""
