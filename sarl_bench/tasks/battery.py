"""What to measure on an agent, and roughly how long that takes."""

from dataclasses import dataclass

from sarl_bench.algorithms.ddpg_settings import DdpgSettings
from sarl_bench.algorithms.trainer import Recipe
from sarl_bench.attacks.budgets import thousands_of_steps
from sarl_bench.attacks.target import SarsaChoice
from sarl_bench.envs.base import Environment
from sarl_bench.evaluation.certificates import Method
from sarl_bench.policies.agent import Agent
from sarl_bench.registry import PAPER_EPISODES
from sarl_bench.tasks.task import step_cost

# For time estimates: episodes of search, and seconds spent on networks.
_SCAN_COST = {"rs": (250, 90), "rs-true": (250, 100), "rs-mad": (70, 0), "sarsa": (90, 15)}
_DDPG_CRITIC_SECONDS = {"rs": 1400, "rs-true": 1400, "sarsa": 70}
_DDPG_DESCENT_MICROSECONDS = 300
_GAME_STEPS = 2000
_PIXEL_PASSES = {"pgd10": 10, "pgd50": 50, "worst-action": 3, "corners": 6}
"""Forward and backward passes through the network in an attacked step, for each action aimed at."""
_PASS_MICROSECONDS, _PASS_MICROSECONDS_A_GAME = 1400, 170
_BUDGETS = {"search": "search", "director": "director", "sa-rl": "scan", "pa-ad": "scan"}


@dataclass(frozen=True)
class Battery:
    """What to measure on an agent.

    Attributes:
        smoothness: Whether to measure log smoothness too.
        certify: The relaxation for certificates, if they are wanted.
        diagnose: Whether to check for masked gradients, and work around them.
        seed: Of the searches and of the reported episodes.
        budget: Scales the effort of every search.
        sarsa_choice: Known settings for Robust Sarsa, if it need not scan.
    """

    attacks: tuple[str, ...]
    episodes: int = PAPER_EPISODES
    smoothness: bool = False
    certify: Method | None = None
    diagnose: bool = False
    seed: int = 0
    budget: float = 1.0
    sarsa_choice: SarsaChoice | None = None

    def attack_seconds(self, attack: str, env: Environment, ddpg: bool = False) -> float:
        if env.image:
            one_pass = _PASS_MICROSECONDS + _PASS_MICROSECONDS_A_GAME * self.episodes
            aims = env.action_size - 1 if attack == "worst-action" else 1
            step = self.episodes * step_cost(env) + aims * _PIXEL_PASSES.get(attack, 0) * one_pass
            return 1 + _GAME_STEPS * step / 1e6
        searched, fixed = _SCAN_COST.get(attack, (0, 0))
        step = step_cost(env)
        if ddpg and not self.sarsa_choice:
            fixed = _DDPG_CRITIC_SECONDS.get(attack, fixed)
        if ddpg and attack in ("critic", "mad", *_SCAN_COST):
            step += _DDPG_DESCENT_MICROSECONDS
        if attack in _BUDGETS:
            searched = 1200 * thousands_of_steps(env, _BUDGETS[attack]) // env.max_steps
        steps = (self.episodes + searched * self.budget) * env.max_steps
        return fixed * self.budget + 1 + steps * step / 1e6

    def seconds(self, env: Environment, ddpg: bool) -> float:
        certifying = 3 * self.attack_seconds("none", env) if self.certify else 0
        return certifying + sum(self.attack_seconds(attack, env, ddpg) for attack in self.attacks)

    def seconds_for(self, agent: Agent, env: Environment) -> float:
        ddpg = agent.algorithm == "ddpg"
        if "rs" in agent.networks:
            return len(self.attacks) * self.attack_seconds("mad", env, ddpg)
        return self.seconds(env, ddpg)

    def seconds_after(self, recipe: Recipe, env: Environment) -> float:
        """For an agent that is yet to be trained."""
        return self.seconds(env, isinstance(recipe, DdpgSettings))
