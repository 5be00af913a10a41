"""The format that `torch.save` wrote before 1.6, which PyTorch now reads only by running its code.

Most of the authors' DDPG agents are in it. It is five pickles (a magic number, a version, facts
about the machine, the object, the keys of its storages) and then each storage's length and bytes.
"""

import copy
import io
import pickle
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sarl_bench.policies.records import Record, Unpickler

_DTYPES = {
    "torch.HalfStorage": "<f2",
    "torch.FloatStorage": "<f4",
    "torch.DoubleStorage": "<f8",
    "torch.LongStorage": "<i8",
    "torch.IntStorage": "<i4",
    "torch.ByteStorage": "u1",
    "torch.BoolStorage": "?",
}


class _Unpickler(Unpickler):
    """No tensor exists until the pickle has ended, so the file can call nothing on one."""

    def __init__(self, stream: io.BytesIO, records: Mapping[str, type[Record]]) -> None:
        super().__init__(stream)
        self.dtypes: dict[str, str] = {}
        self.storages: dict[str, Tensor] = {}
        storages = self.storages

        class Pending(Record):
            def __deepcopy__(self, _memo: object) -> Tensor:
                key, offset, shape, strides = self.arguments[:4]
                return storages[key].as_strided(shape, strides, offset)

        self._names: dict[str, Any] = {
            **records,
            **_DTYPES,
            "collections.OrderedDict": OrderedDict,
            "_codecs.encode": lambda text, _latin1: text.encode("latin-1"),
            "torch._utils._rebuild_tensor_v2": Pending,
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
        }

    def find_class(self, module: str, name: str) -> Any:
        if (found := self._names.get(f"{module}.{name}")) is None:
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed")
        return found

    def persistent_load(self, saved: Any) -> str:
        _, dtype, key, _device, _length, view = saved
        if view or dtype not in _DTYPES.values():
            raise pickle.UnpicklingError("a storage is of an unknown kind")
        self.dtypes[key] = dtype
        return key


def read_unzipped(content: bytes, records: Mapping[str, type[Record]]) -> Any:
    """`records` stand in for the classes that the file may name, besides tensors."""
    stream = io.BytesIO(content)
    if _Unpickler(stream, {}).load() != torch.serialization.MAGIC_NUMBER:
        raise pickle.UnpicklingError("torch.save did not write it")
    for _ in ("version", "machine"):
        _Unpickler(stream, {}).load()
    reader = _Unpickler(stream, records)
    saved = reader.load()
    for key in _Unpickler(stream, {}).load():
        length, dtype = int.from_bytes(stream.read(8), "little"), np.dtype(reader.dtypes[key])
        values = np.frombuffer(stream.read(length * dtype.itemsize), dtype, length)
        reader.storages[key] = torch.from_numpy(values.copy())
    # The copy has a tensor wherever the original has a pending one.
    return copy.deepcopy(saved)
