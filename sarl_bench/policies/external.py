"""A user's module or function as an actor, whichever way it takes observations and state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from sarl_bench.errors import InputError, NotFiniteError
from sarl_bench.user_code import blaming


def _tensor(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else torch.from_numpy(np.array(value, np.float64))


@dataclass(frozen=True)
class StateLayout:
    """How a recurrent policy's state, any nest of arrays, packs into one row for each episode.

    Attributes:
        example: The state's arrays for some batch.
        structure: How they nest.
        batch_axes: The axis of each that runs over the batch; None if the policy is unbatched.
    """

    example: list[Any]
    structure: pytree.TreeSpec
    batch_axes: list[int | None]

    def _rows(self, leaves: list[Any]) -> list[Tensor]:
        pairs = zip(map(_tensor, leaves), self.batch_axes, strict=True)
        return [leaf[None] if axis is None else leaf.movedim(axis, 0) for leaf, axis in pairs]

    @property
    def size(self) -> int:
        return sum(rows[0].numel() for rows in self._rows(self.example))

    def pack(self, state: Any) -> Tensor:
        parts = self._rows(pytree.tree_leaves(state))
        return torch.cat([part.reshape(len(part), -1).float() for part in parts], 1)

    def unpack(self, packed: Tensor) -> Any:
        shapes = [rows.shape[1:] for rows in self._rows(self.example)]
        parts = packed.split([shape.numel() for shape in shapes], 1)
        leaves = []
        for part, shape, axis, like in zip(
            parts, shapes, self.batch_axes, self.example, strict=True
        ):
            rows = part.reshape(-1, *shape)
            leaf = (rows[0] if axis is None else rows.movedim(0, axis)).contiguous().clone()
            is_tensor = isinstance(like, Tensor)
            leaves.append(
                leaf.to(like.dtype)
                if is_tensor
                else leaf.detach().numpy().astype(np.asarray(like).dtype)
            )
        return pytree.tree_unflatten(leaves, self.structure)


@dataclass(frozen=True)
class ExternalActor:
    """Calls `policy(observation)`, or `policy(observation, state)` with None as the first state.

    Attributes:
        dtype: Of the tensors that it takes, or None if it takes NumPy arrays.
        batched: Whether it takes [batch, observation] or one observation at a time.
        discrete: Whether it gives a score for each choice, or the index of one.
        image: The shape in which it takes a frame.
        state: None unless it is recurrent.
    """

    name: str
    policy: Callable[..., Any]
    action_size: int
    dtype: torch.dtype | None
    batched: bool
    discrete: bool = False
    image: tuple[int, ...] | None = None
    state: StateLayout | None = None

    @property
    def memory_size(self) -> int:
        """The packed state, after a flag that is 1 once there is one."""
        return 1 + self.state.size if self.state else 0

    def call(self, x: Tensor, *state: Any) -> tuple[Tensor, Any]:
        """Actions and the new state for [rows, observation]; one row unless batched."""
        rows = x.shape[: int(self.batched)]
        observation = x.reshape(*rows, *(self.image or x.shape[1:]))
        given = (
            observation.to(self.dtype).clone()
            if self.dtype
            else observation.detach().double().numpy()
        )
        with blaming(self.name):
            output = self.policy(given, *state)
            if state and not (isinstance(output, tuple) and len(output) == 2):
                raise InputError(f"{self.name} takes a state, so it must return (action, state).")
            action, following = output if state else (output, None)
            action = _tensor(action).float()
        expected = (*rows, self.action_size)
        if self.discrete and action.shape == rows:
            action = self._scores_for(action)
        if action.shape != expected and not (
            self.action_size == 1 and action.shape == expected[:-1]
        ):
            raise InputError(
                f"{self.name} returned actions of shape {tuple(action.shape)} for observations of "
                f"shape {tuple(observation.shape)}; the environment needs {expected}."
            )
        if not action.isfinite().all():
            raise NotFiniteError(f"{self.name} returned NaN or infinite actions. Check its code.")
        return action.reshape(len(x), -1), following

    def _scores_for(self, index: Tensor) -> Tensor:
        scores = index.unsqueeze(-1) == torch.arange(self.action_size)
        if len(wrong := index[~scores.any(-1)]):
            raise InputError(
                f"{self.name} returned the action {wrong[0]:g}; the environment needs a whole "
                f"number from 0 to {self.action_size - 1}, or a score for each."
            )
        return scores.float()

    def _step_rows(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        if self.state is None:
            return self.call(x)[0], memory
        action, state = self.call(x, self.state.unpack(memory[:, 1:]) if memory[0, 0] else None)
        return action, torch.cat([torch.ones(len(x), 1), self.state.pack(state)], 1)

    def step(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        rows, memories = x.flatten(0, 1), memory.flatten(0, 1)
        # Episodes that have just begun have no state yet, so they get a call of their own.
        begun = memories[:, :1].any(1)
        groups = [ids for ids in (torch.where(begun)[0], torch.where(~begun)[0]) if len(ids)]
        if not self.batched:
            groups = list(torch.arange(len(rows)).split(1))
        outputs = [self._step_rows(rows[ids], memories[ids]) for ids in groups]
        order = torch.cat(groups).argsort()
        action, following = (torch.cat(parts)[order] for parts in zip(*outputs, strict=True))
        return action.unflatten(0, x.shape[:2]), following.unflatten(0, x.shape[:2])
