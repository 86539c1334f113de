"""What a stream makes of each column's cells."""

import json
import random
from datetime import datetime, timedelta
from math import nan

import pytest

from driftline.cells import Cells
from driftline.reading.flatten import LONGEST_TEXT
from driftline.reading.kinds import marked
from driftline.reading.stage import MOST_SPELLINGS, ValueStage, ValueState
from driftline.settings.model import ModelSettings

NOON = "2024-01-31T12:00:00"


def new_stage(state=None, **settings):
    return ValueStage(state or ValueState(), ModelSettings(**settings))


def read(values, name="x", arrivals=0, **settings):
    cells = Cells.of_records([{name: value} for value in values])
    return new_stage(**settings).read(cells, arrivals).column(name)


@pytest.mark.parametrize(
    ("cells", "meanings"),
    [
        (["71.51", " -2 ", "1e3", "+.5", 4.0], [71.51, -2, 1000, 0.5, 4]),
        ([None, "", "N/A", "-", nan, "3", "NA", "none", "4"], [*[None] * 5, 3, None, None, 4]),
        (["$1,234.50", "$7", "($2)", "9"], [1234.5, 7, -2, 9]),
        (["12%", "0.5 %"], [12, 0.5]),
        (["1.234,5", "1,234", "2,5"], [1234.5, 1.234, 2.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1 item", "2 items", "3 kg"], [1, 2, "3 kg"]),
        (["true", "FALSE", "null", 1.0], [1, 0, None, 1]),
        (["5", "broken", "6", "-"], [5, "broken", 6, None]),
        (["18:00", "6:05 PM", "?", "1:02:03", "25:00:00.5"], [64800, 65100, None, 3723, 90000.5]),
        (["PT1H30M", "P1DT2S", "-PT0.5S", "1h30m"], [5400, 86402, -0.5, 5400]),
        (["3 days 04:00:00", "0 days", "1 day, 0:00:01", "NaT"], [273600, 0, 86401, None]),
        (["-1 days +23:59:00"], [-60]),
        ([NOON, "n/a", "31 Jan 2024"], [NOON, None, "2024-01-31"]),
        (["1/31/24 6:05 PM", "2/1/24"], ["2024-01-31 18:05:00", "2024-02-01"]),
        (["01/02/2024", "13/02/2024", "01/03/2024"], [None, "2024-02-13", "2024-03-01"]),
        (["01.02.2024"], ["2024-02-01"]),
        ([20240131.0, "20240201"], ["2024-01-31T00:00:00", "2024-02-01T00:00:00"]),
        (["60601", "02134", 60601.0, "94110"], [60601, "02134", "60601", "94110"]),
        (["4111111111111111", "4111111111111112"], ["4111111111111111", "4111111111111112"]),
        (["DE", "NA", "n/a", "FR"], ["DE", "NA", None, "FR"]),
        (["basic", "none", "NA", "full"], ["basic", "none", None, "full"]),
        (
            ["good", " Good", "bad", "GOOD.", "cafe\u0301"],
            ["good", "good", "bad", "good", "cafe\u0301"],
        ),
        (
            ["[deleted]", "{not json", "1.2.10", "18-24"],
            ["[deleted]", "{not json", "1.2.10", "18-24"],
        ),
    ],
)
def test_text_is_read_as_what_it_holds(cells, meanings):
    assert read(cells) == meanings


@pytest.mark.parametrize("name", ["created_at", "ts", "eventTime", "order.date", "TIMESTAMP"])
@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_a_count_since_1970_is_a_date_where_the_name_says_so(name, per_second):
    count = 1_706_702_400 * per_second
    assert read([None, float(count), str(count), 0.0], name) == [None, NOON, NOON, None]
    assert read([float(count)] * 5, "bytes") == [count] * 5


def test_day_numbers_and_digits_are_dates_where_the_name_says_so():
    assert read([45322.5, "45323"], "Order Date") == ["2024-01-31 12:00:00", "2024-02-01"]
    assert read([20240131120000.0], "time") == [NOON]
    assert read([20240131.0], "date_id", arrivals=5_000) == ["2024-01-31T00:00:00"]
    assert read([9e11, 8e11, 7e11, 1e11], "dob")[-1] == "1973-03-03T09:46:40"


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("timestamp", range(0, 60_000, 100)),
        ("Time", [45322, 45323]),
        ("elapsed_time_ns", [1_706_702_400]),
        ("price", [500, 20240131, 700, 20240201, 20240131.5]),
        ("paid", [1, 0]),
        ("visits_per_store", [3, 4]),
        ("lines_of_code", [120, 80]),
        ("id_02", [70787, 98945]),
    ],
)
def test_other_numbers_stay_numbers(name, numbers):
    assert read(map(float, numbers), name, arrivals=5_000) == list(numbers)


@pytest.mark.parametrize(
    "name", ["candidate_id", "userId", "ID", "zip", "sku", "Store", "a.itemIds.0", "mcc"]
)
def test_whole_numbers_are_names_where_the_name_says_id(name):
    assert read([17.0, "17", "4.0", "N/A", 123456.0], name) == ["17", "17", "4", None, "123456"]


def test_a_few_strays_do_not_turn_numbers_into_names():
    amounts = [float(n * 37 % 1000) for n in range(100)]
    for strays in ["007"], ["unknown"] * 500, ["a", "b", "c"]:
        assert read([*strays, *amounts])[-50:] == amounts[-50:]
    assert read([0.5] * 5 + [3.0], "id") == [0.5] * 5 + [3]


def test_digits_among_many_words_are_names():
    assert read([*(f"A{n}" for n in range(30)), "123", 7.0])[-2:] == ["123", "7"]


def test_two_short_spellings_that_are_both_common_are_two_names():
    assert read(["Aa", "aa"] * 20)[-2:] == ["Aa", "aa"]
    assert read(["US", "DE"] * 200 + ["us", "de", "us"])[-3:] == ["US", "DE", "US"]


def test_json_in_a_string_is_opened_and_its_values_are_read():
    inner = {"price": "7.5", "user": {"id": 4}, "tags": ["a"], "cut": "\ud83d", "pad": "x" * 5_000}
    cells = Cells.of_records([{"meta": json.dumps(inner), "n": 1.0}, {"meta": "[" * 9_000}])
    first, second = new_stage().read(cells, 0).records()
    assert first == {"n": 1, "meta": None, "meta.price": 7.5, "meta.user.id": "4"} | {
        "meta.tags.length": 1,
        "meta.tags.0": "a",
        "meta.cut": None,
        "meta.pad": "x" * LONGEST_TEXT,
    }
    assert second == {"meta": "[" * LONGEST_TEXT}


@pytest.mark.parametrize(
    ("kind", "name", "cells", "meanings"),
    [
        ("categorical", "x", [7.0, "7.50", "NA", "Aa", "aa"], ["7", "7.50", "NA", "Aa", "aa"]),
        ("text", "x", ["12", '{"a": 1}'], ["12", '{"a": 1}']),
        ("numeric", "user_id", [7.0, "007", "$3", "seven"], [7, 7, 3, None]),
        ("numeric", "created_at", [1_706_702_400.0, 20240131.0], [1_706_702_400, 20240131]),
    ],
)
def test_a_setting_or_a_source_overrules_every_guess(kind, name, cells, meanings):
    assert read(cells, name, **{kind: [name.upper()]}) == meanings
    assert read([marked(cell, kind) for cell in cells], name) == meanings


def test_date_order_settles_dates_from_the_first():
    dates = ["01/02/2024", "13/02/2024", "2024-03-04", "5 May 2024"]
    assert read(dates, date_order="month-first") == ["2024-01-02", None, "2024-03-04", "2024-05-05"]


def test_a_setting_overrules_a_source_and_covers_a_record():
    assert read([marked(7, "categorical")], numeric=["x"]) == [7]
    assert read([7.0], "a.b", categorical=["a"]) == ["7"]
    assert read([7.0], "a.b", categorical=["a"], numeric=["a.b"]) == [7]


def test_it_says_what_it_understood():
    stage = new_stage()
    rows = [{"n": "1", "at": 1.7e12, "zip": "02134", "grade": "good", "kg": "5 kg"}] * 3
    stage.read(Cells.of_records([*rows, {"grade": "Good", "kg": "heavy"}, *rows]), 0)
    assert stage.state.understood() == {
        "at": ("date", "milliseconds since 1970", 0, 0),
        "zip": ("name", "an id", 0, 0),
        "grade": ("name", "", 1, 0),
        "kg": ("number", "in kg", 0, 1),
    }


def messy_rows(draw, count):
    def day():
        return datetime(2024, 1, 1) + timedelta(draw.randrange(300))

    makers = [
        draw.random,
        lambda: float(draw.randrange(1_000)),
        lambda: f"{draw.randrange(1_000):03}",
        lambda: draw.choice(["red", "Red", "NA", "DE", "de", "none", "-", None, "true"]),
        lambda: f"word{draw.randrange(400)}",
        lambda: day().strftime(draw.choice(["%Y-%m-%d", "%d/%m/%Y", "%Y%m%d"])),
        lambda: day().timestamp(),
        lambda: draw.choice(["1,5", "1,234", "$4.50", "1:00", '{"b": "007"}', '{"b": 123}']),
    ]
    names = ["a", "a.b", "c", "user_id", "created_at"]
    for start in range(0, count, 50):  # Each column changes its mixture, to reach every turn.
        mixes = {name: draw.sample(makers, draw.randint(1, 3)) for name in names}
        for _ in range(start, start + 50):
            yield {name: draw.choice(mixes[name])() for name in draw.sample(names, 3)}


def as_text(row):
    return {name: repr(v) if isinstance(v, float) else v for name, v in row.items()}


@pytest.mark.parametrize("seed", range(4))
def test_meanings_depend_on_no_batching_restart_look_or_quoting(seed):
    draw = random.Random(seed)
    rows, whole = list(messy_rows(draw, 900)), new_stage()
    expected = list(whole.read(Cells.of_records(rows), 0).records())
    stage, found = new_stage(), []
    while (start := len(found)) < len(rows):
        part = [draw.choice([as_text, dict])(row) for row in rows[start:][: draw.choice([1, 2, 9])]]
        cells = Cells.of_records(part)
        assert next(stage.look(cells, start).records()) == expected[start]
        found += stage.read(cells, start).records()
        stage = new_stage(ValueState.from_tree(json.loads(json.dumps(stage.state.to_tree()))))
    assert found == expected
    assert stage.state.to_tree() == whole.state.to_tree()


def test_one_off_keys_and_words_take_bounded_room_and_leave_some_for_real_columns():
    stage = new_stage(max_columns=50)
    rows = [{f"key{n}": "word"} | {f"c{c}": f"w{n}" for c in range(30)} for n in range(300)]
    stage.read(Cells.of_records(rows), 0)
    readers = stage.state.readers
    assert len(readers) == 100
    assert sum(len(reader.spellings) for reader in readers.values()) == MOST_SPELLINGS
    stage.review()
    assert len(readers) == 50 and "c29" in readers
    later = stage.read(Cells.of_records([{"new": "02134"}, {"new": 60601.0}]), 1_000)
    assert later.column("new") == ["02134", "60601"]


@pytest.mark.parametrize("damage", [{"lead": "9"}, {"date_unit": "x"}, {"usual": {"a": "b"}}])
def test_a_damaged_state_is_refused_as_it_is_loaded(damage):
    (stage := new_stage()).read(Cells.of_records([{"x": "word"}]), 0)
    with pytest.raises(ValueError, match="damaged"):
        tree = stage.state.to_tree()
        ValueState.from_tree(tree | {"readers": {"x": tree["readers"]["x"] | damage}})
