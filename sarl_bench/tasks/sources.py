"""Where a task finds its agent."""

from dataclasses import dataclass, replace
from pathlib import Path

from sarl_bench.envs.base import Environment
from sarl_bench.envs.lookup import get_environment
from sarl_bench.errors import InputError
from sarl_bench.files import file_digest
from sarl_bench.policies.agent import Agent
from sarl_bench.policies.loading import read_agent
from sarl_bench.registry import ENVS


@dataclass(frozen=True)
class Source:
    """A loaded agent, which travels with its task, and what identifies it in the store."""

    agent: Agent
    digest: str
    location: str

    @classmethod
    def from_file(cls, path: Path, stored_critic: bool = False) -> "Source":
        """A bundled Robust Sarsa critic is used only on request: its author chose it."""
        agent = read_agent(path)
        if not stored_critic:
            agent = replace(agent, networks={k: n for k, n in agent.networks.items() if k != "rs"})
        return cls(agent, file_digest(path) + "+critic" * ("rs" in agent.networks), str(path))

    def environment(self, name: str | None) -> Environment:
        """The named environment, or else the agent's own, checked against the agent."""
        home = self.agent.env
        # `module:Id` makes Gymnasium import the module, which a mere file must not cause.
        if name is None and (home is None or ":" in home):
            raise InputError(f"Say which environment {self.agent.name} plays in, with --env.")
        env = get_environment(name or home or "")
        family = ENVS.find((home or "").rsplit("-v", 1)[0])
        self.agent.check_fits(env, family)
        return env
