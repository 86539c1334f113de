"""`python -m benchmarks.scale [CHECK…]` prints one line of JSON for each check."""

import json
import os
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from random import Random
from statistics import fmean
from threading import Event
from typing import Any

import click

from benchmarks.chaos.judge import wait_until
from benchmarks.chaos.workers import Worker
from benchmarks.scale.bench import MB, Bench
from driftline.kafka.topics import CHANGELOG, ROWS
from driftline.operations.models import listing
from driftline.operations.requests import Requests
from driftline.settings.model import ModelSettings

Figures = dict[str, Any]
MODEL = ModelSettings(device="cpu")
FULL_MEMORY_ROWS = 10_500
ROWS_A_SECOND = 200


def takeover(size: float, partitions: int, columns: int) -> Figures:
    """Two workers share 64 full models while rows keep coming, and one of them ends."""
    streams, figures = _names(64), Figures()
    with Bench(partitions, columns) as bench, ThreadPoolExecutor() as threads:
        bench.watched = {streams[0]: []}
        bench.send(streams * (rounds := int(FULL_MEMORY_ROWS * size)))
        bench.watch(first := bench.start_worker())
        first.stop()
        live = _live_mb(bench)
        figures |= {"model_mb": live / 64, "changelog_mb": bench.stored_mb(CHANGELOG)}
        survivor, stop = bench.start_worker(), Event()

        def keep_sending() -> int:
            sent = 0
            while not stop.wait(len(streams) / ROWS_A_SECOND):
                bench.send(streams)
                sent += len(streams)
            return sent

        sending = threads.submit(keep_sending)
        try:
            for number in (signal.SIGTERM, signal.SIGKILL) * 2:
                took = _take_over(bench, survivor, number)
                click.echo(f"{number.name}: {took}", err=True)
                for name, seconds in took.items():
                    figures.setdefault(f"{name}_after_{number.name}", []).append(round(seconds, 1))
        finally:
            stop.set()
        sent = rounds * len(streams) + sending.result()
        return figures | {"exact": bench.is_exact(survivor, sent, MODEL), "load": _load(bench)}


def many(size: float, partitions: int, columns: int) -> Figures:
    """5,000 streams of 1,000 rows take turns row by row. The changelog is never compacted."""
    streams = _names(int(5_000 * size))
    with Bench(partitions, columns, compact=False) as bench:
        bench.watched = {stream: [] for stream in streams[:: max(1, len(streams) // 10)]}
        bench.send(streams * 1_000)
        started = time.monotonic()
        bench.watch(killed := bench.start_worker(), rows=len(streams) * 100)
        cpu = killed.cpu_seconds()
        killed.kill()
        bench.watch(worker := bench.start_worker())
        figures: Figures = {
            "seconds": time.monotonic() - started,
            "cpu_seconds": cpu + worker.cpu_seconds(),
        }
        figures |= {"input_mb": bench.stored_mb(ROWS), "changelog_mb": bench.stored_mb(CHANGELOG)}
        worker.stop()
        figures["changelog_mb_after_SIGTERM"] = bench.stored_mb(CHANGELOG)
        worker = bench.start_worker()
        return figures | {
            "recovery_seconds": bench.seconds_to_catch_up(worker, streams),
            "recovery_cpu_seconds": worker.cpu_seconds(),
            "exact": bench.is_exact(worker, len(streams) * 1_001, MODEL),
            "peak_memory_mb": max(sample.memory_mb for sample in bench.samples),
            "load": _load(bench),
        }


def large(size: float, partitions: int, columns: int) -> Figures:
    """A committee of wide nets is saved, restored by another worker, and goes on."""
    units = int(820 * size**0.5)
    with Bench(1, columns) as bench:
        bench.watched = {"large": []}
        bench.send(["large"] * 250)
        bench.watch(first := bench.start_worker(**{"learner.units": units}))
        first.stop()
        live = _live_mb(bench)
        bench.send(["large"] * 250)
        second = bench.start_worker(**{"learner.units": units})
        exact = bench.is_exact(second, 500, ModelSettings(learner={"units": units}, device="cpu"))
        return {"model_mb": live, "exact": exact}


def flat(size: float, partitions: int, columns: int) -> Figures:
    """5 million rows of 8 streams. The figures are for each tenth of the run."""
    streams, rows = _names(8), int(5_000_000 * size) // 8 * 8
    with Bench(partitions, columns) as bench:
        bench.send(streams * (rows // 8))
        started = time.monotonic()
        bench.watch(worker := bench.start_worker())
        tenths = [[s for s in bench.samples if (s.rows - 1) * 10 // rows == n] for n in range(10)]
        return {
            "seconds": time.monotonic() - started,
            "cpu_seconds": worker.cpu_seconds(),
            "peak_memory_mb": [round(max(s.memory_mb for s in part)) for part in tenths if part],
            "mean_changelog_mb": [
                round(fmean(s.changelog_mb for s in part)) for part in tenths if part
            ],
            "load": _load(bench),
        }


def waiting(size: float, partitions: int, columns: int) -> Figures:
    """Two million rows wait for labels. After a SIGKILL, labels from all over find their rows."""
    rows = int(2_000_000 * size)
    labelled = range(0, rows, rows // 1_000)
    with Bench(1, columns) as bench:
        bench.send_parts("one", range(rows), labels=False)
        bench.watch(killed := bench.start_worker())
        killed.kill()
        bench.send_parts("one", labelled, labels=True)
        bench.watch(bench.start_worker())
        (stream,) = listing(Requests(bench.kafka, 60))
        return {
            "waiting": stream["waiting"],
            "exact": stream["waiting"] == rows - len(labelled),
            "peak_memory_mb": max(sample.memory_mb for sample in bench.samples),
        }


def ids(size: float, partitions: int, columns: int) -> Figures:
    """One stream meets ten million ids in two columns. The changelog is never compacted."""
    customers, random = int(5_000_000 * size), Random(0)
    # Every second newcomer is followed by a recent customer, so that ids are worth remembering.
    visits = ([n, max(n - random.randrange(1_000), 0)][: 1 + n % 2] for n in range(customers))
    with Bench(1, columns, compact=False) as bench:
        bench.send_customers("one", chain.from_iterable(visits))
        bench.watch(worker := bench.start_worker())
        cpu = worker.cpu_seconds()
        worker.stop()
        return {
            "ids": 2 * customers,
            "cpu_seconds": cpu,
            "peak_memory_mb": max(sample.memory_mb for sample in bench.samples),
            "input_mb": bench.stored_mb(ROWS),
            "changelog_mb": bench.stored_mb(CHANGELOG),
            "model_mb": _live_mb(bench),
        }


def series(size: float, partitions: int, columns: int) -> Figures:
    """One forecast takes three million rows, of 100 series and then of 100,000."""
    rows, figures = int(3_000_000 * size), Figures()
    for count in (100, 100_000):
        with Bench(1, columns) as bench:
            bench.send_fleet("one", count, rows)
            bench.watch(worker := bench.start_worker(task="regression", horizon=1, series="shop"))
            figures[f"{count}_series"] = {
                "rows_per_cpu_second": round(rows / worker.cpu_seconds()),
                "peak_memory_mb": round(max(sample.memory_mb for sample in bench.samples)),
            }
    return figures


def _take_over(bench: Bench, survivor: Worker, number: signal.Signals) -> Figures:
    """Seconds from the signal until every partition has a commit from the survivor."""
    victim = bench.start_worker()
    wait_until(lambda: victim.events("ready"))
    time.sleep(10)  # Long enough for its snapshots to fall behind.
    bench.watch(survivor)
    started, cpu = time.monotonic(), survivor.cpu_seconds()
    victim.process.send_signal(number)
    marks: dict[int, int] = {}

    def producing() -> bool:
        survivor.check()
        if not marks and len(survivor.events("ready")[-1]["partitions"]) == bench.kafka.partitions:
            marks.update(bench.judge.committed())
        return bool(marks) and bench.judge.has_reached({n: at + 1 for n, at in marks.items()})

    wait_until(producing, pause=0.05)
    took = {"seconds": time.monotonic() - started, "cpu_seconds": survivor.cpu_seconds() - cpu}
    victim.process.wait(60)
    return took


def _live_mb(bench: Bench) -> float:
    """The changelog's last value of each key, uncompressed."""
    sizes = {m.key(): len(m.value() or b"") for m in bench.judge.messages(CHANGELOG)}
    return sum(sizes.values()) / MB


def _names(count: int) -> list[str]:
    return [f"s{number}" for number in range(count)]


def _load(bench: Bench) -> float:
    return fmean(sample.load for sample in bench.samples)


CHECKS: dict[str, Callable[[float, int, int], Figures]] = {
    check.__name__: check for check in (takeover, many, large, flat, waiting, ids, series)
}


@click.command(context_settings={"show_default": True})
@click.argument("checks", nargs=-1, type=click.Choice(list(CHECKS)))
@click.option("--size", type=click.FloatRange(0.001), default=1.0, help="A share of the full run.")
@click.option("--partitions", type=click.IntRange(2), default=8)
@click.option("--columns", type=click.IntRange(2), default=8)
def main(checks: list[str], size: float, partitions: int, columns: int) -> None:
    """Run the checks, or all, each on a broker of its own."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    wrong = False
    for name in checks or CHECKS:
        figures = CHECKS[name](size, partitions, columns)
        rounded = {k: round(v, 1) if isinstance(v, float) else v for k, v in figures.items()}
        click.echo(json.dumps({"check": name, "size": size, "cores": os.cpu_count(), **rounded}))
        wrong |= not figures.get("exact", True)
    raise SystemExit(wrong)


if __name__ == "__main__":
    main()
