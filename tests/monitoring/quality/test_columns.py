"""Each column's kind and use, and those that vanish or go unused."""

import pytest

from driftline.kafka.clients import MESSAGE_BYTES
from driftline.monitoring.quality.census import MOST_UNUSED
from driftline.monitoring.quality.merging import merge_columns
from driftline.records import RESET, Column, Row
from tests.monitoring.quality.described import make, said
from tests.streams import new_stream, restored
from tests.worker.partitions import Bench


def rows_of(count, features_of):
    return make(count, lambda random, n: (features_of(random, n), random.choice("ab")))


def test_each_column_has_its_kind_and_is_described_again_only_when_something_changes():
    rows = rows_of(3_000, lambda r, n: {"day": f"2024-01-1{n % 9}", "size": r.choice("SML")})
    columns, alarms = said(rows)
    assert {name: column.kind for name, column in columns.items()} == {
        "day": "date",
        "size": "category",
        "x": "number",
    }
    assert not alarms and not any(c.remark or c.use == "unused" for c in columns.values())
    assert [m.row for m in new_stream().consume(rows).metrics if m.columns] == [99, 499]


@pytest.mark.parametrize("renamed_share", [1.0, 0.7])
def test_a_renamed_column_is_named_once_with_its_new_name(renamed_share):
    def features_of(random, n):
        is_renamed = n // 2_050 % 2 and random.random() < renamed_share
        return {"Amount" if is_renamed else "amount": random.random()}

    columns, alarms = said(rows_of(7_000, features_of))
    (alarm,) = [alarm for alarm in alarms if alarm.features == ["amount"]]
    assert 2_050 < alarm.row < 2_650 and "'Amount' appeared" in alarm.message
    assert columns["amount"].trouble == "vanished"


def test_a_column_that_turns_null_has_vanished():
    _, (alarm,) = said(rows_of(1_500, lambda r, n: {"city": r.choice("ab") if n < 900 else None}))
    assert "'city' vanished: it had a value in 100% of the rows, and then in 0%." in alarm.message


def switching(before, after, count=3_000):
    return rows_of(count, lambda r, n: {"a": r.choice(before if n < 1_030 else after)})


@pytest.mark.parametrize(
    ("before", "after", "trouble", "words"),
    [
        ([1.5, 2.5], ["1.5|EUR|x", "2.5|EUR|x"], "unreadable", "held numbers, and then only 0%"),
        (["2024-01-02", "2024-02-03"], ["week 1", "week 5"], "unreadable", "held dates"),
        (["card", "cash"], ["CARD", "Cash"], "respelt", "was respelt in 97%"),
        (["DE", "FR", "IT"], ["Germany", "France", "Italy"], "respelt", "lost its usual values"),
    ],
)
def test_values_that_change_their_form_are_named_once(before, after, trouble, words):
    columns, (alarm,) = said(switching(before, after))
    assert (alarm.features, columns["a"].trouble) == (["a"], trouble) and words in alarm.message


@pytest.mark.parametrize(
    ("before", "after"),
    [(["may"], ["june"]), ([1.5, 2.5], ["1.5", "2.5"]), (["a1", "b1"], ["a1", "b1", "c1", "B1"])],
)
def test_values_that_are_still_understood_raise_nothing(before, after):
    assert not said(switching(before, after))[1]


def test_ids_and_text_are_used_unless_they_never_recur():
    def features_of(random, n):
        note = " ".join(f"w{random.randrange(99)}" for _ in range(8))
        ids = {"card": f"c{random.randrange(200)}", "order": f"o{n}"}
        return ids | {"note": note, "created_at": 1.7e9 + 60 * n}

    columns, (alarm,) = said(rows_of(2_000, features_of))
    assert [(c.kind, c.use) for c in map(columns.get, ("card", "note", "order"))] == [
        ("id", "history"),
        ("text", "words"),
        ("id", "unused"),
    ]
    assert (alarm.features, columns["created_at"].read_as) == (["order"], "seconds since 1970")


def test_optional_columns_raise_nothing():
    def features_of(random, n):
        shares = {"rare": 0.01, "half": 0.5, "in a burst": 2_000 < n < 2_400, "new": n > 3_000}
        return {name: random.random() for name in shares if random.random() < shares[name]}

    assert not said(rows_of(6_000, features_of))[1]


def test_unused_columns_are_named_and_constants_raise_their_alarm_later():
    rows = rows_of(10_500, lambda r, n: {"notes": None, "version": 2.0, "currency": "EUR"})
    columns, alarms = said(rows, name="default")
    found = [(alarm.row, alarm.features) for alarm in alarms]
    assert found == [(999, ["notes"]), (9_999, ["currency", "version"])]
    assert {name: c.remark for name, c in columns.items() if c.use == "unused"} == {
        "currency": "has always had the same value",
        "notes": "has always been empty",
        "version": "has always had the same value",
    }


def test_a_constant_is_no_alarm_in_one_stream_of_several_and_is_used_once_it_varies():
    rows = rows_of(11_000, lambda r, n: {"floor": 2.0 if n < 10_500 else r.random()})
    columns, alarms = said(rows[:10_500], name="shop 1")
    assert columns["floor"].use == "unused" and not alarms
    assert said(rows)[0]["floor"].remark is None


def test_a_column_with_no_room_is_named():
    rows = rows_of(1_200, lambda r, n: {"a": r.random()} | ({"b": r.random()} if n > 9 else {}))
    columns, (alarm,) = said(rows, max_columns=2)
    assert "max_columns" in columns["b"].remark and "no room for the column 'b'" in alarm.message


def test_keys_that_never_recur_raise_one_alarm_and_are_counted_alike_in_any_batches():
    rows = rows_of(1_500, lambda r, n: {f"key {r.random()}": 1.0} if n > 9 else {})
    columns, (alarm,) = said(rows)
    assert "too seldom" in alarm.message and len(columns) == MOST_UNUSED + 1
    stream, metrics = new_stream(), []
    expected = restored(stream).consume(rows[:600]).metrics
    for start in range(0, 600, 75):
        metrics += (stream := restored(stream)).consume(rows[start : start + 75]).metrics
    assert metrics == expected


def test_a_reset_forgets_the_old_columns():
    before = rows_of(500, lambda r, n: {"old": r.random()})
    columns, alarms = said([*before, Row(command=RESET), *rows_of(500, lambda r, n: {})])
    assert list(columns) == ["x"] and not alarms


def test_the_description_of_long_names_fits_in_a_message():
    names = [f"{n:01000}" for n in range(MESSAGE_BYTES // 1_000)]
    bench = Bench()
    bench.send("s", [Row(None, dict.fromkeys(names[n % 3 :: 3], float(n))) for n in range(30)])
    bench.send("s", [Row(command="report")])
    assert not bench.letters and len(bench.made["metrics", "s"][-1]["columns"]) > 300


def test_streams_merge_into_the_usual_use_and_the_worst_trouble():
    def column(use, trouble=None):
        return [vars(Column("a", "number", use, None, trouble, trouble))]

    streams = {"1": column("unused", "unused"), "2": column("unused", "unused")}
    merged = merge_columns(streams | {"3": column("scaled", "leak"), "4": column("scaled")})["a"]
    assert (merged["use"], merged["remark"], merged["streams"]) == ("scaled", "leak", 4)
    assert (merged["troubled_streams"], merged["first_troubled_stream"]) == (1, "3")
    assert merge_columns(streams)["a"]["use"] == "unused"
