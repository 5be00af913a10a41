"""Our stored seeds against the paper: its median agents, and its claim that SA training helps."""

from collections.abc import Collection, Iterator

import pandas as pd
import scipy
from pydantic import BaseModel

from sarl_bench.evaluation.references import References
from sarl_bench.evaluation.verdicts import Verdict, judge, prediction_band
from sarl_bench.registry import BEST

SIGNIFICANCE = 0.01
_PAPER_RUNS = {"ppo": 15, "ddpg": 11, "dqn": 1}


class Claim(BaseModel, frozen=True):
    env: str
    agent: str
    claim: str
    evidence: str
    verdict: Verdict


def median_verdict(ours: pd.Series, theirs: float, their_runs: int) -> Verdict:
    """If both sides train alike, how many of our seeds fall below their median is beta-binomial."""
    rank = (their_runs + 1) / 2
    below, law = int((ours < theirs).sum()), scipy.stats.betabinom(len(ours), rank, rank)
    if 2 * law.cdf(0) > SIGNIFICANCE:
        return "inconclusive"
    return "fail" if 2 * min(law.cdf(below), law.sf(below - 1)) <= SIGNIFICANCE else "pass"


def advantage_verdict(defended: pd.Series, vanilla: pd.Series) -> tuple[Verdict, float]:
    """A one-sided Mann-Whitney test each way, with the p-value in favour of the defense."""
    better, worse = (
        scipy.stats.mannwhitneyu(defended, vanilla, alternative=side).pvalue
        for side in ("greater", "less")
    )
    if min(better, worse) > 0.05:
        return "inconclusive", better
    return "pass" if better < worse else "fail", better


def _about(references: References, printed: pd.DataFrame, env: str, agent: str) -> Iterator[Claim]:
    seeds = references.seeds(env, agent)
    algorithm = next((name for name in _PAPER_RUNS if name in agent), None)
    if seeds.empty or algorithm is None or not printed["attack"].isin([BEST, "pgd10"]).any():
        return
    paper = references.headlines(env).loc[agent]

    def claim(column: str, text: str, evidence: str, verdict: Verdict) -> Claim:
        known = references.known_differences("seeds", env, agent, column)
        if verdict == "fail" and len(known):
            verdict, evidence = "differs", f"{evidence}. {known['reason'].iloc[0]}"
        return Claim(env=env, agent=agent, claim=text, evidence=evidence, verdict=verdict)

    def summary(column: str) -> str:
        ours = seeds[column]
        if len(ours) == 1:
            return f"paper {paper[column]:.4g}; our one seed {ours.iloc[0]:.4g}"
        spread = f"{ours.min():.4g} to {ours.max():.4g}, n = {len(ours)}"
        return f"paper {paper[column]:.4g}; our median {ours.median():.4g} ({spread})"

    # The paper picks its agent by best-attack return, so its natural return is any seed's.
    natural = judge(paper["none"], prediction_band(seeds["none"].to_numpy()), broken=0.0)
    yield claim("none", "natural return as in the paper", summary("none"), natural)
    attacked = median_verdict(seeds[BEST], paper[BEST], _PAPER_RUNS[algorithm])
    yield claim(BEST, "best attack as in the paper", summary(BEST), attacked)
    vanilla = references.seeds(env, algorithm)
    if agent.startswith("sa-") and len(vanilla):
        verdict, chance = advantage_verdict(seeds[BEST], vanilla[BEST])
        medians = f"medians {seeds[BEST].median():.4g} and {vanilla[BEST].median():.4g}"
        text = f"beats {algorithm} under the best attack"
        yield claim("advantage", text, f"{medians}, p = {chance:.2g}", verdict)


def claims(references: References, table: int, envs: Collection[str]) -> list[Claim]:
    """For each of the table's agents that has stored seeds."""
    return [
        claim
        for (env, agent), printed in references.table(table).groupby(["env", "agent"], sort=False)
        if env in envs
        for claim in _about(references, printed, env, agent)
    ]
