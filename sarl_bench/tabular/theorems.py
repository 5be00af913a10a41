"""The paper's three-state example, and computed evidence for Theorems 3 to 5."""

from itertools import product

import numpy as np
from pydantic import BaseModel

from sarl_bench.envs.base import Array
from sarl_bench.tabular.problem import Problem
from sarl_bench.tabular.solver import performance_bound, worst_case

DETERMINISTIC = list(product((0.0, 1.0), repeat=3))
EXAMPLE_POLICIES = [*DETERMINISTIC, (0.5, 0.5, 0.5), (0.4, 0.6, 0.6)]
"""The chance of A1 in each state."""


class Evidence(BaseModel):
    theorem: int
    holds: bool
    text: str


def two_actions(first: object) -> Array:
    """Policies [..., states, 2] from the chances of the first action."""
    chance = np.asarray(first, float)
    return np.stack([chance, 1 - chance], -1)


def three_states(gamma: float = 0.99) -> Problem:
    """Appendix A's example, with the three transitions that it misprints set right."""
    moves = [
        ("S1", "A1", "S1", 0),
        ("S1", "A2", "S2", 1),
        ("S2", "A1", "S2", 1),
        ("S2", "A2", "S3", 0),
        ("S3", "A1", "S3", 1),
        ("S3", "A2", "S1", 0),
    ]
    states = ["S1", "S2", "S3"]
    transitions = [(s, a, following, 1.0, reward) for s, a, following, reward in moves]
    return Problem.build(transitions, dict.fromkeys(states, states), gamma)


def counterexample(gamma: float = 0.5, delta: float = 0.1) -> tuple[Problem, Array]:
    """A problem and policy whose loss exceeds Theorem 5's printed bound."""
    moves = [("G", "A1", "G", 1), ("G", "A2", "X", -1), ("X", "A1", "X", -1), ("X", "A2", "X", -1)]
    transitions = [(s, a, following, 1.0, reward) for s, a, following, reward in moves]
    return Problem.build(transitions, dict.fromkeys("GX", "GX"), gamma), two_actions([1, 1 - delta])


def random_problem(rng: np.random.Generator, states: int, actions: int, shown: int) -> Problem:
    """Each action has up to three outcomes, with rewards of both signs."""
    pairs = states * actions
    sources, choices = np.divmod(np.arange(pairs).repeat(3), actions)
    chances = rng.dirichlet([0.3] * 3, pairs).ravel()
    columns = sources, choices, rng.integers(states, size=3 * pairs), chances
    transitions = zip(*columns, rng.uniform(-1, 1, 3 * pairs), strict=True)
    sets = {s: [s, *rng.integers(states, size=shown - 1)] for s in range(states)}
    return Problem.build(transitions, sets, rng.uniform(0.05, 0.95))  # type: ignore[arg-type]


def largest_bound_ratio(problems: int, seed: int = 0) -> float:
    """Of loss to the safe bound, over random problems and policies, rough to nearly constant."""
    rng, roughness, ratio = np.random.default_rng(seed), np.logspace(-5, 0, 6)[:, None, None], 0.0
    for _ in range(problems):
        states, actions = rng.integers(2, 5, 2).tolist()
        problem = random_problem(rng, states, actions, 3)
        common, own = rng.dirichlet([0.3] * actions), rng.dirichlet([0.3] * actions, (6, states))
        bound = performance_bound(problem, common + roughness * (own - common))
        ratio = max(ratio, (bound.loss / (bound.safe + 1e-9)).max())
    return float(ratio)


def evidence(gamma: float = 0.99, problems: int = 300) -> list[Evidence]:
    example = three_states(gamma)

    def worst(policies: object) -> Array:
        return worst_case(example, two_actions(policies)).value

    coin, fixed, stay = worst([0.5] * 3), worst(DETERMINISTIC), worst([1, 1, 1])
    beaten = int((fixed < coin - 1e-9).any(1).sum())
    grid = np.array(list(product(np.linspace(0, 1, 11), repeat=3)))
    rivals = int((worst(grid)[:, 1] >= stay[1] - 1e-6).sum())
    ratio, broken = largest_bound_ratio(problems), performance_bound(*counterexample())
    return [
        Evidence(
            theorem=3,
            holds=beaten == len(fixed),
            text=f"Randomising can be necessary: {beaten} of the {len(fixed)} deterministic "
            f"policies fall below (0.5, 0.5, 0.5) in some state. In S1 the best of them gets "
            f"{fixed[:, 0].max():.2f}, against {coin[0]:.2f}.",
        ),
        Evidence(
            theorem=4,
            holds=rivals == 1 and stay[0] < coin[0],
            text=f"No policy is best in every state: of {len(grid)} on a grid, {rivals} reaches "
            f"{stay[1]:.2f} in S2. That is (1, 1, 1), which gets {abs(stay[0]):.2f} in S1, where "
            f"(0.5, 0.5, 0.5) gets {coin[0]:.2f}.",
        ),
        Evidence(
            theorem=5,
            holds=ratio <= 1,
            text=f"A smooth policy loses little: on {problems} random problems the loss is at "
            f"most {ratio:.2f} of the safe bound. The printed constant is too small: a two-state "
            f"problem loses {broken.loss:.3f}, against {broken.printed:.1f} printed and "
            f"{broken.safe:.1f} safe.",
        ),
    ]
