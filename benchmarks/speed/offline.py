"""Times `evaluate`, and the peers' forests, without Kafka."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.data import Data, load
from benchmarks.jobs import Job
from benchmarks.peers import prequential
from benchmarks.speed.workloads import Workload

RUNS, COMMAND_RUNS = 5, 3


class Speed(NamedTuple):
    rate: float
    """Rows per CPU-second."""
    quality: str

    def __str__(self) -> str:
        return f"{self.rate:,.0f} ({self.quality})"


def quality(accuracy: float | None, mae: float | None = None) -> str:
    return f"MAE {mae:.3g}" if accuracy is None else f"{accuracy:.1%}"


def in_turns(contenders: Sequence[Callable[[], Speed]], seconds: float) -> list[Speed]:
    """Each one's median of RUNS runs, or of as many as it starts within `seconds` of its own.

    They take turns, so that a machine whose speed wanders treats them alike.
    """
    runs, spent = [list[Speed]() for _ in contenders], [0.0] * len(contenders)
    for _ in range(RUNS):
        for place, run in enumerate(contenders):
            if spent[place] < seconds:
                started = time.monotonic()
                runs[place].append(run())
                spent[place] += time.monotonic() - started
    return [Speed(median(speed.rate for speed in own), own[0].quality) for own in runs]


def warm_up(workload: Workload) -> None:
    """Fill the compile cache."""
    ours(workload, compile="on")


def ours(workload: Workload, compile: str = "auto") -> Speed:
    """From opening the file to the last file written."""
    from driftline.local.evaluate import evaluate  # The peers' processes do without PyTorch.

    with TemporaryDirectory() as out:
        started, model = time.process_time(), workload.model(compile=compile)
        summary = evaluate(workload.source(), model, Path(out), lambda _: None)
        rate = summary["rows"] / (time.process_time() - started)
    return Speed(rate, quality(summary["accuracy"], summary["mae"]))


def peer(data: Data, learner: str) -> Speed:
    """Its rows are read and converted before the clock starts, and nothing is written."""
    scores = prequential.run(Job(data, learner), load(data)).scores
    return Speed(scores["speed"], quality(scores["accuracy"]))


def command_seconds(*arguments: str) -> float:
    times = []
    for _ in range(COMMAND_RUNS):
        started = time.monotonic()
        command = [sys.executable, "-m", "driftline.cli", *arguments]
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.monotonic() - started)
    return median(times)
