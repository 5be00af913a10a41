"""`certify`: bounds on how far any attack can move one action."""

from typing import Any

from pydantic import BaseModel

from sarl_bench.api.arguments import Episodes, Epsilon, Workers, checked
from sarl_bench.api.score import runner_for
from sarl_bench.evaluation.certificates import MEANINGS, Method, check_certifiable
from sarl_bench.evaluation.threats import ThreatName, available_threats, make_threat
from sarl_bench.registry import PAPER_EPISODES
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.scoring import ScoreTask
from sarl_bench.tasks.sources import resolve_one


class Certification(BaseModel):
    name: str
    env: str
    threat: str
    epsilon: float
    method: str
    certificates: dict[str, float]
    meanings: dict[str, str]

    def describe(self) -> str:
        title = f"{self.name} on {self.env}: {self.threat}, epsilon {self.epsilon:g}, {self.method}"
        rows = [
            f"{k:<15}{value:>10.4g}  {self.meanings[k]}" for k, value in self.certificates.items()
        ]
        legend = "Figures are means along unattacked episodes."
        legend += " d_j bounds the change in action j." * (len(rows) > 1)
        return "\n".join([title, *rows, legend])


@checked
def certify(
    agent: Any,
    env: str | None = None,
    *,
    method: Method = "tightest",
    episodes: Episodes = PAPER_EPISODES,
    epsilon: Epsilon | None = None,
    threat: ThreatName | None = None,
    workers: Workers | None = None,
) -> Certification:
    """Bound the change in one action, not the return. `tightest` takes the least of all methods."""
    source = resolve_one(agent, env)
    environment = source.environment(env)
    check_certifiable(source.agent, method)
    name = threat or available_threats(source.agent, environment)[0]
    box = make_threat(name, source.agent, environment, epsilon)
    with runner_for([source], workers) as runner:
        battery = Battery((), episodes, certify=method)
        task = ScoreTask(runner.compute, source, environment.name, box, battery)
        found = runner.run([task])[task.key].metrics
    return Certification(
        name=source.agent.name,
        env=environment.name,
        threat=box.name,
        epsilon=box.epsilon,
        method=method,
        certificates=found,
        meanings={metric: MEANINGS[metric] for metric in found},
    )
