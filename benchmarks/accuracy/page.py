"""docs/accuracy.md. Every figure and comparison in it is computed from the cache."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from benchmarks.accuracy.plan import (
    DEFAULT_REGRESSORS,
    FORESTS,
    LAST_VALUE,
    LATE,
    MOST_ROWS,
    NAIVE,
    OURS,
    PEERS,
    REGRESSORS,
    STREAMS,
    Plan,
)
from benchmarks.data import RARE, Data
from benchmarks.jobs import FORECAST, WINDOWS, Cache, Job, Protocol
from benchmarks.markdown import NOT_RUN, bullets, figure, machine, prose, table, title

METHOD = f"""
- Every learner predicts {WINDOWS.window} rows, then trains on them. The first {WINDOWS.unscored} \
rows are not scored.
- Every learner has one set of settings for all data. The peers' ensembles have 10 members and
  SAM-kNN remembers 1,000 rows; the rest are the libraries' defaults. MOA runs through CapyMOA.
  River has no SAM-kNN.
- **The committee sees context features that the peers do not**: each column's distance from moving
  averages of the rows before it. It computes them itself, without labels. They matter most where
  neighbouring rows are alike, as in electricity, and a peer given them could gain there too.
- The classifying peers get the values as they are in the file. The committee scales its own.
- A gap is a learner's accuracy less that of the best other peer on the same stream.
- ECE is the predicted class's expected calibration error in 15 bins, averaged over the streams.
"""


def blocks(plan: Plan, cache: Cache) -> Iterator[str]:
    yield "# Accuracy"
    yield prose(
        f"""`make benchmark-accuracy DATA=folder` writes this page from a folder with one file for
        each stream. [Benchmarks](benchmarks.md) has its options. A figure with ± is a mean and
        standard deviation over n seeds; any other is one run. Measured on {machine()}."""
    )
    yield METHOD.strip()
    if missing := [name for name in STREAMS if name not in {d.name for d in plan.standard}]:
        yield prose(f"The folder lacks these standard streams: {', '.join(missing)}.")
    yield bullets(f"{name} was left out: {reason}" for name, reason in plan.unread.items())
    if plan.standard:
        yield "## Classification"
        yield from _classification(plan.standard, cache)
        yield "## Late labels"
        yield from _late(plan.standard, cache)
    if plan.others:
        yield "## Other streams in the folder"
        yield f"At most {MOST_ROWS:,} rows of each."
        yield from _classification(plan.others, cache)
    yield "## Rare classes"
    yield from _rare(plan.rare, cache)
    for data in plan.regression:
        yield f"## Regression on {data.name}"
        yield from _regression(data, cache)


def _classification(streams: list[Data], cache: Cache) -> Iterator[str]:
    learners = (*OURS, *PEERS, *NAIVE)
    yield "Accuracy, in percent. The best on each stream is in bold."
    yield _accuracies(streams, learners, cache, WINDOWS)
    rows = []
    for learner in (*OURS, *PEERS):
        errors = _by_stream(streams, learner, cache, "ece")
        gaps = _gaps(streams, learner, cache)
        worst = min(gaps, key=gaps.__getitem__, default=None)
        rows.append(
            [
                title(learner),
                f"{gaps[worst]:+.2f} ({worst})" if worst else NOT_RUN,
                f"{sum(gap > 0 for gap in gaps.values())} of {len(gaps)}" if gaps else NOT_RUN,
                f"{fmean(errors):.3f}" if errors else NOT_RUN,
            ]
        )
    yield table(["learner", "worst gap", "ahead on", "ECE"], rows)
    yield bullets(_leads(streams, OURS, PEERS, cache, WINDOWS))


def _late(streams: list[Data], cache: Cache) -> Iterator[str]:
    yield prose(
        f"""Accuracy when each label comes {LATE.delay:,} rows after its row (`--label-delay`).
        The first {LATE.unscored:,} rows are not scored."""
    )
    yield _accuracies(streams, ("committee", *FORESTS), cache, LATE)
    yield bullets(_leads(streams, ["committee"], FORESTS, cache, LATE))


def _rare(streams: list[Data], cache: Cache) -> Iterator[str]:
    yield prose(
        f"""PR-AUC, as the average precision for the rarer class. kddcup is `normal.` against the
        rest. `{RARE}` is generated: normal noise in 10 columns, and 1% positives from three
        clusters that move halfway through."""
    )
    learners, rows, verdicts = ("committee", *FORESTS), [], []
    for data in streams:
        areas = {learner: cache.scores(Job(data, learner), "pr_auc") for learner in learners}
        rows.append([data.name, *(figure(values, ".5f", 1) for values in areas.values())])
        peers = {peer: fmean(areas[peer]) for peer in FORESTS if areas[peer]}
        if areas["committee"] and peers:
            best = max(peers, key=peers.__getitem__)
            lead = _side(fmean(areas["committee"]) - peers[best], ".5f")
            verdicts.append(f"On {data.name}, committee is {lead} {title(best)}.")
    yield table(["stream", *map(title, learners)], rows)
    yield bullets(verdicts)


def _regression(data: Data, cache: Cache) -> Iterator[str]:
    ignored = f"No learner sees {', '.join(data.ignore)}." if data.ignore else ""
    yield prose(
        f"""River's regressors get standardised values, and its kNN remembers 1,000 rows. Coverage
        is the share of labels inside the 90% interval. One row ahead is `--horizon 1`: every
        learner sees a row with its label, and predicts the next row's label. {ignored}"""
    )
    rows = []
    for learner in (*OURS, *REGRESSORS, LAST_VALUE):
        now, ahead = Job(data, learner), Job(data, learner, FORECAST)
        cells = [
            (learner != LAST_VALUE, figure(cache.scores(now, "mae"), scale=1)),
            (learner != LAST_VALUE, figure(cache.scores(now, "rmse"), scale=1)),
            (learner in OURS, figure(cache.scores(now, "coverage"), ".1f")),
            (learner != "committee-large", figure(cache.scores(ahead, "mae"), scale=1)),
        ]
        rows.append([title(learner), *(cell if applies else "" for applies, cell in cells)])
    yield table(["learner", "MAE", "RMSE", "coverage, %", "MAE one row ahead"], rows)
    yield bullets(
        [
            *_error_lead(
                data, DEFAULT_REGRESSORS, "the best with River's defaults, ", cache, WINDOWS
            ),
            *_error_lead(data, REGRESSORS, "the best of all the peers, ", cache, WINDOWS),
            *_error_lead(data, [LAST_VALUE], "the ", cache, FORECAST),
            *_error_lead(data, REGRESSORS, "the best of all the peers, ", cache, FORECAST),
        ]
    )


def _accuracies(
    streams: list[Data], learners: Sequence[str], cache: Cache, protocol: Protocol
) -> str:
    rows = []
    for data in streams:
        runs = [cache.results(Job(data, learner, protocol)) for learner in learners]
        scores = [[result.scores["accuracy"] for result in results] for results in runs]
        best = max((fmean(values) for values in scores if values), default=None)
        cells = [f"**{figure(s)}**" if s and fmean(s) == best else figure(s) for s in scores]
        length = next((f"{results[0].rows:,}" for results in runs if results), "")
        rows.append([data.name, length, *cells])
    means = [_by_stream(streams, learner, cache, "accuracy", protocol) for learner in learners]
    rows.append(["mean", "", *(figure([fmean(m)] if m else []) for m in means)])
    return table(["stream", "rows", *map(title, learners)], rows)


def _by_stream(
    streams: list[Data], learner: str, cache: Cache, measure: str, protocol: Protocol = WINDOWS
) -> list[float]:
    """Nothing, unless every stream was run: a mean over only some would mislead."""
    scores = [cache.scores(Job(data, learner, protocol), measure) for data in streams]
    return [fmean(values) for values in scores] if all(scores) else []


def _gaps(streams: list[Data], learner: str, cache: Cache) -> dict[str, float]:
    gaps = {}
    for data in streams:
        own = cache.scores(Job(data, learner))
        others = [s for peer in PEERS if peer != learner and (s := cache.scores(Job(data, peer)))]
        if own and others:
            gaps[data.name] = 100 * (fmean(own) - max(map(fmean, others)))
    return gaps


def _leads(
    streams: list[Data], ours: Iterable[str], peers: Sequence[str], cache: Cache, protocol: Protocol
) -> Iterator[str]:
    means = {
        learner: 100 * fmean(accuracies)
        for learner in (*ours, *peers)
        if (accuracies := _by_stream(streams, learner, cache, "accuracy", protocol))
    }
    best = max((peer for peer in peers if peer in means), key=means.__getitem__, default=None)
    for learner in ours:
        if best and learner in means:
            lead = _side(means[learner] - means[best], ".2f", " points")
            yield f"On average, {learner} is {lead} the best peer, {title(best)}."
    if unfinished := [title(peer) for peer in peers if peer not in means]:
        yield f"Not run on every stream, so compared only where run: {', '.join(unfinished)}."


def _error_lead(
    data: Data, peers: Sequence[str], rival: str, cache: Cache, protocol: Protocol
) -> Iterator[str]:
    own = cache.scores(Job(data, "committee", protocol), "mae")
    errors = {p: fmean(s) for p in peers if (s := cache.scores(Job(data, p, protocol), "mae"))}
    if own and errors and errors[best := min(errors, key=errors.__getitem__)]:
        lead = _side(100 * (fmean(own) / errors[best] - 1), ".1f", "%")
        subject = "One row ahead, the" if protocol.horizon else "The"
        yield f"{subject} committee's MAE is {lead} that of {rival}{title(best)}."


def _side(difference: float, form: str, unit: str = "") -> str:
    return f"{abs(difference):{form}}{unit} {'above' if difference >= 0 else 'below'}"
