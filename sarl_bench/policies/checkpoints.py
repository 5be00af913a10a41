"""Reading `torch.save` files and pickles without running their code."""

import io
import pickle
import warnings
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import torch

from sarl_bench.envs.base import Array
from sarl_bench.errors import InputError

SIMULATOR_CLASSES = {
    "gym.envs.mujoco.hopper.HopperEnv": "hopper",
    "gym.envs.mujoco.walker2d.Walker2dEnv": "walker2d",
    "gym.envs.mujoco.half_cheetah.HalfCheetahEnv": "halfcheetah",
    "gym.envs.mujoco.ant.AntEnv": "ant",
    "gym.envs.mujoco.humanoid.HumanoidEnv": "humanoid",
}
_RECORDED_NAMES = (
    *SIMULATOR_CLASSES,
    "gym.spaces.box.Box",
    "gym.wrappers.time_limit.TimeLimit",
    "numpy.core.multiarray._reconstruct",
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray._reconstruct",
    "numpy._core.multiarray.scalar",
    "numpy.dtype",
    "numpy.ndarray",
    "numpy.random._pickle.__bit_generator_ctor",
    "numpy.random._pickle.__randomstate_ctor",
    "policy_gradients.custom_env.Env",
    "policy_gradients.torch_utils.Identity",
    "policy_gradients.torch_utils.RewardFilter",
    "policy_gradients.torch_utils.RunningStat",
    "policy_gradients.torch_utils.ZFilter",
)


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

    def __getitem__(self, attribute: str) -> Any:
        return self.state[attribute]

    def _numpy_parts(self) -> tuple[bytes, "Record", tuple[int, ...]]:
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


def read_checkpoint(source: Path | IO[bytes], name: str) -> Any:
    """Tensors and plain containers as they are; the classes listed above as `Record`s."""
    records: list[Any] = [(type(path, (Record,), {}), path) for path in _RECORDED_NAMES]
    try:
        with torch.serialization.safe_globals(records), warnings.catch_warnings(action="ignore"):
            return torch.load(source, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{name} is not a checkpoint that can be read safely: it is damaged, or loading it "
            "would run code. If you trust it, load it in a function and pass module:function."
        ) from error


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[Record]:
        return type(f"{module}.{name}", (Record,), {})


def read_pickle(content: bytes) -> Any:
    """Plain containers as they are, and any class or function as a `Record`; imports nothing."""
    return _InertUnpickler(io.BytesIO(content)).load()
