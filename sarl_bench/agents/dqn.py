"""DQN, SA-DQN and the adversarial-training baseline, in the paper's preset and a short one."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from pydantic import Field

from sarl_bench.agents.adversarial_training import AttackedSometimes, sometimes_attacked
from sarl_bench.algorithms.dqn import DqnTrainer
from sarl_bench.algorithms.dqn_imitation import ImitationLearner
from sarl_bench.algorithms.dqn_learner import DqnLearner
from sarl_bench.algorithms.dqn_settings import DqnSettings
from sarl_bench.algorithms.trainer import Preset
from sarl_bench.attacks.pgd import PGD10, cross_entropy
from sarl_bench.compute import Compute
from sarl_bench.envs.base import Environment
from sarl_bench.errors import InputError

_KAPPA = {"pong": 0.005, "freeway": 0.005, "bankheist": 0.02, "roadrunner": 0.01}
_PAPER: dict[str, Any] = {"steps": 6_000_000, "ramp_start": 0.25, "ramp_end": 5.5 / 6}
_PAPER_GAMES: dict[str, dict[str, Any]] = {"bankheist": {"lr": 1e-5}}
_FEW_EPISODES = 6
_SHORT: dict[str, Any] = {
    "init": "kaiming",
    "normalize": True,
    "n_step": 5,
    "anneal_lr": True,
    "adam_eps": 1e-7,
    "ramp_start": 0.05,
    "ramp_end": 0.6,
    "exploration_share": 0.1,
    "exploration": (1.0, 0.02, 0.01),
    "evaluate_from": 0.6,
}
_SHORT_ON_PIXELS = _SHORT | {
    "steps": 1_000_000,
    "warm_share": 0.8,
    "channels": (16, 32, 32),
    "hidden": (128,),
    "updates_per_step": 1 / 8,
    "replay_size": 100_000,
    "lr": 5e-4,
    "target_every": 500,
    "evaluate_every": 40_000,
    # A greedy agent can lose every point from a few of the 30 starts, which few games miss.
    "evaluation_episodes": 20,
}
_SHORT_ON_VECTORS = _SHORT | {
    "steps": 100_000,
    "hidden": (64, 32),
    "updates_per_step": 1 / 4,
    "batch_size": 64,
    "replay_size": 50_000,
    "lr": 1e-3,
    "target_every": 200,
    "evaluate_every": 4000,
    "evaluation_episodes": _FEW_EPISODES,
}
_KAPPA_ON_VECTORS = {"pgd": 0.002, "convex": 0.0005}


class DqnRecipe(DqnSettings, AttackedSometimes, frozen=True):
    population: ClassVar[int] = 1
    discrete: ClassVar[bool] = True

    preset: Preset = Field(default="paper", description="The preset that these settings began as.")
    warm_share: float = Field(
        default=0.0, ge=0, lt=1, description="Of steps, spent first as a run of plain DQN."
    )
    imitate: bool = Field(default=False, description="Whether the rest imitates that run's agent.")

    def forerunner(self) -> tuple[str, Self] | None:
        """With nothing of the defense left in it, so that one run serves every agent."""
        if not self.warm_share:
            return None
        defense = ("regularizer", "kappa", "solver", "attacked_fraction", "warm_share", "imitate")
        plain = {name: type(self).model_fields[name].default for name in defense}
        plain["evaluation_episodes"] = min(self.evaluation_episodes, _FEW_EPISODES)
        return "dqn", self.changed(steps=max(1, round(self.warm_share * self.steps)), **plain)

    def trainer(self, env: Environment, seeds: Sequence[int], compute: Compute) -> DqnTrainer:
        settings = self
        if first := self.forerunner():
            _, after_fall, last = self.exploration
            steps = max(1, self.steps - first[1].steps)
            settings = self.changed(steps=steps, exploration=(after_fall, after_fall, last))
        kind = ImitationLearner if first and self.imitate else DqnLearner
        trainer = DqnTrainer(env, settings, seeds, compute, kind)
        if self.attacked_fraction:
            learner = trainer.learner
            trainer.interference = sometimes_attacked(
                lambda truth: cross_entropy(learner.as_q(learner.network), truth),
                lambda truth: learner.box(truth, trainer.growth),
                PGD10,
                self.attacked_fraction,
                compute.for_updates(settings.steps // self.simulators),
            )
        return trainer

    def cost(self, env: Environment) -> float:
        first, second, third = self.channels
        flat = 49 * third if env.image else env.observation_size
        products = flat * self.hidden[0] * (1 + self.dueling) + 10_000
        if env.image:
            products += 25_600 * first + 1296 * first * second + 441 * second * third
        robust = 0 if not self.regularizer else 3 if self.search() or self.mixes_bounds else 1.5
        passes = 4 * self.batch_size * self.updates_per_step * (1 + robust)
        return 40 + (1 + passes + 20 * bool(self.attacked_fraction)) * products / 33_000


def dqn(env: Environment, preset: Preset = "short") -> DqnRecipe:
    if preset == "short":
        settings = _SHORT_ON_PIXELS if env.image else _SHORT_ON_VECTORS
    elif env.image:
        settings = _PAPER | _PAPER_GAMES.get(env.name, {})
    else:
        raise InputError(f"The paper ran DQN on Atari, not on {env.name}. Use --preset short.")
    recipe = DqnRecipe(preset=preset, epsilon=env.epsilon or 0.0, solver_steps=5, **settings)
    fast_fall = (preset, env.name) == ("paper", "freeway")
    return recipe.changed(exploration_share=1 / 60) if fast_fall else recipe


def _defended(env: Environment, preset: Preset, **defense: Any) -> DqnRecipe:
    recipe = dqn(env, preset).changed(**defense)
    if preset == "paper":
        return recipe.changed(exploration_share=0.25)
    return recipe if env.image else recipe.changed(steps=150_000, warm_share=2 / 3)


def dqn_adv50(env: Environment, preset: Preset = "short") -> DqnRecipe:
    return _defended(env, preset, attacked_fraction=0.5)


def _sa_dqn(env: Environment, preset: Preset, solver: str) -> DqnRecipe:
    recipe = _defended(env, preset, regularizer="hinge", solver=solver)
    if preset == "paper":
        target_every = 32_000 if env.name == "roadrunner" else recipe.target_every
        return recipe.changed(kappa=_KAPPA[env.name], target_every=target_every)
    if env.image:
        return recipe.changed(kappa=1.0, imitate=True, evaluation_episodes=_FEW_EPISODES)
    return recipe.changed(kappa=_KAPPA_ON_VECTORS[solver])


def sa_dqn_pgd(env: Environment, preset: Preset = "short") -> DqnRecipe:
    """As released, `paper` has one head, one hinge for the whole batch, and no ramp."""
    recipe = _sa_dqn(env, preset, "pgd")
    if preset == "short":
        return recipe
    return recipe.changed(dueling=False, regularizer="batch-hinge", ramp_end=recipe.ramp_start)


def sa_dqn_convex(env: Environment, preset: Preset = "short") -> DqnRecipe:
    """On pixels `short` uses IBP from the start: CROWN-IBP would triple its time."""
    return _sa_dqn(env, preset, "ibp" if env.image and preset == "short" else "convex")
