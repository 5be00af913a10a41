"""From the attacks and threats that a user asked for to tasks, and back to results."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sarl_bench.attacks.suite import suite_for
from sarl_bench.envs.base import Environment
from sarl_bench.evaluation.results import Result, Scores
from sarl_bench.evaluation.scorecard import SeedScore
from sarl_bench.evaluation.threats import Threat
from sarl_bench.files import write_atomically
from sarl_bench.registry import BEST, PAPER_ATTACKS
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.runner import Runner
from sarl_bench.tasks.scoring import ScoreTask
from sarl_bench.tasks.sources import Source
from sarl_bench.tasks.store import Store


class ScorePlan:
    """The tasks that score one agent. The unattacked episodes are played once for all threats."""

    def __init__(
        self,
        runner: Runner,
        source: Source,
        env: Environment,
        threats: list[Threat],
        battery: Battery,
    ) -> None:
        self.source, self._asked, self._threats = source, battery.attacks, threats
        paper = [a for a in PAPER_ATTACKS if a != "critic" or a in suite_for(source.agent)]
        expanded = [a for asked in self._asked for a in (paper if asked == BEST else [asked])]
        attacks = tuple(attack for attack in dict.fromkeys(expanded) if attack != "none")

        def task(threat: Threat, **changes: Any) -> ScoreTask:
            return ScoreTask(runner.compute, source, env.name, threat, replace(battery, **changes))

        self._natural = task(threats[0], attacks=("none",))
        self._attacked = [
            task(threat, attacks=attacks, diagnose=True) for threat in threats if attacks
        ]
        self.tasks = [*self._attacked, *[self._natural] * ("none" in self._asked)]

    def _results(self, outcomes: dict[str, Scores]) -> Iterator[Result]:
        for index, threat in enumerate(self._threats):
            for attack in self._asked:
                task = self._natural if attack == "none" else self._attacked[index]
                result = outcomes[task.key].result(attack)
                update: dict[str, Any] = {"threat": threat.name, "epsilon": threat.epsilon}
                if attack == BEST:
                    update |= {
                        "attack": BEST,
                        "findings": result.findings | {"attack": result.attack},
                    }
                yield result.model_copy(update=update)

    def seed_score(self, outcomes: dict[str, Scores]) -> SeedScore:
        warnings = [warning for task in self.tasks for warning in outcomes[task.key].warnings]
        return SeedScore(
            seed=self.source.agent.seed,
            sha256=self.source.digest if self.source.is_file else None,
            results=list(self._results(outcomes)),
            warnings=list(dict.fromkeys(warnings)),
        )

    def write_trace(self, store: Store, row: Result, path: Path) -> None:
        boxes = [(str(threat.name), threat.epsilon) for threat in self._threats]
        index = boxes.index((row.threat, row.epsilon))
        task = self._natural if row.attack == "none" else self._attacked[index]
        arrays: dict[str, Any] = task.trace(store, row.findings.get("attack", row.attack))
        arrays |= {
            "threat": row.threat,
            "epsilon": row.epsilon,
            "scale": self._threats[index].scale,
        }
        content = io.BytesIO()
        np.savez(content, attack=row.attack, **arrays)
        write_atomically(path, content.getvalue())
