"""From a path that a user gave to an agent, whatever its format."""

from pathlib import Path

import numpy as np
import torch

from sarl_bench.errors import InputError, NotFiniteError, SarlError
from sarl_bench.files import MAX_FILE_BYTES
from sarl_bench.policies.agent import Agent
from sarl_bench.policies.agent_file import SUFFIX, read_agent_file
from sarl_bench.policies.checkpoints import read_checkpoint
from sarl_bench.policies.lstm import Lstm
from sarl_bench.policies.network import Network
from sarl_bench.policies.released_ddpg import released_ddpg_agent
from sarl_bench.policies.released_dqn import dqn_prefix, released_dqn_agent
from sarl_bench.policies.released_ppo import released_ppo_agent
from sarl_bench.policies.stable_baselines import is_sb3_zip, read_sb3_agent


def agent_files(path: Path) -> list[Path]:
    """The file itself, or the agent files of a folder: one method's seeds."""
    if not path.is_dir():
        return [path]
    if files := sorted(f for f in path.iterdir() if f.suffix.lower() == SUFFIX):
        return files
    raise InputError(f"{path} holds no {SUFFIX} agent. Name a file, or a folder that train wrote.")


def _read(path: Path) -> Agent:
    with path.open("rb") as file:
        start = file.read(9)
    # A safetensors file opens with eight bytes of length and then its JSON header.
    if start[8:] == b"{":
        return read_agent_file(path)
    if is_sb3_zip(path):
        return read_sb3_agent(path)
    checkpoint = read_checkpoint(path.read_bytes(), str(path))
    if "policy_model" in checkpoint:
        return released_ppo_agent(checkpoint, path.stem)
    if "fc_action.0.weight" in checkpoint:
        # These files share one name; the folder two levels up names the method.
        return released_ddpg_agent(checkpoint, "/".join(path.resolve().parts[-3:]))
    if (prefix := dqn_prefix(checkpoint)) is not None:
        return released_dqn_agent(checkpoint, prefix, path.stem)
    raise InputError(
        f"{path} holds tensors in a layout that is not known. "
        "Build the network in a function and pass it as module:function."
    )


def _check_whole(agent: Agent, path: Path) -> None:
    size = agent.observation_size
    networks = [agent.actor, *agent.networks.values()]
    weights = [t for n in networks if isinstance(n, Network | Lstm) for t in n.tensors().values()]
    vectors = [agent.normalizer.mean, agent.normalizer.std]
    vectors += [] if agent.scale is None else [agent.scale]
    if not all(np.isfinite(array).all() for array in [*vectors, *(t.numpy() for t in weights)]):
        raise NotFiniteError(f"{path} holds NaN or infinite numbers. Use an earlier checkpoint.")
    action, _ = agent.actor.step(
        torch.zeros(1, 1, size), torch.zeros(1, 1, agent.actor.memory_size)
    )
    if action.shape != (1, 1, agent.action_size) or any(v.shape != (size,) for v in vectors):
        raise ValueError("its parts disagree in size")
    if (agent.normalizer.std <= 0).any():
        raise ValueError("its normaliser has a std that is not positive")


def read_agent(path: Path) -> Agent:
    """Our agent file, a released checkpoint or a Stable-Baselines3 zip; none runs any code."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{path} is empty. Copy or download it again.")
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over 1 GiB. Save the policy without its replay buffer.")
    try:
        agent = _read(path)
        _check_whole(agent, path)
    except SarlError, PermissionError:
        raise
    # A damaged file can fail anywhere in torch, safetensors or zipfile, with any kind of error.
    except Exception as error:
        cause = (str(error).splitlines() or [""])[0][:120]
        raise InputError(
            f"{path} is truncated, damaged or not an agent ({type(error).__name__}: {cause}). "
            "Copy or download it again."
        ) from error
    return agent
