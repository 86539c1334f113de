"""Opens a SOURCE as the rows that `evaluate`, `replay` and `produce` all use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from driftline.batch import RowBatch
from driftline.cells import Cells
from driftline.errors import DriftlineError
from driftline.labels.apart import check_labels_apart
from driftline.labels.clock import DAY
from driftline.producers.change_files import UPDATES, unwrapped, with_late_labels
from driftline.producers.datasets import DATASETS, find_copy, open_dataset
from driftline.producers.embedded import with_embedded
from driftline.producers.event_time import followed_time, named_time
from driftline.producers.files.opening import open_file
from driftline.producers.generators import GENERATORS
from driftline.producers.label_files import read_labels, with_labels
from driftline.producers.late_labels import Delay, delayed, merged
from driftline.producers.roles import assign_roles, check_labels
from driftline.producers.rows import batch_of, names_of, sampled
from driftline.producers.table import Roles, Table, first_rows
from driftline.producers.time_order import Ordered, in_time_order
from driftline.reading.kinds import told_names
from driftline.reading.times import TimeField
from driftline.records import Features
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings

NO_LABEL_TIMES = (
    "Not set, so each label counts from the moment of its row, which flatters the scores. Set it "
    "to the column that says when a label became known, or give --label-delay."
)


@dataclass
class Source:
    name: str
    batches: Iterator[RowBatch]
    """The rows and late labels, with their streams' names."""
    total: int | None
    """About how many rows there are, late labels apart, for the progress bar."""
    read: dict[str, Any]
    """What was read, for the summary. It is complete once `batches` is used up."""
    features: Sequence[str] = ()
    """The columns to learn from, in the source's order."""
    labels_ride: bool = False
    """Whether each row's own label comes with it."""
    places: np.ndarray | None = None
    """Where each row stood in the source, if they had to be put in time order."""


def open_source(
    name: str, reading: SourceSettings, model: ModelSettings, labels: Table | None = None
) -> Source:
    """Whatever is wrong with the options or the first rows is raised here, before any is sent."""
    table = _open_table(name, reading, model)
    if name in DATASETS:
        unwanted = [column for column in DATASETS[name].ignored if column in table.columns]
        reading = replace(reading, ignore=[*reading.ignore, *unwanted])
    return source_of(name, table, reading, model, labels)


def source_of(
    name: str,
    table: Table,
    reading: SourceSettings,
    model: ModelSettings,
    labels: Table | None = None,
) -> Source:
    """`labels` stands in for the file that the setting of that name gives."""
    delay = Delay.of(reading.label_delay)
    table, reading = unwrapped(table, reading, model)
    _check_lateness(delay, reading, model)
    named = [model.label, reading.id, reading.stream_by, reading.event_time, *reading.ignore]
    named += model.keep
    table = with_embedded(table, [*filter(None, named), *(name for _, name in told_names(model))])
    roles, read = assign_roles(table.columns, reading, model), table.read
    sample, chunks = sampled(table.chunks(roles), name)
    if roles.label:
        check_labels(sample, roles)
    is_merged = bool(reading.labels and reading.labels_time)
    by_time = "labels_time" if is_merged else "--label-delay" if delay.milliseconds else None
    time = _event_time(sample, roles, reading, model, by_time)
    sets_wait = model.wait_days != ModelSettings().wait_days
    if delay.rows and not (roles.time or sets_wait or model.default_label):
        time = None  # Or rows would expire wherever that many of them span half a year.
    given = {"label": roles.label, "id": roles.id, "stream_by": roles.stream_by}
    given["label_delay"] = str(reading.label_delay) if any(delay) else None
    given |= {"series": model.series, "event_time": time.name if time else None}
    read |= {key: v for key, v in (given | {"ignored_columns": roles.ignored}).items() if v}
    if sets_wait and not time:
        read["wait_days"] = "It has no effect, since the rows follow no date column."

    batches: Iterator[RowBatch] = (
        with_late_labels(batch_of(chunk, roles, time, read), read)
        for chunk in first_rows(chunks, reading.limit)
    )
    if reading.labels:
        late = read_labels(labels or _open_labels(reading), reading, model, read)
    ordered = Ordered(batches, np.empty(0, np.int64))
    if time and (by_time or model.horizon):
        ordered = _ordered(batches, time, roles, model, read)
    batches = ordered.batches
    if is_merged:
        batches = merged(batches, ordered.times, late, model, len(ordered.times) == reading.limit)
    elif reading.labels:
        batches = with_labels(batches, late)
        if not any(delay):
            read["labels_time"] = NO_LABEL_TIMES
    if any(delay):
        if UPDATES not in read:
            _check_ids_differ(sample, roles)
        batches = delayed(batches, delay, ordered.times, model)
    total = min(filter(None, (table.total, reading.limit)), default=None)
    labels_ride = not (any(delay) or reading.labels or model.horizon or UPDATES in read)
    return Source(name, batches, total, read, roles.features, labels_ride, ordered.places)


def _check_lateness(delay: Delay, reading: SourceSettings, model: ModelSettings) -> None:
    if any(delay) and model.horizon:
        raise DriftlineError(
            "--label-delay cannot be used with --horizon, whose labels come from later rows."
        )
    if delay.milliseconds >= model.wait_days * DAY:
        raise DriftlineError(
            f"With --label-delay {reading.label_delay}, every row would expire before its label "
            f"came, since wait_days is {model.wait_days:g}. Raise that, or shorten the delay."
        )
    if reading.labels:
        check_labels_apart("--labels", reading, model)
        if any(delay) and reading.labels_time:
            raise DriftlineError("labels_time says when labels come, so leave out --label-delay.")


def _event_time(
    sample: Cells, roles: Roles, reading: SourceSettings, model: ModelSettings, by_time: str | None
) -> TimeField | None:
    """`by_time` is the setting, if any, that cannot do without one."""
    if roles.time:
        return named_time(sample, roles.time, reading.date_order, "--event-time")
    time = followed_time(
        sample, roles, model.series, reading.date_order, bool(by_time or model.horizon)
    )
    if by_time and not time:
        raise DriftlineError(
            f"{by_time} needs to know when each row happened, but the rows follow no date column. "
            "Name the one that says so with --event-time."
        )
    return time


def _ordered(
    batches: Iterator[RowBatch],
    time: TimeField,
    roles: Roles,
    model: ModelSettings,
    read: dict[str, Any],
) -> Ordered:
    ordered = in_time_order(batches, is_log=UPDATES in read)
    if ordered.starts_again and model.horizon and not (roles.stream_by or model.series):
        raise DriftlineError(
            f"The rows go through the same values of {time.name!r} several times, so they "
            "are not one series. Name the column that tells them apart with --series."
        )
    if ordered.places is not None:
        read["order"] = f"The rows were not in order of {time.name}, and were put in it."
    return ordered


def _open_labels(reading: SourceSettings) -> Table:
    if not (path := Path(reading.labels or "")).exists():
        raise DriftlineError(f"--labels: there is no file named {reading.labels!r}.")
    return open_file(path, replace(reading, sheet=None))


def _open_table(name: str, reading: SourceSettings, model: ModelSettings) -> Table:
    known, path = [*GENERATORS, *DATASETS], Path(name)
    if name in known:
        table = GENERATORS[name].table(model.seed) if name in GENERATORS else None
        table = table or open_dataset(name, reading)
        if path.is_file():
            table.read["note"] = f"This is the dataset. For the file here, give ./{name}."
        return table
    if path.exists():
        return open_file(path, reading)
    if copy := find_copy(f"{name}.csv.gz", reading):
        return open_file(copy, reading)
    close = get_close_matches(name.lower(), known, 1)
    hint = f"Did you mean {close[0]}?" if close else f"The datasets are {', '.join(known)}."
    raise DriftlineError(f"There is no dataset or file named {name!r}. {hint}")


def _check_ids_differ(sample: Cells, roles: Roles) -> None:
    """A row that is there twice is no clash: the stream learns it once."""
    seen: dict[tuple[str | None, str], Features] = {}
    ids, streams = (names_of(sample, column) for column in (roles.id, roles.stream_by))
    for stream, id_, row in zip(streams, ids, sample.records(), strict=True):
        if id_ is not None and seen.setdefault((stream, id_), row) != row:
            raise DriftlineError(
                f"Late labels find their rows by id, but {roles.id!r} holds {id_!r:.50} "
                "twice. Use --ignore for that column instead of --id: rows are then numbered."
            )
