"""The folder where results, checkpoints and finished searches are kept between runs."""

import errno
import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs
import safetensors.numpy
import torch
from filelock import FileLock
from pydantic import BaseModel
from torch import Tensor

from sarl_bench.envs.base import Array
from sarl_bench.errors import InputError
from sarl_bench.files import replacing, write_atomically
from sarl_bench.policies.agent_file import read_safetensors

FORMAT_VERSION = 1


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _tensor_checksum(tensors: Mapping[str, Tensor | Array]) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        array = tensor.numpy() if isinstance(tensor, Tensor) else tensor
        digest.update(repr((name, array.shape, array.dtype.str)).encode())
        digest.update(array.reshape(-1).data)
    return digest.hexdigest()


def _report_damage(path: Path) -> None:
    logging.getLogger(__name__).warning("%s is damaged, so it will be computed again.", path)
    path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Store:
    """Files are written atomically and carry a checksum, and several commands may share them."""

    root: Path

    @classmethod
    def default(cls) -> Self:
        root = os.environ.get("SARL_BENCH_STORE") or platformdirs.user_data_dir("sarl-bench")
        path = Path(root).expanduser().resolve()
        if path.exists() and not path.is_dir():
            raise InputError(f"The store {path} is a file. Set SARL_BENCH_STORE to a folder.")
        return cls(path)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Only the holder writes under `name`, so a half-written file is a killed run's."""
        path = self.root / f"{name}.lock"
        with FileLock(path):
            for suffix in ("json", "tensors"):
                for leftover in path.parent.glob(f".{path.stem}.{suffix}.*.partial"):
                    leftover.unlink(missing_ok=True)
            yield

    def read[Model: BaseModel](self, name: str, model: type[Model]) -> Model | None:
        path = self.root / f"{name}.json"
        if not path.exists():
            return None
        try:
            envelope = json.loads(path.read_bytes())
            content = json.dumps(envelope["result"])
            if envelope["sha256"] == _checksum(content.encode()):
                return model.model_validate_json(content)
        except ValueError, KeyError, TypeError:
            pass
        _report_damage(path)
        return None

    def write(self, name: str, value: BaseModel) -> None:
        result = json.loads(value.model_dump_json())
        checksum = _checksum(json.dumps(result).encode())
        envelope = {"format": FORMAT_VERSION, "sha256": checksum, "result": result}
        write_atomically(self.root / f"{name}.json", json.dumps(envelope))

    def once[Model: BaseModel](
        self, name: str, model: type[Model], compute: Callable[[], Model]
    ) -> Model:
        """What is stored under `name`, computed first if need be, by one process only."""
        with self.lock(name):
            if (found := self.read(name, model)) is None:
                found = compute()
                self.write(name, found)
            return found

    def read_tensors(self, name: str) -> dict[str, Tensor] | None:
        path = self.root / f"{name}.tensors"
        if not path.exists():
            return None
        with suppress(safetensors.SafetensorError, RuntimeError, TypeError):
            tensors, metadata = read_safetensors(path)
            if metadata.get("sha256") == _tensor_checksum(tensors):
                return tensors
        _report_damage(path)
        return None

    def write_tensors(self, name: str, tensors: Mapping[str, Tensor | Array]) -> None:
        """Straight from memory to disk, since a replay is hundreds of megabytes."""
        arrays = {key: torch.as_tensor(t).cpu().contiguous().numpy() for key, t in tensors.items()}
        with replacing(self.root / f"{name}.tensors") as partial:
            try:
                safetensors.numpy.save_file(arrays, partial, {"sha256": _tensor_checksum(arrays)})
            except safetensors.SafetensorError as error:
                raise OSError(errno.EIO, str(error)) from error

    def tensors_once(
        self, name: str, compute: Callable[[], dict[str, Tensor]]
    ) -> dict[str, Tensor]:
        with self.lock(name):
            if (found := self.read_tensors(name)) is None:
                found = compute()
                self.write_tensors(name, found)
            # Memory layout affects rounding, so a result has the same one, stored or not.
            return {key: t.clone(memory_format=torch.contiguous_format) for key, t in found.items()}

    def discard_tensors(self, name: str) -> None:
        (self.root / f"{name}.tensors").unlink(missing_ok=True)
