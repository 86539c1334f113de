"""Runs the jobs that are not yet cached. Stop it at any time: only the job in progress is lost."""

import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from benchmarks import product
from benchmarks.data import Table, load
from benchmarks.events import skill
from benchmarks.events.tables import Events, EventTable, load_events
from benchmarks.jobs import Cache, Job, Result
from benchmarks.peers import prequential

UNSEEDED = (
    "naive-*",
    "linear-*",
    "moa-nb*",
    "vowpal-wabbit",
    *(
        f"river-{name}"
        for name in ("alma", "ogd", "linear", "knn", "tree", "eager-tree", "amrules")
    ),
)
"""Learners that draw no random numbers, and so need one run."""


def parser(description: str | None, seeds: int) -> ArgumentParser:
    options = ArgumentParser(description=description)
    for name, example in (("learner", "'moa-*'"), ("dataset", "weather")):
        options.add_argument(
            f"--{name}",
            action="append",
            metavar="PATTERN",
            help=f"run only these, as in {example}; repeat for more",
        )
    options.add_argument("--seeds", type=_count, default=seeds, help=f"default: {seeds}")
    options.add_argument("--again", action="store_true", help="also run the jobs that are cached")
    options.add_argument("--page-only", action="store_true", help="write what is cached; run none")
    options.add_argument("--list", action="store_true", help="list the jobs left to run, and stop")
    options.add_argument(
        "--cache", type=Path, default=Path("out/benchmarks"), help="default: out/benchmarks"
    )
    options.add_argument("--page", type=Path, help="write the page here instead")
    return options


def folder(text: str) -> Path:
    if not (text and Path(text).is_dir()):
        raise ArgumentTypeError(f"{text!r} is not a folder")
    return Path(text)


def pending(stages: list[list[Job]], cache: Cache, options: Namespace) -> Iterator[Job]:
    """Stage by stage. Within one, every job has its first seed before any has its second."""
    for stage in stages:
        for seed in range(cache.seeds):
            for job in (replace(job, seed=seed) for job in stage):
                if (
                    _matches(job.learner, options.learner)
                    and _matches(job.data.name, options.dataset)
                    and not (seed and _matches(job.learner, UNSEEDED))
                    and (options.again or not cache.path(job).exists())
                ):
                    yield job


def run(stages: list[list[Job]], cache: Cache, options: Namespace) -> int:
    """Returns how many jobs failed. Those are not cached, so the next run tries them again."""
    _check_patterns([job for stage in stages for job in stage], options)
    if options.list:
        sys.stdout.writelines(f"{_describe(job)}\n" for job in pending(stages, cache, options))
        sys.exit()
    failed, unreadable = 0, set()
    for job in () if options.page_only else pending(stages, cache, options):
        if job.data in unreadable:
            continue
        started, table = time.process_time(), None
        print(_describe(job), end=": ", flush=True)
        try:
            table = load_events(job.data) if isinstance(job.data, EventTable) else load(job.data)
            result = _measure(job, table)
        except Exception as error:  # One learner's crash must not cost the rest of a long run.
            print(f"failed. {type(error).__name__}: {error}", flush=True)
            failed += 1
            if table is None:
                unreadable.add(job.data)
            continue
        cache.put(job, result)
        measure, value = next(iter(result.scores.items()))
        seconds = time.process_time() - started
        print(f"{measure} {value:.4f} in {seconds:.0f} CPU-seconds", flush=True)
    return failed


def _measure(job: Job, table: Table | Events) -> Result:
    if isinstance(table, Events):
        return skill.run(table, job.learner, job.seed)
    return (product if product.is_ours(job.learner) else prequential).run(job, table)


def _check_patterns(jobs: list[Job], options: Namespace) -> None:
    for kind, names in (
        ("learner", {job.learner for job in jobs}),
        ("dataset", {job.data.name for job in jobs}),
    ):
        for pattern in getattr(options, kind) or ():
            if not any(fnmatch(name, pattern) for name in names):
                sys.exit(f"No {kind} matches {pattern!r}. There are: {', '.join(sorted(names))}.")


def _matches(name: str, patterns: tuple[str, ...] | list[str] | None) -> bool:
    return patterns is None or any(fnmatch(name, pattern) for pattern in patterns)


def _describe(job: Job) -> str:
    notes = {
        "noisy": job.data.noisy,
        f"first {job.data.limit} rows": job.data.limit,
        "row by row": job.protocol.window == 1,
        "late labels": job.protocol.delay,
        "forecast": job.protocol.horizon,
    }
    details = "".join(f", {note}" for note, applies in notes.items() if applies)
    return f"{job.learner} on {job.data.name}{details}, seed {job.seed}"


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
