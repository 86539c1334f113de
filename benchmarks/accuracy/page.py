"""docs/accuracy.md. Every figure and comparison in it is computed from the cache."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from benchmarks.accuracy.plan import (
    DEFAULT_REGRESSORS,
    FORESTS,
    LAST_VALUE,
    LATE,
    LATE_PEERS,
    MOST_ROWS,
    NAIVE,
    OURS,
    PEERS,
    REGRESSORS,
    STREAMS,
    Plan,
    job,
)
from benchmarks.data import RARE, Data
from benchmarks.events import page as events
from benchmarks.jobs import FORECAST, WINDOWS, Cache, Protocol
from benchmarks.markdown import NOT_RUN, bullets, figure, machine, prose, table, title

METHOD = f"""
- The peers predict each row and then learn it, as their users run them. The committee has its
  defaults. The first {WINDOWS.unscored} rows are not scored.
- Every learner has one set of settings for all data. The peers' ensembles have 10 members and
  SAM-kNN remembers 1,000 rows; the rest are the libraries' defaults. MOA runs through CapyMOA.
  River's SRP and LevBag are left to MOA's, which are quicker.
- **The committee sees context features that the peers do not**: each column's distance from moving
  averages of the rows before it. It computes them itself, without labels. They matter most where
  neighbouring rows are alike, as in electricity, and a peer given them could gain there too.
- The classifying peers get the values as they are in the file. The committee scales its own.
- The best peer is chosen for each stream, among the learners and the two baselines.
- A gap is a learner's accuracy less that of the best other peer on the same stream.
- ECE is the predicted class's expected calibration error in 15 bins, averaged over the streams.
- **Rialto's classes come in a fixed cycle.** A learner that uses the latest labels, as the peers do
  not, can score near 100 there without looking at a row. So means are also given without it.
"""
CYCLIC = "rialto"


def blocks(plan: Plan, cache: Cache) -> Iterator[str]:
    yield "# Accuracy"
    yield prose(
        f"""`make benchmark-accuracy DATA=folder` writes this page from files that you supply.
        [Benchmarks](benchmarks.md) has its options. A figure with ± is a mean and
        standard deviation over n seeds; any other is one run. Measured on {machine()}."""
    )
    yield prose(
        """**The defaults were tuned on the 11 public event tables and the 12 standard streams**, so
        their figures flatter Driftline."""
    )
    yield from events.blocks(plan.events, cache)
    yield "## Streams"
    yield METHOD.strip()
    if missing := [name for name in STREAMS if name not in {d.name for d in plan.standard}]:
        yield prose(f"The folder lacks these standard streams: {', '.join(missing)}.")
    yield bullets(f"{name} was left out: {reason}" for name, reason in plan.unread.items())
    if plan.standard:
        yield "### Classification"
        yield from _classification(plan.standard, cache)
        yield "### Late labels"
        yield from _late(plan.standard, cache)
    if plan.others:
        yield "### Other streams in the folder"
        yield f"At most {MOST_ROWS:,} rows of each."
        yield from _classification(plan.others, cache)
    yield "### Rare classes"
    yield from _rare(plan.rare, cache)
    for data in plan.regression:
        yield f"### Regression on {data.name}"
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
    yield bullets(_leads(streams, OURS, (*PEERS, *NAIVE), cache, WINDOWS))


def _late(streams: list[Data], cache: Cache) -> Iterator[str]:
    yield prose(
        f"""Accuracy when each label comes {LATE.delay:,} rows after its row (`--label-delay`).
        The first {LATE.unscored:,} rows are not scored. The previous label is the latest that
        has come."""
    )
    yield _accuracies(streams, ("committee", *LATE_PEERS), cache, LATE)
    yield bullets(_leads(streams, ["committee"], LATE_PEERS, cache, LATE))


def _rare(streams: list[Data], cache: Cache) -> Iterator[str]:
    yield prose(
        f"""PR-AUC, as the average precision for the rarer class. kddcup is `normal.` against the
        rest. `{RARE}` is generated: normal noise in 10 columns, and 1% positives from three
        clusters that move halfway through."""
    )
    learners, rows, verdicts = ("committee", *FORESTS), [], []
    for data in streams:
        areas = {learner: cache.scores(job(data, learner), "pr_auc") for learner in learners}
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
        now, ahead = job(data, learner), job(data, learner, FORECAST)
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
        runs = [cache.results(job(data, learner, protocol)) for learner in learners]
        scores = [[result.scores["accuracy"] for result in results] for results in runs]
        best = max((fmean(values) for values in scores if values), default=None)
        cells = [f"**{figure(s)}**" if s and fmean(s) == best else figure(s) for s in scores]
        length = next((f"{results[0].rows:,}" for results in runs if results), "")
        rows.append([_name(data), length, *cells])
    for name, some in _groups(streams).items():
        means = [_by_stream(some, learner, cache, "accuracy", protocol) for learner in learners]
        rows.append([f"mean{name}", "", *(figure([fmean(m)] if m else []) for m in means)])
    return table(["stream", "rows", *map(title, learners)], rows)


def _name(data: Data) -> str:
    return f"{CYCLIC}, a fixed cycle" if data.name == CYCLIC else data.name


def _groups(streams: list[Data]) -> dict[str, list[Data]]:
    """The streams to take means over, by what is said of them."""
    rest = [data for data in streams if data.name != CYCLIC]
    return {"": streams} | ({f" without {CYCLIC}": rest} if 0 < len(rest) < len(streams) else {})


def _by_stream(
    streams: list[Data], learner: str, cache: Cache, measure: str, protocol: Protocol = WINDOWS
) -> list[float]:
    """Nothing, unless every stream was run: a mean over only some would mislead."""
    scores = [cache.scores(job(data, learner, protocol), measure) for data in streams]
    return [fmean(values) for values in scores] if all(scores) else []


def _gaps(streams: list[Data], learner: str, cache: Cache) -> dict[str, float]:
    gaps = {}
    for data in streams:
        own = cache.scores(job(data, learner))
        others = _best(data, [peer for peer in (*PEERS, *NAIVE) if peer != learner], cache, WINDOWS)
        if own and others:
            gaps[_name(data)] = 100 * (fmean(own) - fmean(others))
    return gaps


def _best(data: Data, peers: Sequence[str], cache: Cache, protocol: Protocol) -> list[float]:
    runs = (cache.scores(job(data, peer, protocol)) for peer in peers)
    return max(filter(None, runs), key=fmean, default=[])


def _leads(
    streams: list[Data], ours: Sequence[str], peers: Sequence[str], cache: Cache, protocol: Protocol
) -> Iterator[str]:
    if missing := [p for p in peers if not _by_stream(streams, p, cache, "accuracy", protocol)]:
        names = ", ".join(map(title, missing))
        yield f"Not run on every stream, so compared only where run: {names}."
        return  # A lead over the peers that happen to have run would mislead.
    for name, some in _groups(streams).items():
        best = 100 * fmean(fmean(_best(data, peers, cache, protocol)) for data in some)
        for learner in ours:
            if own := _by_stream(some, learner, cache, "accuracy", protocol):
                lead = _side(100 * fmean(own) - best, ".2f", " points")
                yield f"On average{name}, {learner} is {lead} the best peers' {best:.2f}."


def _error_lead(
    data: Data, peers: Sequence[str], rival: str, cache: Cache, protocol: Protocol
) -> Iterator[str]:
    own = cache.scores(job(data, "committee", protocol), "mae")
    errors = {p: fmean(s) for p in peers if (s := cache.scores(job(data, p, protocol), "mae"))}
    if own and errors and errors[best := min(errors, key=errors.__getitem__)]:
        lead = _side(100 * (fmean(own) / errors[best] - 1), ".1f", "%")
        subject = "One row ahead, the" if protocol.horizon else "The"
        yield f"{subject} committee's MAE is {lead} that of {rival}{title(best)}."


def _side(difference: float, form: str, unit: str = "") -> str:
    return f"{abs(difference):{form}}{unit} {'above' if difference >= 0 else 'below'}"
