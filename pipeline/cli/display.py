"""The progress bar, and the summary of a run or of a comparison."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Column, Table

from driftline.errors import DriftlineError
from driftline.local.results import KIND_LISTS
from driftline.monitoring.quality.description import NOT_USED
from driftline.monitoring.quality.messages import TROUBLES, UNUSED
from driftline.report.verdict import winner

MEASURES = {
    "accuracy": (
        "{accuracy:.2%} (majority {majority_accuracy:.2%}, last label {last_label_accuracy:.2%})"
    ),
    "balanced_accuracy": "{balanced_accuracy:.2%}",
    "log_loss": "{log_loss:.4f}",
    "calibration_error": "{calibration_error:.4f}",
    "positive": "{positive}",
    "pr_auc": "{pr_auc:.4f}",
    "precision": "{precision:.2%}",
    "recall": "{recall:.2%}",
    "mae": "{mae:.5g} (mean {mean_mae:.5g}, last label {last_label_mae:.5g})",
    "seasonal_mae": "{seasonal_mae:.5g} for the value one season before the target",
    "rmse": "{rmse:.5g}",
    "r2": "{r2:.4f}",
    "coverage": "{coverage:.1%} within their 90% interval",
}
EARLY = {
    "mean_score": "{:.4g}",
    "flagged_share": "{:.2%} of all predictions",
    "estimated_accuracy": "{:.2%}, an estimate from the chances alone",
    "provisional_precision": "{:.2%} of the flagged rows that still wait. It rises as reports come",
    "provisional_recall": "{:.2%} of the reported rows that still wait",
}
COMPARED = {
    "accuracy": ".2%",
    "balanced_accuracy": ".2%",
    "log_loss": ".4f",
    "pr_auc": ".4f",
    "mae": ".5g",
    "rmse": ".5g",
    "r2": ".4f",
    "coverage": ".1%",
    "seconds": ".1f",
}
BASELINES = {
    "majority": {"accuracy": "majority_accuracy"},
    "mean": {"mae": "mean_mae"},
    "last label": {"accuracy": "last_label_accuracy", "mae": "last_label_mae"},
    "seasonal naive": {"mae": "seasonal_mae"},
}
LISTED = 12

Summary = dict[str, Any]


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the number of rows done."""
    columns = *Progress.get_default_columns()[1:], MofNCompleteColumn()
    with Progress(title, *columns, console=Console(stderr=True), refresh_per_second=4) as bar:
        task = bar.add_task(title, total=total)
        try:
            yield lambda done: bar.update(task, completed=done)
        except BaseException:
            bar.live.transient = True
            bar.remove_task(task)
            raise
        bar.update(task, total=bar.tasks[0].completed)


def show_results(summaries: list[Summary], report: Path) -> None:
    """Print one learner's summary or several side by side. Fail if a stream or setting did."""
    console = Console(markup=False, emoji=False, highlight=False)
    first, compared = summaries[0], len(summaries) > 1
    lines = [*_about_source(first).items(), *_about_columns(first), *_about_rows(first).items()]
    lines += [] if compared else _about_model(first).items()
    console.print(_grid([*lines, ("results", str(report.parent)), ("report", str(report))]))
    if compared:
        console.print("", _comparison(summaries), "", _printable(winner(summaries)[1]), sep="\n")
    for summary in summaries:
        for stream, message in summary["failed_streams"].items():
            whose = f" of {summary['model']}" if compared else ""
            failure = f"The stream {stream!r}{whose} ended without a model. {message}"
            raise DriftlineError(_printable(failure))
        if summary["refusal"]:
            raise DriftlineError(_printable(summary["refusal"]))


def _about_source(summary: Summary) -> dict[str, str]:
    read = {
        name: value for name, value in summary["read"].items() if name not in KIND_LISTS.values()
    }
    return {"source": summary["source"]} | {n: _listed(value) for n, value in read.items() if value}


def _about_columns(summary: Summary) -> Iterator[tuple[str, str]]:
    """A line for each kind and use, and then for each remark, the worst first."""
    by_use, by_remark = defaultdict(list), defaultdict(list)
    for name, column in summary["columns"].items():
        how = f" ({column['read_as']})" if column["read_as"] else ""
        by_use[column["kind"], column["use"]].append(name + how)
        if remark := column["remark"]:
            if summary["streams"] > 1:
                remark += f" (in {column['troubled_streams']:,} of {summary['streams']:,} streams)"
            advice = "" if column["trouble"] == UNUSED else f". {column['advice']}"
            by_remark[TROUBLES.index(column["trouble"]), remark + advice].append(name)
    for (kind, use), names in by_use.items():
        if use != NOT_USED:
            yield f"{kind} columns", _listed(names) + ("" if use == kind else f". Used as: {use}")
    for (rank, remark), names in sorted(by_remark.items())[:LISTED]:
        title = "unused" if TROUBLES[rank] == UNUSED else "warning"
        yield title, f"{_listed(names)}{': each' if names[1:] else ''} {remark}"
    if len(by_remark) > LISTED:
        yield "", f"and {len(by_remark) - LISTED:,} more remarks, in summary.json"


def _about_rows(summary: Summary) -> dict[str, str]:
    lines = {
        "rows": f"{summary['rows']:,}, of which {summary.get('scored', 0):,} scored",
        "streams": f"{summary['streams']:,}",
    }
    if count := summary["untrained_streams"]:
        lines["streams"] += f", of which {count:,} had too few labels to predict anything"
        if count > 1:
            lines["streams"] += ". Each value of --stream-by has a model of its own"
    if respelt := summary["respelt_labels"]:
        lines["respelt labels"] = _listed(
            [f"{label!r} as {name!r}" for label, name in respelt.items()]
        )
    if timing := summary["label_timing"]:
        lines["label timing"] = timing
    if (early := summary["early"])["delay_rows"]:
        unit = "days" if early["delay_days"] else "rows"
        median, most = (f"{float(f'{delay:.3g}'):,g}" for delay in early[f"delay_{unit}"])
        lines["labels"] = f"{early['labels']:,}, half within {median} {unit}, 90% within {most}"
    if stalled := summary["stalled_streams"]:
        stream, reason = next(iter(stalled.items()))
        which = f"{len(stalled):,} of the streams, first {stream!r}: " * (summary["streams"] > 1)
        lines["not learning"] = which + reason
    remarks = filter(None, [*stalled.values(), *(c["remark"] for c in summary["columns"].values())])
    if (message := summary["first_data_alarm"]) and not any(r in message for r in remarks):
        lines["data alarm"] = message
    if count := summary["dead_letters"]:
        lines["dead letters"] = f"{count:,}, first: {summary['first_dead_letter']}"
    return lines


def _about_model(summary: Summary) -> dict[str, str]:
    return {
        "model": summary["model"],
        **{
            name: line.format(**summary)
            for name, line in MEASURES.items()
            if summary.get(name) is not None
        },
        **_before_labels(summary),
        "alarms": ", ".join(f"{count} {kind}" for kind, count in summary["alarms"].items()),
        "time": f"{summary['seconds']:.1f} s",
    }


def _before_labels(summary: Summary) -> dict[str, str]:
    """Only where some predictions have not been scored."""
    early = summary["early"]
    if early["predicted"] <= summary.get("scored", 0):
        return {}
    return {
        name: line.format(early[name]) for name, line in EARLY.items() if early[name] is not None
    }


def _grid(lines: list[tuple[str, str]]) -> Table:
    table = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, line in lines:
        table.add_row(name.replace("_", " "), _printable(line))
    return table


def _comparison(summaries: list[Summary]) -> Table:
    rows = {s["model"]: s | {"alarms": sum(s["alarms"].values())} for s in summaries}
    fullest = max(summaries, key=lambda summary: summary.get("scored", 0))
    for name, sources in BASELINES.items():
        baseline = {measure: fullest.get(source) for measure, source in sources.items()}
        if any(value is not None for value in baseline.values()):
            rows[f"baseline: {name}"] = baseline
    shown = {
        measure: form
        for measure, form in (COMPARED | {"alarms": ","}).items()
        if any(row.get(measure) is not None for row in rows.values())
    }
    columns = [
        Column(measure.replace("_", "\n"), justify="right", no_wrap=True) for measure in shown
    ]
    table = Table(Column("model", overflow="fold"), *columns, box=None, pad_edge=False)
    for name, row in rows.items():
        cells = ["" if row.get(m) is None else format(row[m], form) for m, form in shown.items()]
        table.add_row(_printable(name), *cells)
    return table


def _listed(value: Any) -> str:
    if not isinstance(value, list):
        return str(value)
    more = f" and {len(value) - LISTED} more" if len(value) > LISTED else ""
    return ", ".join(map(str, value[:LISTED])) + more


def _printable(text: str) -> str:
    """Names from users' data must not reach the terminal as control codes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
