"""From the attacks and threats that a user asked for to tasks, and back to results."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sarl_bench.attacks.suite import paper_attacks_for
from sarl_bench.envs.base import Environment
from sarl_bench.evaluation.results import Result, Scores
from sarl_bench.evaluation.scorecard import SeedScore
from sarl_bench.evaluation.threats import Threat
from sarl_bench.registry import BEST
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
        paper = paper_attacks_for(source.agent)
        expanded = [a for asked in self._asked for a in (paper if asked == BEST else [asked])]
        attacks = tuple(attack for attack in dict.fromkeys(expanded) if attack != "none")

        def task(threat: Threat, **changes: Any) -> ScoreTask:
            return ScoreTask(runner.compute, source, env.name, threat, replace(battery, **changes))

        self._natural = task(threats[0], attacks=("none",))
        # On Atari the two threat models are one box, which is attacked once.
        boxes = [(threat.epsilon, threat.scale.tobytes()) for threat in threats]
        alike = [threats[boxes.index(box)] for box in boxes]
        self._attacked = [task(t, attacks=attacks, diagnose=True) for t in alike if attacks]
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

    def trace(self, store: Store, row: Result) -> dict[str, Any]:
        """The episodes behind one result, with what describes their box."""
        boxes = [(str(threat.name), threat.epsilon) for threat in self._threats]
        index = boxes.index((row.threat, row.epsilon))
        task = self._natural if row.attack == "none" else self._attacked[index]
        box = {"threat": row.threat, "epsilon": row.epsilon, "scale": self._threats[index].scale}
        arrays = task.trace(store, row.findings.get("attack", row.attack))
        return {"attack": row.attack, **box, **arrays}
