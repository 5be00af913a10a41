"""Keeping stdout for the command's answer alone."""

import os
import sys

_answer: int | None = None


def reserve_stdout() -> None:
    """Send all else that prints, such as a user's policy, MuJoCo or a worker, to stderr."""
    global _answer
    _answer = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def emit(text: str) -> None:
    if _answer is None:
        print(text)
        return
    with open(_answer, "w", encoding="utf-8", closefd=False) as stdout:
        print(text, file=stdout)
