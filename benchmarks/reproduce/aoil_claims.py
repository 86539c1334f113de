"""What AOIL's section 5 says of its results, put to ours."""

from collections.abc import Iterator
from statistics import fmean, median

import numpy as np

from benchmarks.jobs import Cache
from benchmarks.reproduce.aoil import MEASURES, baseline_means, shared_scores
from benchmarks.reproduce.findings import Findings, beats
from benchmarks.reproduce.plan import AOIL_BASELINES, Plan
from benchmarks.reproduce.published import AOIL_DATASETS

Trials = Iterator[tuple[str, bool, str]]


def judge(plan: Plan, cache: Cache, findings: Findings) -> None:
    part = f" ({plan.shared_rows})"
    for measure, name in {"accuracy": "accuracy", **MEASURES}.items():
        findings.claim(
            f"AOIL 5.4: AOIL's {name} beats every baseline's",
            _beats_baselines(plan, cache, "aoil", measure, noisy=False),
        )
    claims = {
        f"5.4: AOIL beats OIL-Base{part}": _beats(plan, cache, "aoil", "oil-base"),
        "5.5: AOIL's accuracy so far rises with every fifth": _rises(plan, cache),
        f"5.6: memory raises accuracy{part}": _beats(plan, cache, "aoil", "aoil-no-memory"),
        "5.7: the loss settles, read as lower in the last fifth than in the first": _settles(
            plan, cache
        ),
        "5.8: with noise, AOIL-DAE's accuracy beats every baseline's": _beats_baselines(
            plan, cache, "aoil-dae", "accuracy", noisy=True
        ),
        f"5.8: with noise, AOIL-DAE beats AOIL{part}": _beats(
            plan, cache, "aoil-dae", "aoil", noisy=True
        ),
        f"5.8: noise costs AOIL less than the median baseline{part}": _resists_noise(plan, cache),
    }
    for text, trials in claims.items():
        findings.claim(f"AOIL {text}", trials)


def _beats_baselines(plan: Plan, cache: Cache, learner: str, measure: str, noisy: bool) -> Trials:
    for data in plan.among(AOIL_DATASETS):
        own = cache.scores(plan.aoil_job(data, learner, noisy), measure)
        rivals = baseline_means(plan, cache, data, noisy, measure)
        if own and len(rivals) == len(AOIL_BASELINES):
            yield beats(data.name, fmean(own), rivals)


def _beats(plan: Plan, cache: Cache, learner: str, rival: str, noisy: bool = False) -> Trials:
    for data in plan.among(AOIL_DATASETS):
        own, other = (shared_scores(plan, cache, data, name, noisy) for name in (learner, rival))
        if own and other:
            yield beats(data.name, fmean(own), {rival: fmean(other)})


def _rises(plan: Plan, cache: Cache) -> Trials:
    for data in plan.among(AOIL_DATASETS):
        if results := cache.results(plan.aoil_job(data, "aoil")):
            so_far = np.mean([result.fifths for result in results], 0).cumsum() / np.arange(1, 6)
            evidence = ", ".join(f"{100 * accuracy:.2f}" for accuracy in so_far)
            yield data.name, bool((np.diff(so_far) > 0).all()), evidence


def _settles(plan: Plan, cache: Cache) -> Trials:
    for data in plan.among(AOIL_DATASETS):
        if results := cache.results(plan.aoil_job(data, "aoil")):
            losses = np.mean([result.curves["loss"][1] for result in results], 0)
            first, *_, last = (float(part.mean()) for part in np.array_split(losses, 5))
            yield data.name, last < first, f"{first:.3f}, then {last:.3f}"


def _resists_noise(plan: Plan, cache: Cache) -> Trials:
    for data in plan.among(AOIL_DATASETS):
        costs = {}
        for learner in ("aoil", *AOIL_BASELINES):
            clean, noisy = (shared_scores(plan, cache, data, learner, n) for n in (False, True))
            if clean and noisy:
                costs[learner] = 100 * (fmean(clean) - fmean(noisy))
        if (own := costs.pop("aoil", None)) is not None and costs:
            usual = median(costs.values())
            yield data.name, own < usual, f"{own:.2f} points against {usual:.2f}"
