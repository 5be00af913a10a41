"""Writing and identifying files."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_FILE_BYTES = 2**30


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to fill. After a crash or a full disk, `path` has its old content or all the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def shipped_references() -> Path:
    """`reference_results/`: inside the package in a wheel, and beside it in a checkout."""
    inside = Path(__file__).with_name("reference_results")
    return inside if inside.is_dir() else inside.parent.with_name(inside.name)
