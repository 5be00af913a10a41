"""Names of environments, agents, regularisers and attacks, with factories imported on demand."""

import difflib
import pkgutil
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from importlib.metadata import entry_points
from typing import Any

from sarl_bench.errors import InputError


def spelling(name: str) -> str:
    """What is left of a name without its letter case and separators."""
    return re.sub(r"[\s_+-]", "", name).lower()


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    choices = list(choices)
    near = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


class Registry:
    """Built-in factories, those of the entry point group, and those added by `register`."""

    def __init__(self, kind: str, package: str, built_in: dict[str, str]) -> None:
        self.kind = kind
        self.group = f"sarl_bench.{package}"
        self.built_in = {name: f"{self.group}.{path}" for name, path in built_in.items()}
        self.added: dict[str, Callable[..., Any]] = {}

    @cached_property
    def _paths(self) -> dict[str, str]:
        installed = {point.name: point.value for point in entry_points(group=self.group)}
        for name in installed:
            self._check_new(name)
        return self.built_in | installed

    def _check_new(self, name: str) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name):
            raise InputError(
                f"The {self.kind} name {name!r} must be lower-case letters, digits and hyphens."
            )
        if spelling(name) in map(spelling, self.built_in):
            raise InputError(f"The {self.kind} {name!r} is built in. Choose another name.")

    def register[Factory: Callable[..., Any]](self, name: str) -> Callable[[Factory], Factory]:
        """A decorator that adds its function under `name`."""
        self._check_new(name)

        def add(factory: Factory) -> Factory:
            self.added[name] = factory
            return factory

        return add

    def names(self) -> list[str]:
        return list(self._paths | self.added)

    def extensions(self) -> list[Callable[..., Any]]:
        """The factories that are not built in."""
        return [self[name] for name in self.names() if name not in self.built_in]

    def find(self, name: str) -> str | None:
        return {spelling(known): known for known in self.names()}.get(spelling(name))

    def canonical(self, name: str) -> str:
        if found := self.find(name):
            return found
        raise unknown(self.kind, name, self.names())

    def __getitem__(self, name: str) -> Callable[..., Any]:
        name = self.canonical(name)
        if name in self.added:
            return self.added[name]
        try:
            factory: Callable[..., Any] = pkgutil.resolve_name(self._paths[name])
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The {self.kind} {name!r} cannot be imported from {self._paths[name]}: {error}. "
                "Reinstall or remove the package that provides it."
            ) from error
        return factory


def _in_module(module: str, *names: str) -> dict[str, str]:
    return {name: f"{module}:{name.replace('-', '_')}" for name in names}


ENVS = Registry(
    "environment",
    "envs",
    _in_module(
        "paper_tasks",
        *("hopper", "walker2d", "humanoid", "halfcheetah", "ant", "inverted-pendulum", "reacher"),
    )
    | _in_module("atari", "pong", "freeway", "bankheist", "roadrunner"),
)
AGENTS = Registry(
    "agent",
    "agents",
    _in_module("ppo", "ppo", "ppo-adv50", "ppo-adv100", "sa-ppo-sgld", "sa-ppo-convex")
    | _in_module("ddpg", "ddpg", "ddpg-adv50", "ddpg-adv100", "sa-ddpg-sgld", "sa-ddpg-convex")
    | _in_module("dqn", "dqn", "dqn-adv50", "sa-dqn-pgd", "sa-dqn-convex")
    | _in_module("atla", "atla-ppo"),
)
REGULARIZERS = Registry(
    "regulariser",
    "regularizers",
    _in_module("distances", "kl", "twice-kl", "l2", "mean-square", "hinge", "batch-hinge"),
)
ATTACKS = Registry(
    "attack",
    "attacks",
    _in_module("uniform", "none", "random")
    | _in_module("critic", "critic")
    | _in_module("mad", "mad")
    | _in_module("robust_sarsa", "sarsa", "rs", "rs-true", "rs-mad")
    | _in_module("learned", "sa-rl", "pa-ad", "director", "replay")
    | _in_module("search", "search")
    | _in_module("black_box", "black-box")
    | _in_module("pgd", "pgd10", "pgd50")
    | _in_module("worst_action", "worst-action")
    | _in_module("corners", "corners"),
)
REGISTRIES = (ENVS, AGENTS, REGULARIZERS, ATTACKS)

BEST = "best"
"""Stands for the lowest return among the paper's attacks."""
PAPER_ATTACKS = ("critic", "random", "mad", "rs", "rs-mad")
PAPER_DQN_ATTACKS = ("pgd10", "pgd50")
PAPER_EPISODES = 50
