"""Reading `torch.save` files without running their code."""

import io
import pickle
import warnings
from typing import Any

import torch

from sarl_bench.errors import InputError
from sarl_bench.policies.records import record_class
from sarl_bench.policies.unzipped_checkpoints import read_unzipped

_ZIP_MAGIC = b"PK\x03\x04"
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


def read_checkpoint(content: bytes, name: str) -> Any:
    """Tensors and plain containers as they are; the classes listed above as `Record`s."""
    records = {path: record_class(path) for path in _RECORDED_NAMES}
    try:
        if not content.startswith(_ZIP_MAGIC):
            return read_unzipped(content, records)
        allowed: list[Any] = [(record, path) for path, record in records.items()]
        with torch.serialization.safe_globals(allowed), warnings.catch_warnings(action="ignore"):
            return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{name} is not a checkpoint that can be read safely: it is damaged, or loading it "
            "would run code. If you trust it, load it in a function and pass module:function."
        ) from error
