"""A stream that should be learning and is not says why."""

import re
from dataclasses import replace

import pytest

from benchmarks.reports import records, reports
from driftline.labels.clock import DAY
from driftline.records import FREEZE, Row
from tests.labels.fraud import START
from tests.streams import new_stream

ROWS = [Row(str(n), {"a": n * 0.37 % 1}, str(n % 3 == 0)) for n in range(5_000)]
UNLABELLED = [replace(row, label=None) for row in ROWS]
PAYMENTS = reports(0, days=50, daily=100, rate=0.1)
DEFAULT = {"default_label": "fine"}


def stalls(stream, rows):
    alarms = stream.consume(rows).alarms
    return [a.message for a in alarms if a.kind == "data" and "not learning" in a.message]


def until(day, rows):
    return [row for row in rows if row.features or row.time < START + day * DAY]


CASES = {
    "ids of another form": (records(*PAYMENTS, "pay_{}".format), DEFAULT, "No labels match.*pay_"),
    "other ids": (records(*PAYMENTS, lambda n: str(n + 10**6)), DEFAULT, "No labels match"),
    "no default_label": (records(*PAYMENTS), {"positive": "fraud"}, "one class.*default_label"),
    "one class": ([replace(row, label="x") for row in ROWS], {}, "all one class, 'x'"),
    "no reports": (until(0, records(*PAYMENTS)), DEFAULT | {"wait_days": 30}, "one class, 'fine'"),
    "reports stop": (until(25, records(*PAYMENTS)), DEFAULT, "no other has been reported"),
    "labels stop": (ROWS[:1_000] + UNLABELLED[1_000:], {}, "Nothing has trained for long"),
    "no ids": ([replace(row, id=None) for row in UNLABELLED], {}, "a label, or an id"),
    "repeats": (ROWS[:1_000] * 4, {}, "is a repeat"),
}


@pytest.mark.parametrize(("rows", "settings", "reason"), CASES.values(), ids=CASES)
def test_a_stall_is_said_once_with_its_reason(rows, settings, reason):
    [message] = stalls(stream := new_stream(**settings), rows)
    summary = stream.state.summary()
    assert re.search(reason, message)
    assert summary["state"] == "stalled" and message.endswith(summary["reason"])


def test_a_stall_ends_with_its_cause():
    stream = new_stream()
    assert stream.consume(ROWS[:500] + UNLABELLED[500:3_000]).metrics[-1].stalled
    assert stream.consume(ROWS[3_000:3_100]).metrics[-1].stalled is None
    assert stream.state.summary()["state"] == "learning"


def test_a_frozen_stream_is_not_stalled():
    assert not stalls(new_stream(), [*ROWS[:500], Row(command=FREEZE), *UNLABELLED[500:]])


def test_waiting_out_a_delay_is_no_stall_though_the_first_reports_are_of_earlier_rows():
    rows = records(*reports(1, days=70, daily=100, rate=0.1, delay=30, spread=0.05))
    assert not stalls(new_stream(**DEFAULT), [r for r in rows if r.time > START + 30 * DAY])
