"""Measures the alarms, and prints the tables of docs/alarms.md.

python -m benchmarks.alarms FOLDER [--models committee aoil] [--only shifts real]
"""

import argparse
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
from numpy.random import default_rng

from benchmarks import alarm_streams as streams
from benchmarks.alarm_streams import Case
from benchmarks.data import Data, in_folder, read
from benchmarks.markdown import table
from driftline.local.evaluate import outputs
from driftline.monitoring.drift.monitor import DriftMonitor
from driftline.producers.generators import GENERATORS
from driftline.records import Alarm
from driftline.settings.model import ModelSettings

KNOWN_DRIFTS = {"sea": range(15_000, 60_000, 15_000), "sea_aoil": range(12_500, 100_000, 12_500)}
IN_TIME = 1_500
TASKS = ("two classes", "1% positives", "five classes", "regression")
Lines = Iterator[Sequence[object]]


def drifts(options: argparse.Namespace) -> Lines:
    yield "stream", "learner", "caught in 1,500 rows", "median delay", "other alarms"
    files = in_folder(options.folder)
    for model in options.models:
        for name in sorted(KNOWN_DRIFTS.keys() & files.keys()):
            yield f"{name} (file)", model, *_caught([_run(files[name], model)], KNOWN_DRIFTS[name])
    for name in ("sea", "sine1", "sine2"):
        generator = GENERATORS[name]
        known = [row - generator.width for row in generator.drifts]
        for model in options.models:
            yield name, model, *_caught([_run(Data(name), model)], known)
        runs = [Case(*generator.arrays(seed)).alarms() for seed in range(1, 21)]
        yield f"{name}, 20 seeds", "none", *_caught(runs, known)


def shifts(_: argparse.Namespace) -> Lines:
    starts, seeds = (500, 1_030, 5_050), range(20)
    yield "columns", *(f"shift at row {at:,}" for at in starts), "median delay", "other alarms"
    for noise in (*streams.NOISES, "categories"):
        cells, delays, others = [], [], 0
        for at in starts:
            runs = [Case(streams.shifted(default_rng(s), noise, at, at + 2_000)) for s in seeds]
            found = []
            for alarms in map(Case.alarms, runs):
                late = [a.row + 1 - at for a in alarms if a.features[0] == "x7" and a.row >= at]
                found += [delay for delay in late[:1] if delay <= 500]
                others += len(alarms) - bool(late)
            cells.append(f"{len(found)} of {len(seeds)}")
            delays += found
        yield noise, *cells, f"{median(delays):.0f}", others


def stationary(_: argparse.Namespace) -> Lines:
    yield "labels", "columns", "`false_alarms`", "rows", "tolerated", "features", "concept"
    for seed, task in enumerate(TASKS):
        for false_alarms, rows in ((1, 1_000_000), (100, 300_000), (1_000, 100_000)):
            rng, mixed = default_rng([seed, false_alarms]), seed % 2
            values = streams.mixed_noise(rng, rows, 12) if mixed else rng.normal(size=(rows, 12))
            alarms = streams.labelled(rng, values, task).alarms(false_alarms)
            columns, tolerated = "mixed" if mixed else "normal", false_alarms * rows // 10**6
            yield task, columns, false_alarms, f"{rows:,}", tolerated, *_counts(alarms)


def restless(_: argparse.Namespace) -> Lines:
    yield "inputs, whose rule never changes", "rows", "features", "concept"
    for noise in (0, 1):
        for phi in (0.9, 0.99, 0.999):
            alarms = []
            for seed in range(8):
                rng = default_rng(100 + seed)
                values = streams.autocorrelated(rng, (25_000, 10), phi)
                values += noise * rng.normal(size=values.shape)
                alarms += streams.labelled(rng, values, TASKS[seed % 4]).alarms()
            name = f"AR(1) at {phi}" + noise * ", plus as much white noise"
            yield name, "8 of 25,000", *_counts(alarms)
    for season in streams.SEASONS:
        alarms, rows = [], 0
        for seed, period in enumerate((24, 168, 365, 1_000, 1_440, 4_000, 10_080)):
            rng, length = default_rng(seed), 7 * period + 5_000
            values = streams.seasonal(rng, length, season, period)[:, ::-1]
            found = streams.labelled(rng, values, TASKS[seed % 4]).alarms()
            alarms += [alarm for alarm in found if alarm.row >= 3 * period]
            rows += length - 3 * period
        yield f"{season} seasons, after the third", f"{rows:,}", *_counts(alarms)


def real(options: argparse.Namespace) -> Lines:
    yield "stream", "rows", "features", "concept"
    for name, data in in_folder(options.folder).items():
        whole = replace(data, limit=None, ignore=())
        alarms, rows = _run_counting(whole, options.models[0])
        yield name, f"{rows:,}", *_counts(alarms)


def cost(_: argparse.Namespace) -> Lines:
    yield "columns", "classes", "ms per 100 rows"
    for columns, classes in ((10, 2), (30, 2), (2_000, 2), (30, 1_000)):
        rng, rows = default_rng(0), 3_000 if columns * classes > 100 else 30_000
        issued = rng.dirichlet(np.ones(classes), rows)
        case = Case(rng.normal(size=(rows, columns)), rng.integers(classes, size=rows), issued)
        monitor, settings, blocks = DriftMonitor(), case.settings(), list(case.windows())
        start = time.process_time()
        for arguments in blocks:
            monitor.check(*arguments, settings)
        yield columns, classes, f"{1e3 * (time.process_time() - start) / (rows // 100):.2f}"


def _run_counting(data: Data, model: str) -> tuple[list[Alarm], int]:
    settings = ModelSettings(
        model=model, task="regression" if data.regression else "classification", device="cpu"
    )
    alarms, rows = [], 0
    for _, output in outputs(read(data), settings):
        alarms += output.alarms
        rows += len(output.predictions)
    return alarms, rows


def _run(data: Data, model: str) -> list[Alarm]:
    return _run_counting(data, model)[0]


def _caught(runs: list[list[Alarm]], known: Sequence[int]) -> tuple[str, str, int]:
    delays = []
    for alarms in runs:
        rows = [alarm.row + 1 for alarm in alarms if alarm.kind == "concept"]
        for drift in known:
            delays += [row - drift for row in rows if 0 < row - drift <= IN_TIME][:1]
    caught = f"{len(delays)} of {len(runs) * len(known)}"
    return caught, f"{median(delays):.0f}" if delays else "", sum(map(len, runs)) - len(delays)


def _counts(alarms: Iterable[Alarm]) -> tuple[int, int]:
    kinds = [alarm.kind for alarm in alarms]
    return kinds.count("features"), kinds.count("concept")


def main() -> None:
    checks = {check.__name__: check for check in (drifts, shifts, stationary, restless, real, cost)}
    parser = argparse.ArgumentParser(description="Measure the alarms.")
    parser.add_argument("folder", type=Path, help="The real streams.")
    parser.add_argument("--models", nargs="+", default=["committee"])
    parser.add_argument("--only", nargs="+", choices=checks, default=list(checks))
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder.")
    for name in options.only:
        header, *lines = (list(map(str, line)) for line in checks[name](options))
        print(f"## {name}\n\n{table(header, lines)}\n", flush=True)


if __name__ == "__main__":
    main()
