"""Runs made-up rows through a stream, and gives what it said of their columns."""

from random import Random

from driftline.records import DATA_ALARM, REPORT, Row
from tests.streams import new_stream


def make(count, row_of):
    """`row_of` takes a generator and a row's number, and gives its features and its label."""
    random = Random(0)
    pairs = (row_of(random, n) for n in range(count))
    return [
        Row(str(n), {"x": random.random()} | features, label)
        for n, (features, label) in enumerate(pairs)
    ]


def said(rows, name="s", **settings):
    """The latest description by column, and the `data` alarms."""
    stream = new_stream(name=name, window=1_000, **settings)
    output = stream.consume([*rows, Row(command=REPORT)])
    latest = [record.columns for record in output.metrics if record.columns][-1]
    alarms = [alarm for alarm in output.alarms if alarm.kind == DATA_ALARM]
    return {column.name: column for column in latest}, alarms
