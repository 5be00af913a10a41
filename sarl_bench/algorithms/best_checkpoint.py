"""Keeping each seed's best networks by clean return, as the released DDPG and DQN do."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from sarl_bench.envs.base import Array, Environment
from sarl_bench.policies.agent_file import prefixed
from sarl_bench.policies.network import Network
from sarl_bench.randomness import episode_seeds
from sarl_bench.rollout import Controller, Rollout


class BestCheckpoint:
    def __init__(
        self,
        env: Environment,
        seeds: Sequence[int],
        networks: Mapping[str, Network],
        episodes: int,
        threads: int,
    ) -> None:
        """`networks` are the live ones, with a member for each seed."""
        self._env, self._seeds, self._live = env, seeds, networks
        self._episodes, self._threads = episodes, threads
        self._kept = {name: network.map(torch.clone) for name, network in networks.items()}
        self._returns = np.full(len(seeds), -np.inf)

    def consider(self, controller: Controller, iteration: int, diverged: Collection[int]) -> None:
        """Play new episodes with `controller`, and keep the members that do at least as well."""
        starts = [episode_seeds(self._episodes, s, "evaluation", iteration) for s in self._seeds]
        trial = Rollout(self._env, np.stack(starts), self._threads)
        trial.running[list(diverged)] = False
        for _ in trial.run(controller):
            pass
        better = np.flatnonzero(trial.returns.mean(1) >= self._returns).tolist()
        self._returns[better] = trial.returns.mean(1)[better]
        for name, network in self._live.items():
            for kept, live in zip(self._kept[name].parameters(), network.parameters(), strict=True):
                kept[better] = live[better]

    def of(self, member: int) -> dict[str, Network]:
        return {name: network.select([member]).to("cpu") for name, network in self._kept.items()}

    def state(self) -> dict[str, Tensor | Array]:
        state: dict[str, Tensor | Array] = {"returns": self._returns}
        for name, network in self._kept.items():
            state |= prefixed(name, network.tensors())
        return state
