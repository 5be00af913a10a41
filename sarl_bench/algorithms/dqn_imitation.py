"""SA-DQN in a hurry: a student keeps a trained DQN's choices while the hinge makes them robust.

IBP's bounds on a trained DQN are a million times its action gaps. Under the paper's loss, a short
ramp closes them by making the network constant, and nothing pulls it back.
"""

from torch import Tensor

from sarl_bench.algorithms.dqn_learner import DqnLearner
from sarl_bench.algorithms.prioritized_replay import Minibatch
from sarl_bench.perturb.leads import chosen, lead
from sarl_bench.policies.network import Network
from sarl_bench.regularizers.settings import Form

_TOLERANCE = 0.05
"""The student may keep its own choice if the teacher rates it at most this far below the best."""
_LEAST_STAKE, _GREATEST_STAKE = 0.05, 0.55


class ImitationLearner(DqnLearner):
    """The target network stays the inherited one, and teaches on the student's own episodes."""

    def refresh_target(self) -> None:
        pass

    def _losses(
        self, form: Form, q: Network, batch: Minibatch, growth: Tensor
    ) -> tuple[Tensor, Tensor]:
        x = self.features(batch.observation)
        scores, taught = q(x), self.as_q(self._target)(x)
        wanted = taught + _TOLERANCE * chosen(scores.detach())
        losses = (1 + lead(scores, chosen(wanted))).relu()
        if form != "plain":
            # The logarithm keeps states with wild bounds from drowning the others.
            penalty = self._penalty(form, q, x, wanted, growth)
            losses = losses + self._settings.kappa * (2 + penalty).log()
        stake = (_LEAST_STAKE + taught.amax(2) - taught.amin(2)).clamp(max=_GREATEST_STAKE)
        return stake * losses, stake * losses
