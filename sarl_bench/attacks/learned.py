"""Adversaries that learn by PPO against a frozen agent: SA-RL, PA-AD and our own director."""

from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor

from sarl_bench.algorithms.adversary_seat import AdversarySeat, Steering, as_offset
from sarl_bench.algorithms.ppo import Ppo
from sarl_bench.algorithms.ppo_settings import PpoSettings
from sarl_bench.attacks.budgets import step_budget
from sarl_bench.attacks.directors import Features, push
from sarl_bench.attacks.racing import race
from sarl_bench.attacks.target import Target, Tensors
from sarl_bench.compute import Compute
from sarl_bench.errors import NotFiniteError
from sarl_bench.perturb.box import uniform_from_normal
from sarl_bench.perturb.search import gradient
from sarl_bench.player import Adversary, Stateless, View
from sarl_bench.policies.network import Network
from sarl_bench.randomness import derive_seed

SCAN = tuple(product((1e-3, 3e-3), (0.2, 0.4)))
"""Each member's learning rate and clip ratio."""
_SCAN_ROUNDS = ((len(SCAN), 10), (2, 20))
_SHARED = PpoSettings(
    steps=1, steps_per_iteration=4096, simulators=64, minibatches=8, epochs=5, value_lr=2e-3
)
"""Large minibatches keep an adversary's training near the simulator's cost without compiling."""
_DIRECTOR = _SHARED.changed(policy_lr=2e-3, gamma=0.95, gae_lambda=0.8, entropy_coef=3e-3)


def _train(
    target: Target,
    features: Features,
    name: str,
    outputs: int,
    steer: Steering,
    grid: Sequence[PpoSettings],
    steps: int,
) -> Network:
    """The mean networks of a population that shares `steps` simulator steps."""
    settings = [member.changed(steps=max(1, steps // len(grid))) for member in grid]
    seeds = [derive_seed(target.seed, name, member) for member in range(len(grid))]
    sizes = target.env.observation_size, outputs
    seat = AdversarySeat(target.player(None, name), sizes, steer, features.standardized)
    ppo = Ppo(target.env, settings, seeds, seat, Compute(threads=target.compute.threads))
    for iteration in range(settings[0].iterations):
        target.tick()
        ppo.advance(iteration)
        target.search_steps += _SHARED.steps_per_iteration * len(grid)
    if ppo.rollout.faults:
        cause = next(iter(ppo.rollout.faults.values()))
        raise NotFiniteError(f"Training {name} met {cause}. Check the environment and the policy.")
    return ppo.learner.policy


def _playing(features: Features, policy: Network, steer: Steering) -> Adversary:
    return Stateless(lambda view: steer(view, policy(features.standardized(view.box.center))))


def _scan(target: Target, name: str, outputs: int, steer: Steering) -> Adversary:
    features = Features.of(target)

    def learn() -> Tensors:
        grid = [_SHARED.changed(policy_lr=rate, clip_ratio=clip) for rate, clip in SCAN]
        policies = _train(target, features, name, outputs, steer, grid, step_budget(target, "scan"))
        outcome = race(
            target, lambda m: _playing(features, policies.select(m), steer), _SCAN_ROUNDS, name
        )
        return policies.select([int(outcome["winner"])]).tensors() | outcome

    found = target.remember(name, learn)
    target.findings["rate"], target.findings["clip_ratio"] = SCAN[found["winner"]]
    return _playing(features, Network.from_tensors(found), steer)


def sa_rl(target: Target) -> Adversary:
    """The adversary's action is the perturbation (Zhang et al., 2021). It needs no gradients."""
    return _scan(target, "sa-rl", target.env.observation_size, as_offset)


def _pa_ad_actor(view: View, direction: Tensor) -> Tensor:
    """One signed step from a point near s, down cos(change, direction) + |change|, as released."""
    clean = view.act(view.box.center)

    def alignment(x: Tensor) -> Tensor:
        change = view.act(x) - clean
        return torch.cosine_similarity(change, direction, dim=-1) + change.norm(dim=-1)

    nearby = view.box.at(uniform_from_normal(view.noise()[0]) / 10)
    return view.box.at(-gradient(alignment, nearby).sign())


def pa_ad(target: Target) -> Adversary:
    """A learned director picks a direction in action space (Sun et al., 2022)."""
    return _scan(target, "pa-ad", target.env.action_size, _pa_ad_actor)


def director(target: Target) -> Adversary:
    """PA-AD's idea with the search's stronger actor, and one setting for every victim."""
    features, size = Features.of(target), target.env.action_size

    def learn() -> Tensors:
        steps = step_budget(target, "director")
        return _train(target, features, "director", size, push, [_DIRECTOR], steps).tensors()

    return _playing(features, Network.from_tensors(target.remember("director", learn)), push)


def replay(target: Target) -> Adversary:
    """The learned adversary stored in an ATLA or PA-ATLA checkpoint."""
    network = target.agent.networks["adversary"]

    def adversary(view: View) -> Tensor:
        x = view.box.center
        blank = x.new_zeros(*x.shape[:2], network.memory_size)
        output, view.notes["memory"] = network.step(x, view.notes.get("memory", blank))
        return (as_offset if output.shape == x.shape else _pa_ad_actor)(view, output)

    return adversary
