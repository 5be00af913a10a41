"""Finding the authors' agents in a folder that holds their repositories."""

from dataclasses import replace
from pathlib import Path

from sarl_bench.attacks.target import SarsaChoice
from sarl_bench.evaluation.cells import Row
from sarl_bench.files import file_digest
from sarl_bench.policies.loading import read_agent
from sarl_bench.tasks.sources import Source

AUTHORS_CHOICES = {
    ("ant", "ddpg"): SarsaChoice(0.3, 10.0, 0.99),
    ("ant", "sa-ddpg-sgld"): SarsaChoice(0.15, 0.3, 0.9997),
    ("ant", "sa-ddpg-convex"): SarsaChoice(0.1, 10.0, 0.999),
    ("hopper", "ddpg"): SarsaChoice(0.1, 10.0, 0.9),
    ("hopper", "sa-ddpg-sgld"): SarsaChoice(0.05, 0.3, 0.75),
    ("hopper", "sa-ddpg-convex"): SarsaChoice(0.05, 0.3, 0.97),
    ("inverted-pendulum", "ddpg"): SarsaChoice(0.02, 0.3, 0.9999),
    ("inverted-pendulum", "sa-ddpg-sgld"): SarsaChoice(0.15, 10.0, 0.9999),
    ("inverted-pendulum", "sa-ddpg-convex"): SarsaChoice(0.2, 1.0, 0.9999),
    ("reacher", "ddpg"): SarsaChoice(0.05, 0.3, 0.25),
    ("reacher", "sa-ddpg-sgld"): SarsaChoice(0.02, 0.3, 0.9),
    ("reacher", "sa-ddpg-convex"): SarsaChoice(0.02, 0.3, 0.9997),
    ("walker2d", "ddpg"): SarsaChoice(0.1, 0.3, 0.97),
    ("walker2d", "sa-ddpg-sgld"): SarsaChoice(0.2, 1.0, 0.99),
    ("walker2d", "sa-ddpg-convex"): SarsaChoice(0.15, 10.0, 0.9),
}
"""The Robust Sarsa settings that won the authors' scans; a scan of DDPG critics takes an hour."""


def released_file(folder: Path, row: Row) -> Path | None:
    if "ddpg" in row.agent:
        method = "vanilla-ddpg" if row.agent == "ddpg" else row.agent
        task = "".join(word.capitalize() for word in row.env.split("-"))
        pattern = f"{method}/ddpg_{task}-v2/model_best.model"
    elif "dqn" in row.agent:
        game = {"bankheist": "BankHeist", "roadrunner": "RoadRunner"}.get(row.env, row.env.title())
        method = "natural" if row.agent == "dqn" else row.agent.removeprefix("sa-dqn-")
        pattern = f"{game}-{method}.model"
    else:
        agent, env = row.agent.replace("sa-ppo", "sappo"), row.env.removesuffix("2d")
        pattern = f"model-{agent}-{env}-median.model"
    return min(folder.rglob(pattern), default=None)


def released_source(path: Path) -> Source:
    """The agent, with the Robust Sarsa critic that its authors saved beside it, if any."""
    source = Source.from_file(path)
    if (critic := min(path.parent.glob(f"{path.name}_sarsa_*"), default=None)) is None:
        return source
    networks = {**source.agent.networks, "rs": read_agent(critic).networks["q"]}
    return Source(replace(source.agent, networks=networks), file_digest(critic), source.location)
