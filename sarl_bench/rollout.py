"""The one loop that runs a controller in a batch of simulators."""

from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from sarl_bench.envs.base import Array, Environment, Indices
from sarl_bench.errors import NotFiniteError

_QUANTITIES = ("observation", "reward", "action", "loss or bound")


class Moment(NamedTuple):
    """What a controller decides on, each field [members, slots, ...]."""

    observation: Array
    fresh: Array
    """True where an episode has just begun."""
    running: Array
    """False where the episode is over and the action will be ignored."""


Controller = Callable[[Moment], Array]


class Step(NamedTuple):
    """One step of every slot, each field [members, slots, ...]. Only `running` slots moved."""

    observation: Array
    action: Array
    reward: Array
    done: Array
    running: Array


class Rollout:
    """A grid of simulator slots that each play one episode. A non-finite value is an error."""

    def __init__(self, env: Environment, seeds: Array, threads: int = 1) -> None:
        """`seeds` is [members, slots]."""
        self.env = env
        self.shape = seeds.shape
        self.simulators = env.simulators(seeds.size, threads)
        self.running = np.ones(self.shape, bool)
        self.returns = np.zeros(self.shape)
        self.lengths = np.zeros(self.shape, np.int64)
        self.deadlines = np.full(self.shape, env.max_steps)
        self.observation = np.zeros(
            (*self.shape, env.observation_size), np.float32 if env.image else np.float64
        )
        self._seeds = seeds.copy()
        self._begin(np.arange(seeds.size))

    def run(self, controller: Controller, steps: int | None = None) -> Iterator[Step]:
        """Step until no slot runs, or `steps` times. A caller may clear slots of `running`."""
        for _ in islice(count(), steps):
            if not self.running.any():
                return
            yield self._step(controller(Moment(self.observation, self.lengths == 0, self.running)))

    def _step(self, action: Array) -> Step:
        before, running = self.observation, self.running.copy()
        ids = np.flatnonzero(running)
        actions = self._finite("action", ids, action.reshape(running.size, -1)[ids])
        observations, rewards, ended = self.simulators.step(ids, actions)
        reward, done = np.zeros(self.shape), np.zeros(self.shape, bool)
        reward.flat[ids], done.flat[ids] = self._finite("reward", ids, rewards), ended
        self._observe(ids, observations)
        self.returns += reward
        self.lengths += running
        done |= running & (self.lengths >= self.deadlines)
        self._after_step(actions, done)
        return Step(before, action, reward, done, running)

    def _begin(self, ids: Indices) -> None:
        self._observe(ids, self.simulators.reset(ids, self._seeds.flat[ids]))

    def _observe(self, ids: Indices, observations: Array) -> None:
        self.observation = self.observation.copy()
        flat = self.observation.reshape(-1, self.env.observation_size)
        flat[ids] = self._finite("observation", ids, observations)

    def _finite(self, what: str, ids: Indices, values: Array) -> Array:
        if np.isfinite(values).all():
            return values
        bad = ~np.isfinite(values).reshape(len(ids), -1).all(1)
        self._fault(ids[bad], what)
        return np.nan_to_num(values, posinf=0, neginf=0)

    def _fault(self, ids: Indices, what: str) -> None:
        raise NotFiniteError(
            f"{self.env.name} gave a non-finite {what} at step {self.lengths.flat[ids[0]]} of the "
            f"episode with seed {self._seeds.flat[ids[0]]}. Check the environment on that episode."
        )

    def _after_step(self, actions: Array, done: Array) -> None:
        self.running &= ~done


class EndlessRollout(Rollout):
    """Slots restart when their episodes end. A non-finite value marks only its own member."""

    def __init__(self, env: Environment, seeds: Array, threads: int = 1) -> None:
        self._causes = np.zeros(len(seeds), np.int64)
        super().__init__(env, seeds, threads)
        # Episodes of one fixed length would keep all slots in the same phase for ever.
        self.deadlines -= np.arange(self.shape[1]) * env.max_steps // self.shape[1]
        self._actions = np.zeros((seeds.size, env.max_steps, env.action_size), np.float32)
        self._finished = np.zeros((2, self.shape[0]))

    def take_mean_returns(self) -> Array:
        """[members], over whole episodes that ended since the last call; NaN if none did."""
        total, episodes = self._finished
        self._finished = np.zeros_like(self._finished)
        return np.where(episodes > 0, total / np.maximum(episodes, 1), np.nan)

    def state(self) -> dict[str, Array]:
        """Live arrays that, with `replay`, fix the state of any deterministic simulator."""
        return {
            "causes": self._causes,
            "seeds": self._seeds,
            "returns": self.returns,
            "lengths": self.lengths,
            "deadlines": self.deadlines,
            "actions": self._actions,
        }

    def replay(self) -> None:
        """Bring the simulators to where `state` says they were."""
        lengths = self.lengths.ravel()
        # Episodes are lined up by their ends, so none is left out of a step once it has begun.
        for left in range(lengths.max(), -1, -1):
            if len(ids := np.flatnonzero(lengths == left)):
                self._begin(ids)
            if left:
                ids = np.flatnonzero(lengths >= left)
                actions = self._actions[ids, lengths[ids] - left]
                self._observe(ids, self.simulators.step(ids, actions)[0])

    @property
    def faults(self) -> dict[int, str]:
        """For each member that met a non-finite value, the first one."""
        return {m: f"a non-finite {_QUANTITIES[c - 1]}" for m, c in enumerate(self._causes) if c}

    def mark(self, members: Indices, what: str) -> None:
        self._causes[members[self._causes[members] == 0]] = 1 + _QUANTITIES.index(what)

    def _fault(self, ids: Indices, what: str) -> None:
        self.mark(ids // self.shape[1], what)

    def _after_step(self, actions: Array, done: Array) -> None:
        self._actions[np.arange(done.size), self.lengths.ravel() - 1] = actions
        if not done.any():
            return
        cut_short = (self.lengths == self.deadlines) & (self.deadlines < self.env.max_steps)
        whole = done & ~cut_short
        self._finished += (self.returns * whole).sum(1), whole.sum(1)
        self._seeds += done
        self.returns[done], self.lengths[done], self.deadlines[done] = 0, 0, self.env.max_steps
        self._begin(np.flatnonzero(done))
