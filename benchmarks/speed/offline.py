"""Times `evaluate`, and the peers' forests, without Kafka."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.data import Data, load
from benchmarks.jobs import Job
from benchmarks.peers import prequential
from benchmarks.speed.workloads import Workload

RUNS, RUN_SECONDS = 3, 4
"""A figure is the median of this many runs, or of as many as fit in this time."""


class Speed(NamedTuple):
    rate: float
    """Rows per CPU-second."""
    quality: str

    def __str__(self) -> str:
        return f"{self.rate:,.0f} ({self.quality})"


def quality(accuracy: float | None, mae: float | None = None) -> str:
    return f"MAE {mae:.3g}" if accuracy is None else f"{accuracy:.1%}"


def warm_up(workload: Workload) -> None:
    """Fill the compile cache."""
    _evaluate(workload, compile="on")


def ours(workload: Workload, compile: str = "auto") -> Speed:
    """From opening the file to the last file written."""
    return _typical(lambda: _evaluate(workload, compile))


def peer(data: Data, learner: str) -> Speed:
    """Its rows are read and converted before the clock starts, and nothing is written."""

    def run() -> Speed:
        scores = prequential.run(Job(data, learner), load(data)).scores
        return Speed(scores["speed"], quality(scores["accuracy"]))

    return _typical(run)


def command_seconds(*arguments: str) -> float:
    times = []
    for _ in range(RUNS):
        started = time.monotonic()
        command = [sys.executable, "-m", "pipeline.cli", *arguments]
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.monotonic() - started)
    return median(times)


def _typical(run: Callable[[], Speed]) -> Speed:
    started = time.monotonic()
    runs = [run()]
    while len(runs) < RUNS and time.monotonic() - started < RUN_SECONDS:
        runs.append(run())
    return Speed(median(speed.rate for speed in runs), runs[0].quality)


def _evaluate(workload: Workload, compile: str) -> Speed:
    from pipeline.runs.evaluate import evaluate  # The peers' processes do without PyTorch.

    with TemporaryDirectory() as out:
        started, model = time.process_time(), workload.model(compile=compile)
        summary = evaluate(workload.source(), model, Path(out), lambda _: None)
        rate = summary["rows"] / (time.process_time() - started)
    return Speed(rate, quality(summary["accuracy"], summary["mae"]))
