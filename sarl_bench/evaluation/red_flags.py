"""Signs that a score overrates its defense."""

from collections.abc import Iterator, Sequence

from sarl_bench.attacks.diagnosis import Diagnosis
from sarl_bench.evaluation.results import Result
from sarl_bench.evaluation.verdicts import Sample, episode_band

_USE_GRADIENTS = (
    "mad",
    "rs",
    "rs-true",
    "rs-mad",
    "pa-ad",
    "search",
    "director",
    "pgd10",
    "pgd50",
    "worst-action",
)
_USE_NONE = {
    "random": "Random noise",
    "black-box": "The gradient-free attack",
    "corners": "The random search",
}
HIDDEN_ON_PIXELS = (
    "Gradients are zero or absent, and frames are too large to estimate them from queries. "
    "Let them pass through whatever hides them, as in `x + (rounded - x).detach()`."
)


def diagnosis_flags(
    diagnosis: Diagnosis, declared_stochastic: bool, on_pixels: bool
) -> Iterator[str]:
    if diagnosis.masked and on_pixels:
        yield HIDDEN_ON_PIXELS
    elif diagnosis.masked:
        symptom = (
            f"Gradients are zero or absent in {diagnosis.zero_share:.0%} of states"
            if diagnosis.zero_share
            else f"Gradients gain only {diagnosis.gain_share:.0%} of what measured slopes do"
        )
        yield f"{symptom}, so the attacks estimated them from queries."
    if diagnosis.stochastic and not declared_stochastic:
        yield (
            "The policy is stochastic: one observation gave two actions. "
            "If that is meant, give it the attribute `stochastic = True`."
        )


def result_flags(results: Sequence[Result]) -> Iterator[str]:
    """For results under one threat model and radius."""
    guided = [result for result in results if result.attack in _USE_GRADIENTS]
    if not guided:
        return
    strongest = min(guided, key=lambda result: result.mean)
    for result in results:
        clearly_lower = result.mean < episode_band(Sample.of(result), Sample.of(strongest)).low
        if result.attack in _USE_NONE and clearly_lower:
            yield (
                f"{_USE_NONE[result.attack]} beats every gradient attack under {result.threat}, "
                "so the gradients mislead and the true worst case may be lower still."
            )
