"""Which rows the paper's tables have, and where each row's agent comes from."""

from collections.abc import Sequence

from sarl_bench.errors import InputError
from sarl_bench.evaluation.cells import Origin, Row
from sarl_bench.evaluation.references import References
from sarl_bench.registry import AGENTS

TABLES = {
    1: "PPO and SA-PPO under attack",
    2: "DDPG and SA-DDPG under the best attack",
    3: "DQN and SA-DQN on Atari",
    4: "Sarsa against Robust Sarsa, on PPO",
    5: "Sarsa against Robust Sarsa, on DDPG",
    6: "DDPG and SA-DDPG under attack",
    7: "Certified action bounds of DDPG",
    8: "Certified KL bounds of PPO",
}
DEFAULT_RETRAINED = {("hopper", agent) for agent in ("ppo", "sa-ppo-sgld", "sa-ppo-convex")}


def table_rows(
    references: References, table: int, source: Origin, envs: Sequence[str] = ()
) -> list[Row]:
    """In the paper's order; no `envs` means all of them."""
    if table not in TABLES:
        raise InputError(f"There is no table {table}. Choose from: {', '.join(map(str, TABLES))}.")
    pairs = references.table(table)[["env", "agent"]].drop_duplicates().itertuples(index=False)
    return [
        Row(source, env, agent)
        for env, agent in pairs
        if agent in AGENTS.built_in and (not envs or env in envs)
    ]
