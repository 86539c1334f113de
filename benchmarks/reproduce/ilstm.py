"""The table, plots and claims of ILSTM's section 5, and the future work of its section 6."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.data import Data
from benchmarks.jobs import FORECAST, Cache, Job, Result
from benchmarks.markdown import figure, prose, table, title
from benchmarks.reproduce import plots
from benchmarks.reproduce.findings import Findings, beats
from benchmarks.reproduce.plan import FORECASTERS, ILSTM_BASELINES, Plan
from benchmarks.reproduce.published import ILSTM, ILSTM_DATASETS, ILSTM_SPREADS
from driftline.producers.generators import GENERATORS

AFTER_DRIFT = 1_000


def blocks(plan: Plan, cache: Cache, findings: Findings, figures: Path) -> Iterator[str]:
    datasets = plan.among(ILSTM_DATASETS)
    _judge(datasets, cache, findings)
    yield "## ILSTM"
    yield prose(
        """Every learner trains on the first 300 rows, then predicts 100 and trains on them. The
        baselines are MOA's, with 10 members or a memory of 1,000 rows; the paper used
        scikit-multiflow's. sine1 and sine2 are generated from the paper's description, so they are
        not its very rows."""
    )
    yield "### Accuracy (table 1)"
    yield _accuracies(plan, cache, findings)
    yield prose(
        """The standard deviation of the accuracy over the batches of 100 rows, beside the ± of the
        paper's table."""
    )
    yield _spreads(plan, cache)
    yield "### Accuracy over time (figures 4 to 7)"
    yield "Means over seeds, with their range shaded. Dashed lines mark the known drifts."
    shown = ("ilstm", "committee", "moa-arf")
    panels = [
        plots.Panel(d.name, {name: cache.results(Job(d, name)) for name in shown}, _drifts(d))
        for d in datasets
    ]
    yield plots.draw(panels, "accuracy", figures / "ilstm-accuracy.png", "Accuracy over time")
    yield "### Regression and forecasting"
    if "bike" in plan.datasets:
        yield "The paper leaves these to future work. Hourly rentals in bike, without its date."
        yield _errors(plan.datasets["bike"], cache)
    else:
        yield "Not run: this needs bike in the data folder."


def _accuracies(plan: Plan, cache: Cache, findings: Findings) -> str:
    rows = []
    for learner in ("ilstm", "ilstm-gru", "committee", *ILSTM_BASELINES):
        rows.append([title(learner)])
        for place, name in enumerate(ILSTM_DATASETS):
            ours = cache.scores(Job(data, learner)) if (data := plan.datasets.get(name)) else None
            if learner in ILSTM:
                paper = ILSTM[learner][place]
                rows[-1].append(findings.against("ILSTM 1", learner, name, paper, ours))
            else:
                rows[-1].append("" if ours is None else figure(ours))
    return table(["learner", *ILSTM_DATASETS], rows)


def _spreads(plan: Plan, cache: Cache) -> str:
    rows = []
    for learner, papers in ILSTM_SPREADS.items():
        rows.append([title(learner)])
        for data, paper in zip(map(plan.datasets.get, ILSTM_DATASETS), papers, strict=True):
            ours = cache.scores(Job(data, learner), "batch_spread") if data else []
            rows[-1].append(f"{figure([fmean(ours)] if ours else [])} [{paper:.2f}]")
    return table(["learner", *ILSTM_DATASETS], rows)


def _errors(data: Data, cache: Cache) -> str:
    rows = []
    for learner in FORECASTERS:
        jobs = Job(data, learner), Job(data, learner, FORECAST)
        errors = (figure(cache.scores(job, m), scale=1) for job in jobs for m in ("mae", "rmse"))
        rows.append([title(learner), *errors])
    last = Job(data, "naive-last-value", FORECAST)
    errors = (figure(cache.scores(last, measure), scale=1) for measure in ("mae", "rmse"))
    rows.append([title(last.learner), "", "", *errors])
    return table(["learner", "MAE", "RMSE", "MAE one row ahead", "RMSE one row ahead"], rows)


def _judge(datasets: list[Data], cache: Cache, findings: Findings) -> None:
    leads, drawdowns, cells = [], [], []
    for data in datasets:
        runs = {n: r for n in (*ILSTM, "ilstm-gru") if (r := cache.results(Job(data, n)))}
        means = {name: fmean(cache.scores(Job(data, name))) for name in runs}
        if "ilstm" not in runs:
            continue
        if "ilstm-gru" in runs:
            cells.append(beats(data.name, means["ilstm-gru"], {"ilstm": means["ilstm"]}))
        rivals = ILSTM_BASELINES if runs.keys() >= set(ILSTM_BASELINES) else ()
        if rivals and data.name in ("sine1", "sine2"):
            leads.append(beats(data.name, means["ilstm"], {name: means[name] for name in rivals}))
        if rivals and (drifts := [row for row in _drifts(data) if row < runs["ilstm"][0].rows]):
            falls = {name: _drawdown(runs[name], drifts) for name in ("ilstm", *rivals)}
            least = min(rivals, key=falls.__getitem__)
            evidence = f"{falls['ilstm']:.2f} points against {falls[least]:.2f} for {title(least)}"
            drawdowns.append((data.name, falls["ilstm"] < falls[least], evidence))
    findings.claim("ILSTM table 1: ILSTM beats every baseline on Sine 1 and Sine 2", leads)
    findings.claim(
        f"ILSTM 5: ILSTM loses the least in the {AFTER_DRIFT:,} rows after a drift", drawdowns
    )
    findings.claim("ILSTM 6, as a conjecture: GRU cells do better", cells)


def _drifts(data: Data) -> tuple[int, ...]:
    return GENERATORS[data.name].drifts if data.name in GENERATORS else ()


def _drawdown(results: list[Result], drifts: list[int]) -> float:
    """Points lost after a drift, against a stretch that ends before a gradual one begins."""
    rows, accuracy = np.mean([result.curves["accuracy"] for result in results], 0)

    def mean_from(start: int) -> float:
        return accuracy[(start <= rows) & (rows < start + AFTER_DRIFT)].mean()

    return 100 * fmean(mean_from(row - 2 * AFTER_DRIFT) - mean_from(row) for row in drifts)
