"""A learner's regulariser: a registered distance, its solver, and the solver's noise."""

import torch
from torch import Tensor

from sarl_bench.errors import InputError
from sarl_bench.perturb.box import Box
from sarl_bench.policies.network import Network
from sarl_bench.randomness import Streams
from sarl_bench.registry import REGULARIZERS
from sarl_bench.regularizers.neighborhood import Neighborhood
from sarl_bench.regularizers.settings import RegularizerSettings
from sarl_bench.user_code import blaming


class Regularizer:
    def __init__(
        self, settings: RegularizerSettings, like: Tensor, detach_action: bool = True
    ) -> None:
        """`like` has the shape [members, batch, observation], layout and device of a minibatch."""
        self._name, self._search = settings.regularizer or "", settings.search()
        self._detach_action = detach_action
        self._batch_innermost = like.stride(1) == 1
        shape = (like.mT if self._batch_innermost else like).shape
        self._noise = torch.zeros(settings.noise_draws, *shape, device=like.device)

    def redraw_noise(self, streams: Streams) -> None:
        """Minibatches are drawn afresh, so one draw of noise can serve many updates."""
        draws, _, *shape = self._noise.shape
        self._noise.copy_(streams.normal(draws, *shape).transpose(0, 1))

    def __call__(
        self, network: Network, box: Box, action: Tensor, std: Tensor, ibp_weight: Tensor | None
    ) -> Tensor:
        """Penalties [members, batch]. `Neighborhood` describes the arguments."""
        noise = self._noise.mT if self._batch_innermost else self._noise
        around = Neighborhood(
            network, box, action, std, self._search, noise, ibp_weight, self._detach_action
        )
        with blaming(f"The regulariser {self._name}"):
            values = REGULARIZERS[self._name](around)
        if getattr(values, "shape", None) != action.shape[:2]:
            raise InputError(
                f"The regulariser {self._name} must return a tensor of shape [members, batch]."
            )
        return values
