"""Each regulariser by each solver, forward and backward."""

import pytest
from workloads import SOLVERS, Case, lirpa_seconds, ours, plain

SMALLEST = [("kl", "hopper"), ("l2", "hopper"), ("hinge", "pong")]
LARGER = [("hopper", 64, 16), ("hopper", 4096, 1), ("humanoid", 64, 1), ("humanoid", 64, 16)]
CASES = [Case(regularizer, solver, task) for regularizer, task in SMALLEST for solver in SOLVERS]
CASES += [Case("kl", solver, *size) for size in LARGER for solver in ("sgld", "crown-ibp")]
GATED = {Case("kl", "sgld", "hopper", 64, 16), Case("kl", "crown-ibp", "hopper")}


@pytest.mark.parametrize(
    "case",
    [pytest.param(c, id=c.name, marks=[pytest.mark.gate] * (c in GATED)) for c in CASES],
)
def test_regularizer(case, throughput):
    rivals = {}
    if case.solver != "crown-ibp":
        rivals["eager"] = lambda: case.population * throughput.least_seconds(plain(case))
    if "ibp" in case.solver:
        rivals["auto_lirpa"] = lambda: (one := lirpa_seconds(case)) and case.population * one
    throughput(ours(case, True), case.batch * case.population, ours(case, False), rivals)
