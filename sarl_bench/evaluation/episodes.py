"""Playing the episodes that are reported."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from sarl_bench.attacks.target import Target
from sarl_bench.envs.base import Array
from sarl_bench.player import Adversary, Player
from sarl_bench.randomness import episode_seeds
from sarl_bench.rollout import Controller, Moment, Rollout

# Episodes run this many at a time, so memory does not grow with their number.
_BATCH = 200


def reported_rollouts(
    target: Target, adversary: Adversary | None, episodes: int
) -> Iterator[tuple[Rollout, Player]]:
    """Every attack meets the same start states, which no search or training run has seen."""
    seeds = episode_seeds(episodes, target.seed, "report")
    for start in range(0, episodes, _BATCH):
        rollout = Rollout(target.env, seeds[None, start : start + _BATCH], target.compute.threads)
        yield rollout, target.player(adversary, "report", start)


def reported_returns(target: Target, adversary: Adversary | None, episodes: int) -> Array:
    returns = []
    for rollout, player in reported_rollouts(target, adversary, episodes):
        for _ in rollout.run(player):
            pass
        returns.append(rollout.returns[0])
    return np.concatenate(returns)


def trace(target: Target, adversary: Adversary, episodes: int) -> dict[str, Array]:
    """The reported episodes one after another, one row a step, in raw units."""
    columns: defaultdict[str, list[Array]] = defaultdict(list)
    first = 0
    for rollout, player in reported_rollouts(target, adversary, episodes):
        for step in rollout.run(_noting_physics(rollout, player, columns)):
            ids = np.flatnonzero(step.running)
            observation = step.observation[0, ids]
            shift = player.shift.numpy()[0, ids] * target.agent.normalizer.std
            # Single precision can leave the box by a rounding error, which a checker would see.
            reach = target.radius.numpy() * target.agent.normalizer.std * (1 - 1e-7)
            seen, action = observation + shift.clip(-reach, reach), step.action[0, ids]
            row = {"obs": observation, "seen": seen.clip(0, 1) if target.env.image else seen}
            row["action"] = action.argmax(1) if target.env.discrete else action
            row["reward"] = step.reward[0, ids]
            for name, values in (row | {"episode": first + ids}).items():
                columns[name].append(values)
        first += rollout.shape[1]
    order = np.argsort(np.concatenate(columns["episode"]), kind="stable")
    return {name: np.concatenate(columns.pop(name))[order] for name in list(columns)}


def _noting_physics(
    rollout: Rollout, player: Player, columns: defaultdict[str, list[Array]]
) -> Controller:
    def control(moment: Moment) -> Array:
        for name, values in rollout.simulators.internals(np.flatnonzero(rollout.running)).items():
            columns[name].append(values)
        return player(moment)

    return control
