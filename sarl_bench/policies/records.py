"""Reading pickles as plain data, without importing or calling anything that they name."""

import io
import pickle
from typing import Any, Self

import numpy as np

from sarl_bench.envs.base import Array


class Record:
    """Stands in for a pickled object: it keeps the arguments and the state, and does nothing."""

    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> Self:
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __deepcopy__(self, _memo: object) -> Any:
        return self

    def __getitem__(self, attribute: str) -> Any:
        return self.state[attribute]

    def _numpy_parts(self) -> tuple[bytes, Record, tuple[int, ...]]:
        """The bytes, dtype and shape of a recorded NumPy array or scalar."""
        if type(self).__name__.endswith("_frombuffer"):
            return self.arguments[0], self.arguments[1], self.arguments[2]
        if self.state is None:
            return self.arguments[1], self.arguments[0], ()
        _, shape, dtype, _, content = self.state
        return content, dtype, shape

    @property
    def dtype(self) -> Any:
        return {"f4": np.float32, "f8": np.float64}[self._numpy_parts()[1].arguments[0]]

    def array(self) -> Array:
        content, _, shape = self._numpy_parts()
        return np.frombuffer(content, self.dtype).reshape(shape).astype(np.float64)


def record_class(name: str) -> type[Record]:
    return type(name, (Record,), {})


# The C unpickler's memo is an array, so one damaged index makes it fill gigabytes.
Unpickler = pickle._Unpickler


class _InertUnpickler(Unpickler):
    def find_class(self, module: str, name: str) -> type[Record]:
        return record_class(f"{module}.{name}")


def read_pickle(content: bytes) -> Any:
    """Plain containers as they are, and any class or function as a `Record`."""
    return _InertUnpickler(io.BytesIO(content)).load()
