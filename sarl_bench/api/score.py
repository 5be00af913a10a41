"""`score`: how much return an agent keeps under attack."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from sarl_bench.api.arguments import (
    Budget,
    Episodes,
    Epsilons,
    Names,
    Seed,
    Workers,
    check_writable_file,
    checked,
)
from sarl_bench.attacks.suite import SUITE_VERSION, check_applicable, suite_for
from sarl_bench.compute import DeviceChoice
from sarl_bench.envs.base import Environment
from sarl_bench.errors import InputError
from sarl_bench.evaluation.red_flags import HIDDEN_ON_PIXELS
from sarl_bench.evaluation.scorecard import Provenance, Scorecard, SeedScore
from sarl_bench.evaluation.threats import Threat, ThreatName, available_threats, make_threat
from sarl_bench.files import replacing, write_atomically
from sarl_bench.policies.agent import Agent
from sarl_bench.registry import ATTACKS, BEST, PAPER_EPISODES
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.entries import keep_entry
from sarl_bench.tasks.fingerprint import code_digest, library_versions
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.score_plan import ScorePlan
from sarl_bench.tasks.sources import AgentLike, Source, resolve, resolve_one
from sarl_bench.tasks.store import Store

MAX_TRACED_NUMBERS = 10**9


def load(agent: AgentLike, env: str | None = None) -> Agent:
    """One agent, from a file, a folder that holds one, or code (which needs `env`)."""
    return resolve_one(agent, env).agent


def attack_names(names: Sequence[str] | None, agent: Agent, env: Environment) -> list[str]:
    if names is None:
        return list(suite_for(agent, env))
    chosen = [BEST if name.lower() == BEST else ATTACKS.canonical(name) for name in names]
    for attack in chosen:
        check_applicable(attack, agent, env)
    return list(dict.fromkeys(chosen))


def _deviations(
    run: Provenance,
    agent: Agent,
    env: Environment,
    threats: Sequence[Threat],
    seeds: Sequence[SeedScore],
) -> list[str]:
    attacks = set(attack_names(run.attacks, agent, env))
    departures = {
        "other attacks than the suite": attacks != set(suite_for(agent, env)),
        f"other than {PAPER_EPISODES} episodes": run.episodes != PAPER_EPISODES,
        "another search budget": run.budget != 1,
        "another seed": run.seed != 0,
        "a radius or task that is not standard": not all(threat.standard for threat in threats),
        "hidden gradients on pixels": any(HIDDEN_ON_PIXELS in seed.warnings for seed in seeds),
    }
    return [reason for reason, applies in departures.items() if applies]


@contextmanager
def runner_for(
    sources: Sequence[Source],
    workers: int | None,
    device: DeviceChoice = "cpu",
    scheduler: str | None = None,
) -> Iterator[Runner]:
    """Results for code are never reused, so they stay out of the lasting store."""
    runner = Runner.configured(workers, device, scheduler)
    with tempfile.TemporaryDirectory(prefix="sarl-bench-") as folder:
        yield runner if sources[0].is_file else replace(runner, store=Store(Path(folder)))


def _one_method(sources: Sequence[Source], env: str | None) -> Environment:
    kinds = {(source.agent.name, source.environment(env).name) for source in sources}
    if len(kinds) > 1:
        listed = ", ".join(f"{name} on {task}" for name, task in sorted(kinds))
        raise InputError(f"The folder mixes {listed}. Give each method a folder of its own.")
    return sources[0].environment(env)


@checked
def score(
    agent: Any,
    env: str | None = None,
    *,
    attacks: Names | None = None,
    episodes: Episodes = PAPER_EPISODES,
    epsilon: Epsilons | None = None,
    threat: ThreatName | None = None,
    budget: Budget = 1.0,
    seed: Seed = 0,
    name: str | None = None,
    trace: Path | None = None,
    out: Path | None = None,
    workers: Workers | None = None,
    device: DeviceChoice = "auto",
    scheduler: str | None = None,
) -> Scorecard:
    """Run the suite, or the given attacks, and keep the score for `leaderboard`.

    Args:
        agent: A file, a folder of seeds, `module:function`, an `Agent`, or a module or function.
        env: Needed unless the agent's file names its environment.
        epsilon: One radius or several; the standard one if not given.
        threat: `own` or `fixed`; each that applies if not given.
        budget: Scales the effort of every search.
        name: The method's name on the leaderboard.
        trace: An `.npz` file for the episodes of the headline attack.
        out: A JSON file for the result.
    """
    sources = resolve(agent, env)
    first, environment = sources[0].agent, _one_method(sources, env)
    for path in filter(None, (trace, out)):
        check_writable_file(path)
    if trace and episodes * environment.max_steps * first.observation_size > MAX_TRACED_NUMBERS:
        raise InputError(f"A trace of {episodes} episodes is too large. Ask for fewer --episodes.")
    battery = Battery(
        tuple(attack_names(attacks, first, environment)), episodes, seed=seed, budget=budget
    )
    names = [threat] if threat else available_threats(first, environment)
    radii: Sequence[float | None] = sorted(set(epsilon)) if epsilon else [None]
    threats = [
        [make_threat(n, s.agent, environment, r) for n in names for r in radii] for s in sources
    ]
    provenance = Provenance(
        location=str(agent) if sources[0].location else "",
        attacks=attacks,
        episodes=episodes,
        epsilon=epsilon,
        threat=threat,
        seed=seed,
        budget=budget,
        date=datetime.now(UTC).date().isoformat(),
        code=code_digest(),
        versions=library_versions(),
    )
    with runner_for(sources, workers, device, scheduler) as runner:
        plans = [
            ScorePlan(runner, s, environment, t, battery)
            for s, t in zip(sources, threats, strict=True)
        ]
        outcomes = runner.run([task for plan in plans for task in plan.tasks])
        seeds = [plan.seed_score(outcomes) for plan in plans]
        card = Scorecard(
            name=name or first.name,
            env=environment.name,
            family=environment.family,
            suite=SUITE_VERSION,
            deviations=_deviations(provenance, first, environment, threats[0], seeds),
            seeds=seeds,
            provenance=provenance,
        )
        keep_entry(Store.default(), card)
        if out:
            write_atomically(out, card.to_file_text())
        if trace:
            median = plans[card.seeds.index(card.median_seed)]
            arrays = median.trace(runner.store, card.worst[card.main_threat])
            with replacing(trace) as partial, partial.open("wb") as file:
                np.savez(file, **arrays)
    return card
