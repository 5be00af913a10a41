"""Checking a user's policy, before any long run, and finding out how to call it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from sarl_bench.envs.base import Array, Environment
from sarl_bench.errors import InputError, SarlError
from sarl_bench.policies.agent import Agent
from sarl_bench.policies.external import ExternalActor, StateLayout
from sarl_bench.policies.normalizer import Normalizer
from sarl_bench.user_code import blaming, positional_parameters

_REPEATS = 60
_CARRY_STATE = "Take and return it instead: `action, state = policy(observation, state)`."


def _layout(actor: ExternalActor, x: Tensor) -> StateLayout:
    """The batch axis of each part of the state is the one that changes with the batch."""
    with blaming(actor.name):
        first, second = (actor.call(rows, None)[1] for rows in (x, x[: max(1, len(x) - 1)]))
        leaves, structure = pytree.tree_flatten(first)
        axes: list[int | None] = [
            int(np.flatnonzero(np.subtract(a.shape, b.shape))[0]) if actor.batched else None
            for a, b in zip(leaves, pytree.tree_leaves(second), strict=True)
        ]
        example = [leaf.detach() if isinstance(leaf, Tensor) else leaf for leaf in leaves]
    return StateLayout(example, structure, axes)


def _actions(actor: ExternalActor, x: Tensor) -> Tensor:
    """Over two steps, so that a recurrent policy's state is used once."""
    memory = actor.step(x[None], torch.zeros(1, len(x), actor.memory_size))[1]
    return actor.step(x[None], memory)[0][0].detach()


def _tried(actor: ExternalActor, x: Tensor) -> ExternalActor:
    parameters = positional_parameters(actor.policy)
    probe = x if actor.batched else x[:1]
    if len(parameters) >= 2:
        try:
            actor = replace(actor, state=_layout(actor, probe))
        except InputError:
            # An optional second parameter may be a mere switch, such as `deterministic`.
            if parameters[1].default is parameters[1].empty:
                raise
    _actions(actor, x)
    return actor


def _mixes_rows(batched: ExternalActor, single: ExternalActor, x: Tensor) -> bool:
    """Whether a function written for one observation gives other actions for a batch."""
    alone = _actions(single, x)
    repeatable = torch.equal(alone, _actions(single, x))
    return repeatable and not torch.allclose(alone, _actions(batched, x), atol=1e-4, rtol=1e-3)


def _working_actor(
    name: str, policy: Callable[..., Any], env: Environment, x: Tensor
) -> ExternalActor:
    """Tensors before arrays, which have no gradients; batches before rows, which are slow."""
    weights = list(policy.parameters()) if isinstance(policy, torch.nn.Module) else []
    errors: list[SarlError] = []
    for dtype in (weights[0].dtype if weights else torch.float32, None):
        working = []
        for batched in (True, False):
            try:
                candidate = ExternalActor(
                    name, policy, env.action_size, dtype, batched, env.discrete, env.image
                )
                with torch.enable_grad():
                    working.append(_tried(candidate, x.clone().requires_grad_()))
            except SarlError as error:
                errors.append(error)
        if len(working) == 2 and _mixes_rows(working[0], working[1], x):
            return working[1]
        if working:
            return working[0]
    # A wrong action says more than the exception that a wrong kind of input caused.
    errors = errors if weights else errors[::-1]
    raise next((error for error in errors if error.__cause__ is None), errors[0])


def _check_no_hidden_state(actor: ExternalActor, x: Tensor) -> None:
    """Episodes run side by side, so state kept inside the policy would leak between them."""
    if actor.state is not None:
        return
    _actions(actor, x.flip(0) + 1)
    moves = torch.stack([actor.step(x[None], x[None, :, :0])[0] for _ in range(_REPEATS)]).diff(
        dim=0
    )
    early, late = (float(part.abs().mean()) for part in (moves[:5], moves[-20:]))
    # Noise stays as large as it was; a state settles, and usually comes with a `reset`.
    if early > 0 and (late < early / 10 or hasattr(actor.policy, "reset")):
        raise InputError(f"{actor.name} keeps state between calls. {_CARRY_STATE}")


def _declared_scale(name: str, policy: object, size: int) -> Array | None:
    if (declared := getattr(policy, "observation_scale", None)) is None:
        return None
    with blaming(f"The observation_scale of {name}"):
        scale = torch.as_tensor(declared).detach().double().expand(size).numpy().copy()
    if not (np.isfinite(scale) & (scale >= 0)).all():
        raise InputError(f"The observation_scale of {name} must be finite and not negative.")
    return scale


def external_agent(name: str, policy: Callable[..., Any], env: Environment) -> Agent:
    """The policy takes raw observations. A torch module is put in evaluation mode."""
    if isinstance(policy, torch.nn.Module):
        policy.eval()
    # A batch of the size of an observation or an action could hide a wrong axis.
    rows = min({3, 5, 7} - {env.observation_size, env.action_size})
    starts = env.simulators(rows, 1).reset(np.arange(rows), np.arange(rows))
    jitter = 0.05 * np.random.default_rng(0).standard_normal(starts.shape)
    x = torch.from_numpy(starts + jitter).float()
    actor = _working_actor(name, policy, env, x)
    with torch.no_grad():
        _check_no_hidden_state(actor, x)
    return Agent(
        name=name,
        algorithm="external",
        actor=actor,
        normalizer=Normalizer.identity(env.observation_size),
        action_size=env.action_size,
        discrete=env.discrete,
        scale=_declared_scale(name, policy, env.observation_size),
        env=env.name,
        settings={"stochastic": bool(getattr(policy, "stochastic", False))},
    )
