"""`record`: one episode as a GIF, clean beside attacked."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from sarl_bench.api.arguments import Budget, Epsilon, Seed, Workers, check_writable_file, checked
from sarl_bench.api.score import attack_names, runner_for
from sarl_bench.errors import InputError
from sarl_bench.evaluation.threats import ThreatName, available_threats, make_threat
from sarl_bench.files import write_atomically
from sarl_bench.report.film import camera_for, film
from sarl_bench.tasks.battery import Battery
from sarl_bench.tasks.score_plan import ScorePlan
from sarl_bench.tasks.sources import resolve_one


class Recording(BaseModel):
    file: Path
    returns: dict[str, float]
    """Of the whole episode, by attack."""


@checked
def record(
    agent: Any,
    env: str | None = None,
    *,
    attack: str | None = None,
    epsilon: Epsilon | None = None,
    threat: ThreatName | None = None,
    budget: Budget = 1.0,
    seed: Seed = 0,
    steps: Annotated[int, Field(ge=1)] = 1000,
    out: Path = Path("results/episode.gif"),
    workers: Workers | None = None,
) -> Recording:
    """Both sides start alike. A search that `score` has finished is not run again.

    Args:
        attack: `search` if not given, or `pgd10` for discrete actions.
        steps: The most steps to show.
    """
    source = resolve_one(agent, env)
    environment = source.environment(env)
    if out.suffix.lower() != ".gif":
        raise InputError(f"{out} will hold a GIF. End its name with .gif.")
    check_writable_file(out)
    attack = attack or ("pgd10" if environment.discrete else "search")
    attacks = attack_names(["none", attack], source.agent, environment)
    name = threat or available_threats(source.agent, environment)[0]
    box, camera = make_threat(name, source.agent, environment, epsilon), camera_for(environment)
    with runner_for([source], workers) as runner:
        battery = Battery(tuple(attacks), episodes=1, seed=seed, budget=budget)
        plan = ScorePlan(runner, source, environment, [box], battery)
        results = plan.seed_score(runner.run(plan.tasks)).results
        traces = {
            "clean" if row.attack == "none" else row.attack: plan.trace(runner.store, row)
            for row in results
        }
    write_atomically(out, film(*camera, traces, steps))
    return Recording(file=out, returns={row.attack: row.mean for row in results})
