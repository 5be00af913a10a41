"""The task that trains a population of seeds, with checkpoints."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from pydantic import BaseModel

from sarl_bench.agents.lookup import get_recipe
from sarl_bench.algorithms.trainer import Heir, Preset, Recipe
from sarl_bench.compute import Compute, Progress
from sarl_bench.envs.lookup import get_environment
from sarl_bench.errors import InputError
from sarl_bench.files import write_atomically
from sarl_bench.policies.agent import Agent
from sarl_bench.policies.agent_file import SUFFIX, read_agent_file, serialize_agent
from sarl_bench.registry import AGENTS
from sarl_bench.tasks.store import Store
from sarl_bench.tasks.task import Task, step_cost

CHECKPOINT_SECONDS = 10.0
_COMPILE_SECONDS = 30


class Trained(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    """By seed: agent files, learning curves as (step, mean return), and why others diverged."""

    agents: dict[int, bytes]
    curves: dict[int, list[tuple[int, float]]]
    faults: dict[int, str]
    learning_seconds: float
    learning_steps: int


@dataclass(frozen=True, eq=False)
class TrainTask(Task[Trained]):
    kind = "train"
    outcome_type = Trained

    agent: str
    env: str
    recipe: Recipe
    seeds: tuple[int, ...]

    @property
    def label(self) -> str:
        seeds = (
            f"seeds {self.seeds[0]}-{self.seeds[-1]}" if self.seeds[1:] else f"seed {self.seeds[0]}"
        )
        return f"train {self.agent} on {self.env}, {seeds}"

    @property
    def preset(self) -> str | None:
        return getattr(self.recipe, "preset", None)

    @property
    def forerunner(self) -> TrainTask | None:
        first = self.recipe.forerunner()
        return first and replace(self, agent=first[0], recipe=first[1])

    @property
    def seconds(self) -> float:
        env, first = get_environment(self.env), self.forerunner
        cost = step_cost(env) + self.recipe.cost(env) * (1 if self.compute.compiled else 5)
        steps = (self.recipe.steps - (first.recipe.steps if first else 0)) * len(self.seeds)
        compiling = _COMPILE_SECONDS * (self.compute.compiled and steps > 3e4)
        return steps * cost / 1e6 + compiling + (first.seconds if first else 0)

    def identity(self) -> tuple[object, ...]:
        return self.agent, self.env, self.recipe.model_dump(), self.seeds

    def work(self, store: Store, progress: Progress) -> Trained:
        if (first := self.forerunner) is None:
            return self._train(store, progress, [])
        share, offset = first.seconds / self.seconds, first.recipe.steps
        begun = first.run(store, lambda done: progress(share * done))
        if begun.faults:
            return begun.model_copy(update={"agents": {}})
        agents = list(map(read_agent_file, first.unpack(begun, store.root / first.key).values()))
        trained = self._train(store, lambda done: progress(share + (1 - share) * done), agents)
        for seed, curve in trained.curves.items():
            curve[:] = begun.curves[seed] + [(offset + step, value) for step, value in curve]
        return trained

    def _train(self, store: Store, progress: Progress, inherited: Sequence[Agent]) -> Trained:
        trainer = self.recipe.trainer(get_environment(self.env), self.seeds, self.compute)
        if inherited:
            cast(Heir, trainer).inherit(inherited)
        curves = np.full((trainer.iterations, len(self.seeds)), np.nan)
        done, timed, seconds = np.zeros(1, np.int64), np.zeros(1, np.int64), np.zeros(1)
        state = {**trainer.state(), "curves": curves, "done": done, "timed": timed, "time": seconds}
        if saved := store.read_tensors(self.key):
            for name, live in state.items():
                torch.as_tensor(live).copy_(saved[name])
            del saved
            trainer.resume()
        trainer.prepare()
        next_save = time.monotonic() + CHECKPOINT_SECONDS
        while done[0] < trainer.iterations and len(trainer.faults) < len(self.seeds):
            iteration, start = int(done[0]), time.monotonic()
            curves[iteration] = trainer.advance(iteration)
            done += 1
            if trainer.learns_in(iteration):
                timed += 1
                seconds += time.monotonic() - start
            if (start := time.monotonic()) >= next_save:
                store.write_tensors(self.key, state)
                # A large replay is slow to write, so it is saved less often.
                cost = time.monotonic() - start
                next_save = start + CHECKPOINT_SECONDS * max(1, 5 * cost)
            progress(done[0] / trainer.iterations)
        sound = {m: seed for m, seed in enumerate(self.seeds) if m not in trainer.faults}
        steps = trainer.steps_per_iteration
        settings = self.recipe.model_dump(mode="json")
        agents = {
            s: replace(trainer.agent(m, self.agent), settings=settings) for m, s in sound.items()
        }
        return Trained(
            agents={seed: serialize_agent(agent) for seed, agent in agents.items()},
            curves={
                seed: [((i + 1) * steps, r) for i, r in enumerate(curve) if np.isfinite(r)]
                for seed, curve in zip(self.seeds, curves.T.round(2), strict=True)
            },
            faults={self.seeds[member]: cause for member, cause in trainer.faults.items()},
            learning_seconds=seconds[0],
            learning_steps=int(timed[0]) * steps * len(self.seeds),
        )

    def run(self, store: Store, progress: Progress = lambda _done: None) -> Trained:
        trained = super().run(store, progress)
        store.discard_tensors(self.key)
        return trained

    @property
    def name(self) -> str:
        """For files and folders. Gymnasium ids may hold slashes and colons."""
        return re.sub(r"[^\w-]", "-", f"{self.agent}-{self.env}")

    def file_name(self, seed: int) -> str:
        return f"{self.name}-seed{seed}{SUFFIX}"

    def unpack(self, trained: Trained, folder: Path) -> dict[int, Path]:
        """Write each seed's agent file into `folder`."""
        paths = {seed: folder / self.file_name(seed) for seed in trained.agents}
        for seed, path in paths.items():
            write_atomically(path, trained.agents[seed])
        return paths


def training_tasks(
    agent: str,
    env: str,
    seeds: Sequence[int],
    compute: Compute,
    changes: Mapping[str, object] | None = None,
    population: int | None = None,
    preset: Preset | None = None,
) -> list[TrainTask]:
    """The grouping depends on the seeds alone, never on the number of workers."""
    agent, environment = AGENTS.canonical(agent), get_environment(env)
    changes = dict(changes or {})
    named = changes.pop("preset", preset)
    recipe = get_recipe(agent, environment, None if named is None else str(named)).changed(
        **changes
    )
    if recipe.perturbs and recipe.epsilon == 0:
        raise InputError(f"{agent} needs a radius on {environment.name}. Add --set epsilon=0.05.")
    population = population or recipe.population
    groups = [tuple(seeds[i : i + population]) for i in range(0, len(seeds), population)]
    compute = compute.for_cost(recipe.cost(environment))
    return [TrainTask(compute, agent, environment.name, recipe, group) for group in groups]
