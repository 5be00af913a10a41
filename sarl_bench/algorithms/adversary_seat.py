"""PPO from the adversary's seat: it perturbs a frozen agent and earns minus its reward."""

from collections.abc import Callable

from torch import Tensor

from sarl_bench.envs.base import Array
from sarl_bench.player import Player, View
from sarl_bench.randomness import Streams
from sarl_bench.rollout import Moment

Steering = Callable[[View, Tensor], Tensor]
"""Turns an adversary's output [members, slots, size] into the observations to show."""


def as_offset(view: View, output: Tensor) -> Tensor:
    """SA-RL: x = s + radius * clip(v, -1, 1)."""
    return view.box.at(output.clamp(-1, 1))


class AdversarySeat:
    reward_sign = -1.0

    def __init__(
        self,
        player: Player,
        sizes: tuple[int, int],
        steer: Steering = as_offset,
        encode: Callable[[Tensor], Tensor] = lambda x: x,
    ) -> None:
        """`encode` maps the victim's true inputs to the adversary's."""
        self.sizes, self.player, self._steer, self._encode = sizes, player, steer, encode

    def features(self, observation: Array) -> Tensor:
        return self._encode(self.player.agent.normalizer(observation))

    def perceive(self, moment: Moment, streams: Streams) -> tuple[Tensor, Tensor]:
        features = self._encode(self.player.look(moment).box.center)
        return features, features

    def execute(self, action: Tensor, streams: Streams) -> Tensor:
        return self.player.show(self._steer(self.player.view, action))
