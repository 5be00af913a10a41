"""The task that attacks one agent under one threat model."""

from dataclasses import dataclass
from functools import cached_property, partial

from sarl_bench.attacks.target import Target
from sarl_bench.compute import Progress
from sarl_bench.envs.base import Environment
from sarl_bench.envs.lookup import get_environment
from sarl_bench.evaluation.episodes import reported_returns
from sarl_bench.evaluation.results import LOG_SMOOTHNESS, Result, Scores
from sarl_bench.evaluation.smoothness import log_smoothness
from sarl_bench.evaluation.threats import Threat
from sarl_bench.registry import ATTACKS
from sarl_bench.tasks.fingerprint import fingerprint
from sarl_bench.tasks.sources import Source
from sarl_bench.tasks.store import Store
from sarl_bench.tasks.task import Task, step_cost

# For time estimates: episodes of search, and seconds spent on networks.
_SEARCH_COST = {"rs": (250, 110), "rs-true": (250, 120), "rs-mad": (70, 0), "sarsa": (60, 10)}


def attack_seconds(attack: str, env: Environment, episodes: int, searches: bool = True) -> float:
    more, fixed = _SEARCH_COST.get(attack, (0, 0)) if searches else (0, 0)
    return fixed + 1 + (episodes + more) * env.max_steps * step_cost(env.family) / 1e6


@dataclass(frozen=True, eq=False)
class ScoreTask(Task[Scores]):
    """Each search and each result is stored as it ends, so an interruption loses little."""

    kind = "score"
    outcome_type = Scores

    source: Source
    env: str
    threat: Threat
    attacks: tuple[str, ...]
    episodes: int
    seed: int = 0
    metrics: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        agent = self.source.agent
        seed = "" if agent.seed is None else f" seed {agent.seed}"
        what = self.attacks[0] if len(self.attacks) == 1 else f"{len(self.attacks)} attacks"
        return f"score {agent.name}{seed} on {self.env} ({what}, {self.threat.name})"

    @property
    def seconds(self) -> float:
        return sum(map(self._seconds_for, self.attacks))

    def _seconds_for(self, attack: str) -> float:
        stored = "rs" in self.source.agent.networks and attack in ("rs", "rs-mad")
        return attack_seconds(attack, self._environment, self.episodes, searches=not stored)

    @cached_property
    def _environment(self) -> Environment:
        return get_environment(self.env)

    def identity(self) -> tuple[object, ...]:
        return *self._victim(), self._box(), self.attacks, self.episodes, self.metrics

    def _victim(self) -> tuple[object, ...]:
        return self.source.digest, self.env, self.seed, self.compute.model_dump()

    def _box(self) -> str:
        return f"{self.threat.name}-{self.threat.epsilon!r}"

    def _folder(self) -> str:
        return f"attack/{fingerprint(*self._victim())}"

    def target(self, store: Store) -> Target:
        """A new target whose searches are those that this task keeps in the store."""
        agent, folder = self.source.agent, self._folder()
        return Target(
            agent,
            self._environment,
            self.threat.radius(agent),
            self.seed,
            self.compute,
            lambda name, search: store.tensors_once(f"{folder}/{name}", search),
            self._box(),
        )

    def _attack(self, store: Store, attack: str) -> Result:
        target = self.target(store)
        returns = reported_returns(target, ATTACKS[attack](target), self.episodes)
        return Result(
            attack=attack,
            threat=self.threat.name,
            epsilon=self.threat.epsilon,
            mean=returns.mean(),
            std=returns.std(),
            episodes=self.episodes,
            search_steps=target.search_steps,
            findings=target.findings,
        )

    def work(self, store: Store, progress: Progress) -> Scores:
        results, spent, total = [], 0.0, self.seconds
        for attack in self.attacks:
            name = f"{self._folder()}/{attack}-{self._box()}-{self.episodes}"
            results.append(store.once(name, Result, partial(self._attack, store, attack)))
            spent += self._seconds_for(attack)
            progress(spent / total)
        metrics = {}
        if LOG_SMOOTHNESS in self.metrics:
            metrics[LOG_SMOOTHNESS] = log_smoothness(self.target(store))
        return Scores(results=results, metrics=metrics)
