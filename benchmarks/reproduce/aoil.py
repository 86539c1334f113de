"""The tables and plots of AOIL's section 5."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.data import NOISE_VARIANCE, NOISY_SHARE, Data
from benchmarks.jobs import Cache
from benchmarks.markdown import NOT_RUN, figure, prose, table, title
from benchmarks.reproduce import plots
from benchmarks.reproduce.findings import Findings
from benchmarks.reproduce.plan import ABLATIONS, AOIL_BASELINES, Plan
from benchmarks.reproduce.published import AOIL_CLEAN, AOIL_DATASETS, AOIL_NOISY
from benchmarks.scoring import HEAD

MEASURES = {"precision": "precision", "recall": "recall", "f1": "F1", "auc": "AUC"}
COMMITTEE = "committee, in 100-row windows"
METHOD = """
Every learner predicts a row and then trains on it, and every row but the first is scored. The
committee alone keeps its default of predicting 100 rows and then training on them, with the first
300 unscored: a harder task where neighbouring rows are alike. occupancy is used without its date,
and kddcup is `normal.` against the rest.

ALMA and OGD are River's, and the naive Bayes learners are MOA's: the two with a detector start
anew when their errors drift. The other linear ones are in `benchmarks/peers/linear_peers.py`. The
paper does not give its baselines' settings. Ours are not tuned, and the linear ones get what AOIL
gets: values standardised by the rows so far, one-hot categories and an intercept.
"""


def blocks(plan: Plan, cache: Cache, findings: Findings, figures: Path) -> Iterator[str]:
    datasets = plan.among(AOIL_DATASETS)
    yield "## AOIL"
    yield METHOD.strip()
    yield "### Accuracy (table 1)"
    yield from _accuracies(plan, cache, findings, noisy=False)
    yield _protocol_check(plan, cache)
    if not datasets:
        return
    yield "### The other four measures"
    yield prose(
        """In percent. Precision, recall and F1 are means over the two classes. The published
        figures for these four are not transcribed here, so only the paper's ranking is checked."""
    )
    yield _measures(plan, cache, "aoil", noisy=False)
    yield "### Accuracy by fifths of the stream (figure 6)"
    yield _fifths(plan, cache)
    yield "### The memory module (figure 7)"
    yield _shared_rows(plan, cache, ("aoil", *ABLATIONS), noisy=False)
    yield "### Loss curves (figure 8)"
    panels = [
        plots.Panel(data.name, {"aoil": cache.results(plan.aoil_job(data, "aoil"))})
        for data in datasets
    ]
    yield plots.draw(panels, "loss", figures / "aoil-loss.png", "AOIL's loss over each stream")
    yield "### Accuracy on noisy data (table 2)"
    yield prose(
        f"""{NOISY_SHARE:.0%} of the rows get Gaussian noise with a variance of {NOISE_VARIANCE} on
        every numeric column, in units of that column's standard deviation so far."""
    )
    yield from _accuracies(plan, cache, findings, noisy=True)
    yield "### The other four measures on noisy data (figure 9)"
    yield _measures(plan, cache, "aoil-dae", noisy=True)
    yield "### The denoising auto-encoder (figure 11)"
    yield _shared_rows(plan, cache, ("aoil-dae", "aoil", "oil-base"), noisy=True)


def shared_scores(
    plan: Plan, cache: Cache, data: Data, learner: str, noisy: bool, measure: str = "accuracy"
) -> list[float]:
    """A learner's scores on the rows that every learner ran."""
    results = cache.results(plan.aoil_job(data, learner, noisy))
    parts = (result.scores if plan.whole else result.head for result in results)
    return [scores[measure] for scores in parts if measure in scores]


def baseline_means(
    plan: Plan, cache: Cache, data: Data, noisy: bool, measure: str
) -> dict[str, float]:
    scores = {b: cache.scores(plan.aoil_job(data, b, noisy), measure) for b in AOIL_BASELINES}
    return {baseline: fmean(values) for baseline, values in scores.items() if values}


def _accuracies(plan: Plan, cache: Cache, findings: Findings, noisy: bool) -> Iterator[str]:
    source, rows, cut = f"AOIL {2 if noisy else 1}", [], False
    for learner, papers in (AOIL_NOISY if noisy else AOIL_CLEAN).items():
        rows.append([title(learner)])
        for name, paper in zip(AOIL_DATASETS, papers, strict=True):
            if (data := plan.datasets.get(name)) is None:
                rows[-1].append(findings.against(source, learner, name, paper, None))
                continue
            job = plan.aoil_job(data, learner, noisy)
            ours = cache.scores(job)
            if ours and job.data.limit == HEAD == cache.results(job)[0].rows:
                rows[-1].append(f"{figure(ours)} † [{paper:.2f}]")
                findings.uncompared += 1
                cut = True
            else:
                rows[-1].append(findings.against(source, learner, name, paper, ours))
    committee = [
        figure(cache.scores(plan.aoil_job(data, "committee", noisy))) if data else ""
        for data in map(plan.datasets.get, AOIL_DATASETS)
    ]
    rows.insert(2 if noisy else 1, [COMMITTEE, *committee])
    yield table(["learner", *AOIL_DATASETS], rows)
    if cut:
        yield f"† On the first {HEAD:,} rows only, so not comparable with the published figure."


def _protocol_check(plan: Plan, cache: Cache) -> str:
    same: dict[bool, list[str]] = {True: [], False: []}
    for name, paper in zip(AOIL_DATASETS, AOIL_CLEAN["moa-nb"], strict=True):
        data = plan.datasets.get(name)
        if data and (ours := cache.scores(plan.aoil_job(data, "moa-nb"))):
            same[figure(ours) == f"{paper:.2f}"].append(name)
    equal, different = (", ".join(same[key]) or "none" for key in (True, False))
    return prose(
        f"""Gaussian NB has nothing to set, so it tests whether the rows and the protocol are the
        paper's. It gives the published figure on: {equal}. It gives another on: {different}."""
    )


def _measures(plan: Plan, cache: Cache, learner: str, noisy: bool) -> str:
    rows = []
    for data in plan.among(AOIL_DATASETS):
        for name, label in ((learner, title(learner)), ("committee", COMMITTEE)):
            job = plan.aoil_job(data, name, noisy)
            rows.append([data.name, label, *(figure(cache.scores(job, m)) for m in MEASURES)])
        rows.append([data.name, "best baseline"])
        for measure in MEASURES:
            means = baseline_means(plan, cache, data, noisy, measure)
            best = max(means, key=means.__getitem__, default=None)
            rows[-1].append(f"{figure([means[best]])} ({title(best)})" if best else NOT_RUN)
    return table(["dataset", "learner", *MEASURES.values()], rows)


def _fifths(plan: Plan, cache: Cache) -> str:
    rows = []
    for data in plan.among(AOIL_DATASETS):
        for learner in ("aoil", "committee", "linear-romma"):
            results = cache.results(plan.aoil_job(data, learner))
            fifths = (figure([result.fifths[part] for result in results]) for part in range(5))
            rows.append(
                [data.name, COMMITTEE if learner == "committee" else title(learner), *fifths]
            )
    return table(["dataset", "learner", *(f"{n}-{n + 20}%" for n in range(0, 100, 20))], rows)


def _shared_rows(plan: Plan, cache: Cache, learners: tuple[str, ...], noisy: bool) -> str:
    rows = [
        [data.name, *(figure(shared_scores(plan, cache, data, name, noisy)) for name in learners)]
        for data in plan.among(AOIL_DATASETS)
    ]
    caption = f"Each learner's accuracy on {plan.shared_rows}{', with noise' if noisy else ''}."
    return f"{caption}\n\n{table(['dataset', *map(title, learners)], rows)}"
