"""Where a task finds its agent."""

import hashlib
import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from sarl_bench.envs.atari import check_installed
from sarl_bench.envs.base import Environment
from sarl_bench.envs.lookup import get_environment
from sarl_bench.errors import InputError
from sarl_bench.files import file_digest
from sarl_bench.policies.agent import Agent
from sarl_bench.policies.contract import external_agent
from sarl_bench.policies.loading import agent_files, read_agent
from sarl_bench.registry import ENVS
from sarl_bench.user_code import import_policy, is_code

AgentLike = Agent | str | os.PathLike[str] | Callable[..., Any]
BUNDLED_CRITICS = ("rs", "sarsa")
"""Attacks whose critic an agent's file may hold, under the attack's name."""


@dataclass(frozen=True)
class Source:
    """A loaded agent, which travels with its task, and what identifies it in the store.

    Attributes:
        digest: Of its files. Code may read anything, so each use of it gets a new digest.
        location: What to pass to `score` to get it again; empty for an object in memory.
    """

    agent: Agent
    digest: str
    location: str = ""

    @classmethod
    def from_file(cls, path: Path, stored_critic: bool = False) -> Self:
        """Bundled Sarsa critics are used only on request: the agent's author chose them."""
        agent = read_agent(path)
        digest = "".join(map(file_digest, (path, *agent.companions)))
        if agent.companions:
            digest = hashlib.sha256(digest.encode()).hexdigest()
        if stored_critic:
            return cls(agent, f"{digest}+critic", str(path))
        return cls(_without_critic(agent), digest, str(path))

    @classmethod
    def from_memory(cls, agent: Agent, location: str = "") -> Self:
        return cls(_without_critic(agent), f"unsaved-{uuid.uuid4().hex}", location)

    @property
    def is_file(self) -> bool:
        return not self.digest.startswith("unsaved-")

    def environment(self, name: str | None) -> Environment:
        """The named environment, or else the agent's own, checked against the agent."""
        home = self.agent.env
        # `module:Id` makes Gymnasium import the module, which a mere file must not cause.
        if name is None and (home is None or ":" in home):
            raise InputError(f"Say which environment {self.agent.name} plays in, with --env.")
        env = get_environment(name or home or "")
        check_installed(env)
        self.agent.check_fits(env, ENVS.find((home or "").rsplit("-v", 1)[0]))
        return env


def _without_critic(agent: Agent) -> Agent:
    own = {name: n for name, n in agent.networks.items() if name not in BUNDLED_CRITICS}
    return replace(agent, networks=own)


def resolve(agent: AgentLike, env: str | None) -> list[Source]:
    """One source for each seed: a folder may hold several."""
    if isinstance(agent, Agent):
        return [Source.from_memory(agent)]
    if not callable(agent) and not is_code(str(agent)):
        return [Source.from_file(path) for path in agent_files(Path(agent).expanduser())]
    if env is None:
        raise InputError("Say which environment the policy plays in, with --env.")
    environment = get_environment(env)
    if callable(agent):
        name = getattr(agent, "__name__", type(agent).__name__)
        return [Source.from_memory(external_agent(name, agent, environment))]
    policy = import_policy(str(agent), environment)
    return [Source.from_memory(external_agent(str(agent), policy, environment), str(agent))]


def resolve_one(agent: AgentLike, env: str | None) -> Source:
    first, *others = resolve(agent, env)
    if others:
        raise InputError(f"{agent} holds several agents. Name one of its files.")
    return first
