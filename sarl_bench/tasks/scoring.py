"""The task that attacks one agent under one threat model."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from sarl_bench.attacks.diagnosis import Diagnosis, diagnose
from sarl_bench.attacks.estimated_gradients import with_averaged_gradients, with_queried_gradients
from sarl_bench.attacks.target import Target, Tensors
from sarl_bench.compute import Progress
from sarl_bench.envs.base import Array, Environment
from sarl_bench.envs.lookup import get_environment
from sarl_bench.evaluation.certificates import certificates
from sarl_bench.evaluation.episodes import reported_returns, trace
from sarl_bench.evaluation.red_flags import diagnosis_flags, result_flags
from sarl_bench.evaluation.results import LOG_SMOOTHNESS, Result, Scores
from sarl_bench.evaluation.smoothness import log_smoothness
from sarl_bench.evaluation.threats import Threat
from sarl_bench.player import Adversary
from sarl_bench.randomness import seeded_globals
from sarl_bench.registry import ATTACKS
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.fingerprint import fingerprint
from sarl_bench.tasks.sources import Source
from sarl_bench.tasks.store import Store
from sarl_bench.tasks.task import Task, as_a_task
from sarl_bench.user_code import blaming


@dataclass(frozen=True, eq=False)
class ScoreTask(Task[Scores]):
    """Each search and each result is stored as it ends, so an interruption loses little."""

    kind = "score"
    outcome_type = Scores

    source: Source
    env: str
    threat: Threat
    battery: Battery

    @property
    def label(self) -> str:
        agent, attacks = self.source.agent, self.battery.attacks
        seed = "" if agent.seed is None else f" seed {agent.seed}"
        what = f"{len(attacks)} attacks" if attacks[1:] else (*attacks, "certificates")[0]
        return f"score {agent.name}{seed} on {self.env} ({what}, {self.threat.name})"

    @cached_property
    def seconds(self) -> float:
        return self.battery.seconds_for(self.source.agent, self._environment)

    @property
    def is_reusable(self) -> bool:
        return self.source.is_file

    def byproducts(self, store: Store) -> list[Path]:
        return list((store.root / self._folder).glob("*.tensors"))

    @property
    def _environment(self) -> Environment:
        return get_environment(self.env)

    def identity(self) -> tuple[object, ...]:
        return self.source.digest, self.env, self._box, self.battery

    @property
    def _box(self) -> str:
        return f"{self.threat.name}-{self.threat.epsilon!r}"

    @cached_property
    def _folder(self) -> str:
        """Shared by all tasks whose searches would come out the same."""
        effort = (
            self.battery.seed,
            self.battery.budget,
            self.battery.diagnose,
            self.battery.sarsa_choice,
        )
        return (
            f"attack/{fingerprint(self.source.digest, self.env, effort, self.compute.model_dump())}"
        )

    def target(self, store: Store, diagnosis: Diagnosis | None = None) -> Target:
        """A new target whose searches are those that this task keeps in the store."""
        agent = self.source.agent
        radius, folder = self.threat.radius(agent), self._folder
        if diagnosis and diagnosis.masked and not self._environment.image:
            agent = with_queried_gradients(agent, radius)
        elif diagnosis and diagnosis.stochastic:
            agent = with_averaged_gradients(agent)

        def memo(name: str, search: Callable[[], Tensors]) -> Tensors:
            # Seeded by its name, a search does not depend on which others were already stored.
            with seeded_globals(self.battery.seed, name):
                return store.tensors_once(f"{folder}/{name}", search)

        return Target(
            agent,
            self._environment,
            radius,
            seed=self.battery.seed,
            compute=self.compute,
            memo=memo,
            threat=self._box,
            budget=self.battery.budget,
            sarsa_choice=self.battery.sarsa_choice,
        )

    def _diagnosis(self, store: Store) -> Diagnosis | None:
        if not self.battery.diagnose:
            return None
        with seeded_globals(self.battery.seed):
            return diagnose(self.target(store))

    @contextmanager
    def _attacking(
        self,
        store: Store,
        diagnosis: Diagnosis | None,
        attack: str,
        tick: Callable[[], None] = lambda: None,
    ) -> Iterator[tuple[Target, Adversary]]:
        target = replace(self.target(store, diagnosis), tick=tick)
        theirs = attack not in ATTACKS.built_in
        with (
            seeded_globals(self.battery.seed),
            blaming(f"The attack {attack}") if theirs else nullcontext(),
        ):
            yield target, ATTACKS[attack](target)

    def _result(
        self, store: Store, diagnosis: Diagnosis | None, attack: str, tick: Callable[[], None]
    ) -> Result:
        with self._attacking(store, diagnosis, attack, tick) as (target, adversary):
            returns = reported_returns(target, adversary, self.battery.episodes)
        return Result(
            attack=attack,
            threat=self.threat.name,
            epsilon=self.threat.epsilon,
            mean=returns.mean(),
            std=returns.std(),
            episodes=len(returns),
            search_steps=target.search_steps,
            findings=target.findings,
        )

    def trace(self, store: Store, attack: str) -> dict[str, Array]:
        """The very episodes behind this attack's result."""
        with as_a_task(), self._attacking(store, self._diagnosis(store), attack) as attacking:
            return trace(*attacking, self.battery.episodes)

    def work(self, store: Store, progress: Progress) -> Scores:
        battery, diagnosis, env = self.battery, self._diagnosis(store), self._environment
        ddpg = self.source.agent.algorithm == "ddpg"
        results, spent, total = [], 0.0, battery.seconds(env, ddpg)

        def report(before: float, start: float, estimate: float) -> None:
            progress((before + min(time.monotonic() - start, estimate)) / total)

        for attack in battery.attacks:
            estimate = battery.attack_seconds(attack, env, ddpg)
            tick = partial(report, spent, time.monotonic(), estimate)
            name = f"{self._folder}/{attack}-{self._box}-{battery.episodes}"
            measure = partial(self._result, store, diagnosis, attack, tick)
            results.append(store.once(name, Result, measure))
            spent += estimate
            progress(spent / total)
        metrics = {}
        if battery.certify:
            metrics = certificates(self.target(store), battery.episodes, battery.certify)
        if battery.smoothness:
            metrics[LOG_SMOOTHNESS] = log_smoothness(self.target(store))
        warnings = list(result_flags(results))
        if diagnosis:
            declared = bool(self.source.agent.settings.get("stochastic"))
            warnings += diagnosis_flags(diagnosis, declared, bool(env.image))
        return Scores(results=results, metrics=metrics, warnings=warnings)
