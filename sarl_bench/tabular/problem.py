"""A finite state-adversarial MDP."""

import reprlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sarl_bench.envs.base import Array
from sarl_bench.errors import InputError

Transition = tuple[Hashable, Hashable, Hashable, float, float]
"""State, action, next state, probability, reward."""

MAX_GAMMA = 0.9999
MAX_ENTRIES = 10**8
_TOLERANCE = 1e-6


def _check_sums(sums: Array, describe: Sequence[Sequence[str]], what: str) -> None:
    for index in np.argwhere(~(np.abs(sums - 1) <= _TOLERANCE))[:1].tolist():
        entry = ", action ".join(names[i] for names, i in zip(describe, index, strict=True))
        raise InputError(f"The {what} of state {entry} sum to {sums[tuple(index)]:.6g}, not 1.")


def _check_complete(counts: Array, states: Sequence[str], actions: Sequence[str]) -> None:
    """A gap is most often a name typed in two ways, so the names are quoted."""
    for state, action in np.argwhere(counts.reshape(len(states), -1) == 0)[:1].tolist():
        raise InputError(
            f"State {states[state]!r} has no transition for action {actions[action]!r}, and every "
            f"state needs every action. Add it, or check the spelling: the states are "
            f"{reprlib.repr(states)} and the actions {reprlib.repr(actions)}."
        )


@dataclass(frozen=True)
class Problem:
    """An MDP with, for each state s, the set B(s) of states that may be shown in its place.

    Attributes:
        transitions: [states * actions, states].
        rewards: [states, actions], expected over the next state.
        largest_reward: max |R(s, a, s')|.
        shown: The members of every B(s), one set after another.
        starts: [states], where each set begins in `shown`.
    """

    states: list[str]
    actions: list[str]
    gamma: float
    transitions: sparse.csr_array
    rewards: Array
    largest_reward: float
    shown: Array
    starts: Array

    @classmethod
    def build(
        cls,
        transitions: Iterable[Transition],
        perturbations: Mapping[Hashable, Iterable[Hashable]],
        gamma: float,
    ) -> Problem:
        """States and actions are numbered as they first appear. B(s) is {s} unless given."""
        if not 0 <= gamma <= MAX_GAMMA:
            raise InputError(f"gamma is {gamma}. It must be below 1: from 0 to {MAX_GAMMA}.")
        rows = list(transitions)
        if not rows:
            raise InputError("There are no transitions. List at least one.")
        sources, choices, targets, chances, payoffs = zip(*rows, strict=True)
        states, actions = (
            {name: i for i, name in enumerate(dict.fromkeys(map(str, names)))}
            for names in ((*sources, *targets), choices)
        )
        if len(states) * len(actions) > MAX_ENTRIES:
            raise InputError(f"There are over {MAX_ENTRIES:,} pairs of a state and an action.")
        chance, payoff = np.array(chances, float), np.array(payoffs, float)
        for bad in np.flatnonzero(~((chance >= 0) & np.isfinite(payoff)))[:1]:
            raise InputError(f"The transition {list(rows[bad])} has a bad probability or reward.")
        pairs = [states[str(s)] * len(actions) + actions[str(a)] for s, a, *_ in rows]
        shape = len(states) * len(actions), len(states)
        _check_complete(np.bincount(pairs, minlength=shape[0]), list(states), list(actions))
        sums = np.bincount(pairs, chance, shape[0])
        _check_sums(sums.reshape(len(states), -1), [list(states), list(actions)], "probabilities")
        chance /= sums[pairs]
        sets = _perturbation_sets(perturbations, states)
        if sum(map(len, sets)) * len(actions) > MAX_ENTRIES:
            raise InputError(f"The perturbations times the actions exceed {MAX_ENTRIES:,}.")
        return cls(
            list(states),
            list(actions),
            gamma,
            sparse.csr_array((chance, (pairs, [states[str(t)] for t in targets])), shape),
            np.bincount(pairs, chance * payoff, shape[0]).reshape(len(states), -1),
            float(np.abs(payoff[chance > 0]).max()),
            np.concatenate(sets),
            np.cumsum([0, *map(len, sets[:-1])]),
        )

    @property
    def owners(self) -> Array:
        """For each entry of `shown`, the true state."""
        return np.repeat(np.arange(len(self.states)), np.diff([*self.starts, len(self.shown)]))

    def checked_policy(self, policy: Array) -> Array:
        """`policy` as probabilities [..., states, actions], or an error that names the entry."""
        policy = np.asarray(policy, float)
        if policy.shape[-2:] != self.rewards.shape:
            raise InputError(f"A policy must be {self.rewards.shape}, not {policy.shape}.")
        for one in policy.reshape(-1, *self.rewards.shape):
            if (one < 0).any():
                state = self.states[np.argwhere(one < 0)[0, 0]]
                raise InputError(f"The policy has a negative probability in state {state}.")
            _check_sums(one.sum(1), [self.states], "action probabilities")
        return policy / policy.sum(-1, keepdims=True)


def _perturbation_sets(
    perturbations: Mapping[Hashable, Iterable[Hashable]], states: Mapping[str, int]
) -> list[list[int]]:
    sets = [[index] for index in states.values()]
    for state, members in perturbations.items():
        names = [str(member) for member in members]
        if not names:
            raise InputError(
                f"The perturbation set of state {state} is empty. List {state} itself."
            )
        for name in (str(state), *names):
            if name not in states:
                raise InputError(f"The perturbations of {state} name the unknown state {name!r}.")
        sets[states[str(state)]] = [states[name] for name in names]
    return sets
