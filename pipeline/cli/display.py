"""The progress bar and the summary of a run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from pipeline.errors import DriftlineError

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
    "rmse": "{rmse:.5g}",
    "r2": "{r2:.4f}",
    "coverage": "{coverage:.1%} within their 90% interval",
}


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


def show_summary(summary: dict[str, Any], out: Path) -> None:
    """Print the summary, and then fail if a stream did."""
    lines = {
        "source": summary["source"],
        **{name: _listed(value) for name, value in summary["read"].items() if value},
        "model": summary["model"],
        "rows": f"{summary['rows']:,}, of which {summary.get('scored', 0):,} scored",
        "streams": f"{summary['streams']:,}",
        **{
            name: line.format(**summary)
            for name, line in MEASURES.items()
            if summary.get(name) is not None
        },
        "alarms": ", ".join(f"{count} {kind}" for kind, count in summary["alarms"].items()),
    }
    if summary["dead_letters"]:
        lines["dead letters"] = (
            f"{summary['dead_letters']:,}, first: {summary['first_dead_letter']}"
        )
    lines |= {"time": f"{summary['seconds']:.1f} s", "results": str(out)}
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, line in lines.items():
        table.add_row(name.replace("_", " "), _printable(line))
    Console(markup=False, emoji=False, highlight=False).print(table)
    for stream, message in summary["failed_streams"].items():
        raise DriftlineError(_printable(f"The stream {stream!r} ended without a model. {message}"))


def _listed(value: Any, most: int = 12) -> str:
    if not isinstance(value, list):
        return str(value)
    more = f" and {len(value) - most} more" if len(value) > most else ""
    return ", ".join(map(str, value[:most])) + more


def _printable(text: str) -> str:
    """Names from users' data must not reach the terminal as control codes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
