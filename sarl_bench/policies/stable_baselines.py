"""Stable-Baselines3 zips (PPO, A2C, SAC, TD3, DDPG, DQN), read without running their pickles."""

import base64
import json
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, get_args

import numpy as np
import torch
from torch import Tensor

from sarl_bench.errors import InputError
from sarl_bench.files import MAX_FILE_BYTES
from sarl_bench.policies.agent import Actor, Agent
from sarl_bench.policies.checkpoints import read_checkpoint
from sarl_bench.policies.network import Activation, Network, linear_layers
from sarl_bench.policies.normalizer import Normalizer
from sarl_bench.policies.records import Record, read_pickle
from sarl_bench.registry import spelling

_WRAP_IT = "Load it in a function and pass module:function."
_KNOWN_WEIGHTS = re.compile(
    r"log_std|(mlp_extractor\.(policy|value)_net\.\d+|action_net|value_net)\.(weight|bias)"
    r"|(actor|critic)(_target)?\.(latent_pi|mu|log_std|qf\d+)(\.\d+)?(\.weight|\.bias)?"
    r"|q_net(_target)?\.q_net\.\d+\.(weight|bias)"
)


@dataclass(frozen=True)
class Ranged:
    """A network whose output is clipped to the action range, or squashed and stretched onto it.

    `limit` bounds the output before the squashing.
    """

    network: Network
    low: Tensor
    high: Tensor
    squash: bool
    limit: float = np.inf
    memory_size: ClassVar[int] = 0

    def finish(self, output: Tensor) -> Tensor:
        """Rises with each output, so it carries bounds over."""
        if self.squash:
            unit = output.clamp(-self.limit, self.limit).tanh()
            return self.low + (unit + 1) * (self.high - self.low) / 2
        # Gradients pass the clip, or an attack could never pull a saturated action back.
        return torch.clamp(output.detach(), self.low, self.high) + (output - output.detach())

    def step(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.finish(self.network(x)), memory


def plain_network(actor: Actor) -> Network | None:
    """The layers of an actor that has no memory and runs none of the user's code."""
    network = actor.network if isinstance(actor, Ranged) else actor
    return network if isinstance(network, Network) else None


def is_sb3_zip(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {"data", "policy.pth"} <= set(archive.namelist())


def _unpickled(entry: Mapping[str, Any]) -> Any:
    return (
        read_pickle(base64.b64decode(entry[":serialized:"])) if ":serialized:" in entry else entry
    )


def _activation(options: Mapping[str, Any], default: Activation, path: Path) -> Activation:
    if "activation_fn" not in options:
        return default
    module, _, name = options["activation_fn"].__name__.rpartition(".")
    for known in get_args(Activation):
        if module == "torch.nn.modules.activation" and spelling(known) == spelling(name):
            return known
    raise InputError(f"{path} uses the activation {name}, which is not built in. {_WRAP_IT}")


def _was_normalized(data: Mapping[str, Any], on_policy: bool) -> bool | None:
    """Whether VecNormalize changed the observations; None where the zip cannot tell."""
    if not data.get("_last_original_obs"):
        return False
    seen, original = (_unpickled(data[key]) for key in ("_last_obs", "_last_original_obs"))
    # VecNormalize returns float32. Off-policy runs record an "original" even without it.
    if original.dtype is np.float64:
        return seen.dtype is np.float32
    return True if on_policy else None


def _vec_normalize_files(path: Path) -> dict[Path, Record]:
    """The statistics beside the zip, or in a folder beside it as RL Zoo saves them."""
    found = {}
    for file in sorted(path.parent.iterdir()):
        file = file / "vecnormalize.pkl" if file.is_dir() else file
        if file.suffix.lower() in (".pkl", ".pickle", "") and file.is_file():
            with file.open("rb") as stream:
                if re.match(rb"(?s)\x80.{,80}VecNormalize", stream.read(128)):
                    found[file] = read_pickle(file.read_bytes())
    return found


def _choose(path: Path, found: Mapping[Path, Record]) -> Path:
    named = [
        file
        for file in found
        if spelling(path.stem)
        in (re.sub(r"vecnorm(alize)?|\.", "", spelling(file.stem)), spelling(file.parent.name))
    ]
    if len(choices := named or list(found)) != 1:
        problem = f"{len(choices)} files could hold them" if choices else "none is beside it"
        raise InputError(
            f"{path} was trained with VecNormalize statistics, but {problem}. Save them with "
            f"env.save('{path.with_name(path.stem + '_vecnormalize.pkl')}')."
        )
    return choices[0]


def _with_statistics(agent: Agent, path: Path, found: Mapping[Path, Record]) -> Agent:
    file = _choose(path, found)
    wrapper = found[file]
    if not wrapper["norm_obs"]:
        return agent
    moments = wrapper["obs_rms"]
    std = np.sqrt(moments["var"].array() + wrapper["epsilon"])
    if len(std) != agent.observation_size:
        raise InputError(f"{file} is for another environment than {path}. Save the two together.")
    normalizer = Normalizer(moments["mean"].array(), std, float(wrapper["clip_obs"]))
    return replace(agent, normalizer=normalizer, scale=std, companions=(file,))


def read_sb3_agent(path: Path) -> Agent:
    """The deterministic policy, as `model.predict(observation, deterministic=True)` gives it."""
    with zipfile.ZipFile(path) as archive:
        if max(archive.getinfo(name).file_size for name in ("data", "policy.pth")) > MAX_FILE_BYTES:
            raise InputError(f"{path} unpacks to over 1 GiB. {_WRAP_IT}")
        data = json.loads(archive.read("data"))
        weights = read_checkpoint(archive.read("policy.pth"), str(path))
    options, actions = _unpickled(data["policy_kwargs"]), _unpickled(data["action_space"])
    plain = (
        all(map(_KNOWN_WEIGHTS.fullmatch, weights)) and "features_extractor_class" not in options
    )
    discrete = type(actions).__name__.endswith(".Discrete")
    if not plain or not (discrete or type(actions).__name__.endswith(".Box")):
        raise InputError(f"{path} is not an MlpPolicy with Box or Discrete actions. {_WRAP_IT}")
    on_policy = "action_net.weight" in weights
    activation = _activation(options, "tanh" if on_policy else "relu", path)

    def stack(prefix: str, *last: str) -> Network:
        return Network.from_torch_layers(
            weights, [*linear_layers(weights, prefix), *last], activation
        )

    networks = {"value": stack("mlp_extractor.value_net", "value_net")} if on_policy else {}
    if on_policy:
        network = stack("mlp_extractor.policy_net", "action_net")
    elif discrete:
        network = stack("q_net.q_net")
    else:
        # SAC has `latent_pi` and one `mu` layer; TD3's `mu` is the whole stack.
        network = stack("actor.latent_pi", *(linear_layers(weights, "actor.mu") or ["actor.mu"]))
    actor: Actor = network
    if not discrete:
        low, high = (torch.from_numpy(actions[end].array()).float() for end in ("low", "high"))
        # SAC clips its mean under gSDE.
        limit = options.get("clip_mean", 2.0) if data.get("use_sde") and not on_policy else 0
        squash = not on_policy or bool(options.get("squash_output"))
        actor = Ranged(network, low, high, squash, limit or np.inf)
    gaussian = on_policy and not discrete and not data.get("use_sde")
    agent = Agent(
        name=path.stem,
        algorithm="ppo" if on_policy else "off-policy",
        actor=actor,
        normalizer=Normalizer.identity(network.layers[0].weight.shape[2]),
        action_size=network.layers[-1].weight.shape[1],
        discrete=discrete,
        action_std=weights["log_std"].exp() if gaussian else None,
        networks=networks,
    )
    normalized = _was_normalized(data, on_policy)
    files = {} if normalized is False else _vec_normalize_files(path)
    return _with_statistics(agent, path, files) if normalized or files else agent
