"""Finds the column that says when each row of a table happened."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from driftline.batch import NO_TIME
from driftline.cells import Cells
from driftline.errors import DriftlineError
from driftline.labels.turns import count_in_order
from driftline.producers.table import SAMPLE_ROWS, Roles
from driftline.reading.counted_dates import likely_unit
from driftline.reading.forms import DATE, form_of
from driftline.reading.kinds import hint
from driftline.reading.times import TimeField
from driftline.records import Value

JUDGED_ROWS = 20
FOLLOWING = 0.8
"""The share of rows that must keep to an order. The others' dates may be wrong."""


def named_time(sample: Cells, column: str, date_order: str | None, setting: str) -> TimeField:
    """Refuses a column that does not hold times."""
    field = _field(column, values := sample.column(column), date_order)
    given = [value for value in values if value is not None]
    unread = [value for value in given if field.moment(value) is None]
    if not given:
        raise DriftlineError(f"{setting}: the column {column!r} is empty in the first rows.")
    if any(map(_is_date_text, unread)):
        raise DriftlineError(
            f"{setting}: {next(filter(_is_date_text, unread))!r} could be either of two dates. "
            "Choose with --set date_order=day-first or date_order=month-first."
        )
    if len(unread) > len(given) / 2:
        raise DriftlineError(
            f"{setting}: the column {column!r} holds {unread[0]!r:.50}, which is not a time. "
            "Use timestamps, dates, or counts since 1970."
        )
    return field


def followed_time(
    sample: Cells, roles: Roles, series: str | None, date_order: str | None, will_sort: bool
) -> TimeField | None:
    """The finest of the date columns that the first rows of each stream or series follow.

    Rows that will be sorted may instead run backwards, or start again with each series.
    """
    streams = defaultdict(list)
    names = zip(sample.column(roles.stream_by or ""), sample.column(series or ""), strict=True)
    for row, name in enumerate(names):
        streams[name].append(row)
    # Where most have one row so far, only the order of the whole can show anything.
    groups = [*streams.values()] if len(streams) <= len(sample) / 2 else [[*range(len(sample))]]
    best, best_rank = None, -1.0
    for column in _date_columns(sample, roles):
        field = _field(column, values := sample.column(column), date_order)
        times = field.times(values)
        dated = [own[own != NO_TIME] for own in (times[rows] for rows in groups)]
        if (count := sum(map(len, dated))) < FOLLOWING * len(sample):
            continue
        steps = np.sign(np.concatenate([np.diff(own) for own in dated]))
        moves = max((steps > 0).sum(), (steps < 0).sum())
        # Each stream's first row is in order whatever its date, and so proves nothing.
        firsts = sum(len(own) > 0 for own in dated)
        in_order = sum(count_in_order(own.tolist()) for own in dated)
        follows = in_order - firsts >= FOLLOWING * (count - firsts)
        if not moves and len(sample) < SAMPLE_ROWS:  # It is all of them, and time stands still.
            continue
        if follows or (will_sort and moves >= 0.75 * abs(steps).sum()):
            rank = moves - (abs(steps).sum() - moves) / 2
            if rank > best_rank:
                best, best_rank = field, rank
    return best


def _date_columns(sample: Cells, roles: Roles) -> Iterator[str]:
    records = list(sample[np.arange(0, len(sample), len(sample) // JUDGED_ROWS + 1)].records())
    for column in filter(None, [*roles.features, roles.id]):
        dates = sum(_is_date(record.get(column), hint(column)) for record in records)
        if dates > len(records) / 2 and column not in roles.told:
            yield column


def _is_date(value: Value, hinted: str) -> bool:
    if isinstance(value, str) and not (value.isascii() and value.isdigit()):
        return _is_date_text(value)
    return value is not None and hinted != "id" and bool(likely_unit(float(value), hinted))


def _is_date_text(value: Value) -> bool:
    form = form_of(value.strip()) if isinstance(value, str) else None
    return form is not None and form.kind == DATE


def _field(column: str, values: Sequence[Value], date_order: str | None) -> TimeField:
    """A date such as 31/01/2024 shows the order of day and month."""
    forms = filter(None, (form_of(value.strip()) for value in values if isinstance(value, str)))
    shown = Counter(
        next(iter(f.readings)) for f in forms if f.kind == DATE and len(f.readings) == 1
    )
    return TimeField(column, date_order or max(shown, key=shown.__getitem__, default=None))
