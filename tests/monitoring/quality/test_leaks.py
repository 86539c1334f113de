"""A column that alone gives the label away is named once, and an honest one never."""

from dataclasses import replace

import pytest

from driftline.records import Row
from tests.monitoring.quality.described import make, said
from tests.streams import new_stream, restored

REGRESSION = {"task": "regression"}


def two_classes(leak, share=0.4):
    def row_of(random, n):
        is_yes = random.random() < share
        return {"leak": leak(random, is_yes)}, "yes" if is_yes else "no"

    return row_of


def many_classes(leak):
    def row_of(random, n):
        label = random.randrange(8)
        return {"leak": leak(label)}, f"class {label}"

    return row_of


def amounts(leak, zeros=0.0):
    def row_of(random, n):
        label = 0.0 if random.random() < zeros else random.lognormvariate(4, 1)
        return {"leak": leak(label)}, label

    return row_of


reason = two_classes(lambda random, yes: random.choice(["size", "late"]) if yes else None)
LEAKS = {
    "filled for one class": (reason, 1_000, {}, "filled just when the label is 'yes'"),
    "a date": (two_classes(lambda _, yes: "2024-01-02" if yes else None), 1_000, {}, "filled"),
    "an id": (two_classes(lambda r, yes: f"r{r.random()}" if yes else None), 1_000, {}, "filled"),
    "a note": (two_classes(lambda r, yes: f"{r.random()} is a b c" * yes), 1_000, {}, "filled"),
    "zero for one class": (two_classes(lambda r, yes: yes * r.random()), 1_000, {}, "its value"),
    "a noisy copy": (two_classes(lambda r, yes: r.gauss(yes, 0.05)), 1_000, {}, "which side"),
    "a few exceptions": (
        two_classes(lambda r, yes: float(yes != (r.random() < 0.01))),
        2_000,
        {},
        "its value",
    ),
    "a rare flag": (two_classes(lambda _, yes: float(yes), 0.01), 5_000, {}, "label is 'yes'"),
    "other names": (many_classes(lambda label: "abcdefgh"[label]), 1_000, {}, "its value"),
    "other numbers": (many_classes(lambda label: label * 3.0 % 8), 1_000, {}, "its value"),
    "one of many": (many_classes(lambda label: "z" if label == 5 else None), 2_000, {}, "class 5"),
    "equal": (amounts(float), 500, REGRESSION, "about equal to it,"),
    "proportional": (amounts(lambda y: round(y / 1.2, 2)), 500, REGRESSION, "1.2 times it,"),
    "paid or not": (amounts(lambda y: "a" if y else None, 0.8), 1_000, REGRESSION, "label is 0"),
}


def late(rows, delay):
    timed = [(n, replace(row, label=None)) for n, row in enumerate(rows)]
    timed += [(n + delay + 0.5, Row(row.id, label=row.label)) for n, row in enumerate(rows)]
    return [row for _, row in sorted(timed, key=lambda pair: pair[0])]


@pytest.mark.parametrize("delay", [0, 700])
@pytest.mark.parametrize("case", LEAKS)
def test_a_leak_raises_one_alarm_and_is_in_the_description(case, delay):
    row_of, count, settings, words = LEAKS[case]
    rows = make(count, row_of)
    columns, alarms = said(late(rows, delay) if delay else rows, **settings)
    assert [alarm.features for alarm in alarms] == [["leak"]]
    assert (columns["leak"].trouble, columns["x"].trouble) == ("leak", None)
    assert words in columns["leak"].remark and words in alarms[0].message


def test_a_leak_that_begins_late_is_found():
    honest = make(4_000, two_classes(lambda random, _: random.choice(["size", None])))
    (alarm,) = said(honest + make(2_500, reason))[1]
    assert alarm.features == ["leak"] and alarm.row > 4_000


def test_a_threshold_that_decides_the_label_is_remarked_on_and_is_no_alarm():
    def row_of(random, n):
        return {"amount": (amount := 200 * random.random())}, str(amount > 100)

    columns, alarms = said(make(1_000, row_of))
    assert not alarms and columns["amount"].trouble == "decides"
    assert float(columns["amount"].remark.split("about ")[1].split()[0]) == pytest.approx(100, 0.05)


def by_customer(random, n):
    return {"customer": f"c{(customer := random.randrange(50))}"}, str(customer % 2)


def in_runs(random, n):
    return {"n": float(n), "season": "ab"[n // 700 % 2]}, str(n // 700 % 2)


def walk(random, n, level=[0.0]):  # noqa: B006
    before, level[0] = level[0], level[0] * bool(n) + random.gauss(1, 1)
    return {"before": before}, level[0]


HONEST = {
    "a rare class": (two_classes(lambda r, _: float(r.random() < 0.005), 0.005), {}),
    "a flag with many false alarms": (
        two_classes(lambda r, yes: float(yes or r.random() < 0.01), 0.01),
        {},
    ),
    "a strong column": (two_classes(lambda r, yes: str(yes != (r.random() < 0.08))), {}),
    "an id": (by_customer, {}),
    "long runs": (in_runs, {}),
    "the last value of a trend": (walk, REGRESSION),
    "a present value": (lambda _, n: ({}, str(n % 2)), {"horizon": 2}),
}


@pytest.mark.parametrize("case", HONEST)
def test_an_honest_column_gets_no_remark(case):
    row_of, settings = HONEST[case]
    columns, alarms = said(make(6_000, row_of), **settings)
    assert not alarms and not any(column.remark for column in columns.values())


def test_a_suspect_is_still_tried_after_a_restart():
    rows, stream, alarms = make(600, reason), new_stream(), []
    expected = restored(stream).consume(rows).alarms
    for start in range(0, 600, 70):
        alarms += (stream := restored(stream)).consume(rows[start : start + 70]).alarms
    assert alarms == expected and alarms[0].features == ["leak"]
