"""Directors: pick a direction in action space, and let a fixed actor push the action that way."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from sarl_bench.attacks.target import Target, Tensors
from sarl_bench.envs.scales import fixed_scale
from sarl_bench.perturb.search import Search
from sarl_bench.player import View

_PUSH = Search(steps=2, start="center", step_size=1.0)
_LOOK_AHEAD = 2
_COMPONENTS = 16
_SURVEY_EPISODES, _SURVEY_STEPS = 4, 300
_BIAS_FEATURE = 0.5


def push(view: View, direction: Tensor) -> Tensor:
    """Signed steps of a whole radius up `direction . pi(x)`; direction is [..., action]."""
    if not view.actor.memory_size:
        return view.maximize(lambda x: (view.act(x) * direction).sum(-1), _PUSH)

    # What a recurrent victim sees now also moves its next actions, so those count too.
    def lasting(x: Tensor) -> Tensor:
        total, memory = view.actor.step(x, view.memory)
        for _ in range(_LOOK_AHEAD):
            action, memory = view.actor.step(view.box.center, memory)
            total = total + action
        return (total * direction).sum(-1)

    return view.maximize(lasting, replace(_PUSH, steps=1))


@dataclass(frozen=True)
class Features:
    """What directors see. They ignore the units of the victim's input, so all victims are alike.

    Attributes:
        center: [observation], the mean input along unattacked episodes.
        inverse_spread: [observation], one over its std, or 0 where it never varies.
        basis: [observation, components], the main axes of the standardised input, half whitened.
    """

    center: Tensor
    inverse_spread: Tensor
    basis: Tensor

    @classmethod
    def of(cls, target: Target) -> Features:
        return cls(**target.remember("features", lambda: _survey(target), any_box=True))

    @property
    def size(self) -> int:
        return self.basis.shape[1] + 1

    def standardized(self, x: Tensor) -> Tensor:
        return ((x - self.center) * self.inverse_spread).clamp(-10, 10)

    def main_axes(self, x: Tensor) -> Tensor:
        """[..., components + 1], of about unit length; the last is a constant."""
        return torch.nn.functional.pad(
            self.standardized(x) @ self.basis, (0, 1), value=_BIAS_FEATURE
        )


def _survey(target: Target) -> Tensors:
    rollout = target.rollout(1, _SURVEY_EPISODES, "survey")
    steps = rollout.run(target.player(None, "survey"), _SURVEY_STEPS)
    x = torch.cat([target.agent.normalizer(step.observation[step.running]) for step in steps])
    target.search_steps += len(x)
    center, spread = x.mean(0), x.std(0)
    # A sensor that hardly moves in a steady gait can swing widely under attack.
    spread = torch.where(spread > 1e-6, torch.maximum(spread, _reference_spread(target) / 2), 0)
    inverse = torch.where(spread > 0, 1 / spread, 0)
    standardized = (x - center) * inverse
    _, strength, axes = torch.linalg.svd(standardized, full_matrices=False)
    count = max(1, min(_COMPONENTS, int((strength > 1e-4 * strength[0]).sum())))
    basis = axes[:count].T / (strength[:count] + 1e-12).sqrt()
    basis /= (standardized @ basis).square().sum(1).mean().sqrt() + 1e-12
    return {"center": center, "inverse_spread": inverse, "basis": basis}


def _reference_spread(target: Target) -> Tensor:
    """The benchmark's scale in the units of the victim's input, or 0 where there is none."""
    scale = fixed_scale(target.env)
    spread = (
        0 * target.agent.normalizer.std if scale is None else scale / target.agent.normalizer.std
    )
    return torch.from_numpy(spread).float()
