import json
from datetime import timedelta

import pandas as pd
import pytest

import driftline
from driftline.errors import DriftlineError
from driftline.labels.clock import DAY
from tests.learners.linear import Linear

PAYMENTS = "id,at,x\n" + "".join(f"0{day},2024-01-0{day},1\n" for day in range(1, 7))
OWN = "id,at,y\n" + "".join(
    f"0{d},2024-01-0{d},{'Fraud' if d < 3 else 'OK'}\n" for d in range(1, 7)
)
CHARGEBACKS = {"id": "id", "labels_value": "fraud", "default_label": "ok"}


def order(source):
    return " ".join(row.id[1] if row.features else f"{row.id[1]}={row.label}" for row in source.all)


@pytest.fixture
def labels(tmp_path):
    def labels(content, name="labels.csv"):
        (tmp_path / name).write_text(content)
        return str(tmp_path / name)

    return labels


@pytest.mark.parametrize("delay", ["2d", "60h", "2880m", "0.3w", 2, "2"])
def test_with_a_default_only_the_other_labels_come_late(read, delay):
    source = read(OWN, id="id", label_delay=delay, default_label="ok")
    assert order(source) == "1 2 3 1=Fraud 4 2=Fraud 5 6"


def test_a_delay_is_in_event_time_whatever_the_order_of_the_file(read):
    header, *rows = OWN.replace("01-05", "01-09").replace("01-06", "01-09").splitlines()
    source = read("\n".join([header, *rows[::-1]]), id="id", label_delay="3d")
    assert order(source) == "1 2 3 4 1=Fraud 2=Fraud 3=OK 4=OK 5 6 5=OK 6=OK"
    assert source.all[4].time == source.all[0].time + 3 * DAY


def test_a_delay_in_rows_outlasts_the_default_wait():
    rows = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=600), "y": [0, 1] * 300})
    assert driftline.evaluate(rows, model=Linear, label_delay=200).metrics[-1].expired == 0


def test_a_wrong_date_neither_frees_labels_nor_holds_them(read):
    rows = [(n, 1_700_000_000 + n * 3_600) for n in range(100)]
    rows[40], rows[60] = (40, 4_070_908_800), (60, 0)
    content = "id,ts,y\n" + "".join(f"{n},{time},1\n" for n, time in rows)
    seen, waits = set(), set()
    for row in read(content, id="id", event_time="ts", label_delay="10h").all:
        if row.features:
            seen.add(row.id)
        elif len(seen) < 100:
            waits.add(len(seen) - 1 - int(row.id))
    assert waits <= {9, 10, 11}


@pytest.mark.parametrize("direction", [1, -1])
def test_a_file_of_labels_is_merged_by_time(read, labels, direction):
    rows = ["02,2024-01-03", ",2024-01-03", "01,2024-01-04", "05,2024-02-01"][::direction]
    file = labels("\n".join(["of,known", *rows]))
    settings = CHARGEBACKS | {"labels": file, "labels_id": "of", "labels_time": "known"}
    source = read(PAYMENTS, **settings)
    assert order(source) == "1 2 3 2=fraud 4 1=fraud 5 6 5=fraud"
    assert (source.features, source.read["labels"]) == (["at", "x"], 3)
    assert source.read["labels_left_out"].startswith("1,")
    assert order(read(PAYMENTS, limit=4, **settings)) == "1 2 3 2=fraud 4"


def test_labels_with_no_time_come_with_their_rows_or_after_a_delay(read, labels):
    settings = {"id": "id", "label": "y", "labels": labels("y,id\nb,04\na,01\nc,01\n")}
    source = read(PAYMENTS, **settings)
    assert [row.label for row in source.all] == ["a", None, None, "b", None, None]
    assert "flatters" in source.read["labels_time"]
    source = read(PAYMENTS, label_delay="1d", **settings)
    assert (order(source), source.read.get("labels_time")) == ("1 2 1=a 3 4 5 4=b 6", None)


def test_labels_may_be_change_events(read, labels):
    def event(op, label, day):
        after = {"id": "01", "y": label, "known": f"2024-01-0{day}"}
        return json.dumps({"op": op, "before": None, "after": after, "source": {"connector": "x"}})

    file = labels("\n".join([event("c", None, 1), event("u", "bad", 3)]), "labels.jsonl")
    source = read(PAYMENTS, id="id", label="y", labels=file, labels_time="known")
    assert order(source) == "1 2 3 1=bad 4 5 6"


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (PAYMENTS, {"labels_time": "knwn"}, "labels_time: there is no column 'knwn'. Did you mean"),
        (PAYMENTS, {"labels_time": "why"}, "'theft', which is not a time"),
        (PAYMENTS, {"id": None}, "set id"),
        (PAYMENTS, {"default_label": None}, "Set default_label"),
        (PAYMENTS, {"labels": "nowhere.csv"}, "no file named"),
        (PAYMENTS, {"labels_time": "known", "label_delay": 1}, "leave out --label-delay"),
        (PAYMENTS, {"label_delay": "30w"}, "wait_days is 180"),
        (PAYMENTS, {"label_delay": "7 years"}, "a time such as"),
        ("id,x\n1,2\n", {"labels_time": "known"}, "labels_time needs .* --event-time"),
        ("id,x\n1,2\n", {"label_delay": "7d"}, "--label-delay needs .* --event-time"),
    ],
)
def test_a_backtest_that_cannot_work_is_refused(read, labels, rows, settings, message):
    file = labels("id,known,why\n01,2024-01-03,theft\n")
    with pytest.raises(DriftlineError, match=message):
        read(rows, **CHARGEBACKS | {"labels": file} | settings)


def test_frames_and_a_timedelta_serve_in_python():
    at = pd.date_range("2024-01-01", periods=600, freq="h")
    rows = pd.DataFrame({"id": range(600), "at": at, "x": [n % 5 for n in range(600)]})
    frauds = rows[rows.x == 0].assign(known=at[::5] + timedelta(days=2))[["id", "known"]]
    settings = CHARGEBACKS | {"labels": frauds, "wait_days": 4, "model": Linear}
    by_column = driftline.evaluate(rows, labels_time="known", **settings)
    by_delay = driftline.evaluate(rows, label_delay=timedelta(days=2), **settings)
    assert by_column.predictions == by_delay.predictions
    assert by_column.predictions != driftline.evaluate(rows, **settings).predictions
    assert by_column.summary["scored"] > 300


def test_a_row_that_is_there_twice_is_learned_once_with_a_delay():
    rows = pd.DataFrame({"id": range(300), "x": [1.0, None, 3.0] * 100, "y": [0, 1] * 150})
    twice = rows.loc[rows.index.repeat(2)].reset_index(drop=True)
    result = driftline.evaluate(twice, id="id", label="y", label_delay=10, model=Linear)
    assert (result.summary["rows"], result.summary["early"]["labels"]) == (600, 300)
