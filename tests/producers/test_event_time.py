import json
from datetime import UTC, datetime, timedelta

import pytest

import driftline
from driftline.errors import DriftlineError
from driftline.producers import time_order

START = datetime(2024, 1, 10, tzinfo=UTC)
DAYS = [START + timedelta(days=n) for n in range(40)]
TIMES = [round(day.timestamp() * 1000) for day in DAYS]
FORECAST = {"horizon": 1, "task": "regression"}


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def times(source):
    return [row.time for row in source.all]


@pytest.mark.parametrize(
    "spell",
    [
        lambda day: day.date(),
        lambda day: day.isoformat(),
        lambda day: f"{day:%d/%m/%Y}",
        lambda day: f"{day:%m/%d/%Y} 12:00 AM",
        lambda day: f"{day:%d %b %Y}",
        lambda day: int(f"{day:%Y%m%d}"),
        lambda day: round(day.timestamp()),
        lambda day: round(day.timestamp()) * 10**9,
        lambda day: 45_301 + (day - START).days,
    ],
)
@pytest.mark.parametrize("named", [{}, {"event_time": "DATE"}])
def test_any_spelling_gives_the_same_times(read, spell, named):
    source = read(table("x,date,y", [(1, spell(day), 0) for day in DAYS]), **named)
    assert (times(source), source.read["event_time"]) == (TIMES, "date")
    lines = [json.dumps({"date": spell(day), "y": 0}, default=str) for day in DAYS]
    assert times(read("\n".join(lines), "data.jsonl", **named)) == TIMES


def test_the_time_is_the_finest_date_that_rows_follow_despite_wrong_ones(read):
    rows = [[DAYS[n * 7 % 40], day.replace(day=1), day, 0] for n, day in enumerate(DAYS)]
    rows[0][2], rows[9][2], rows[10][2], rows[20][2] = "2099-01-01", "1970-01-01", "?", "2099-01-01"
    source = read(table("born,month,paid,y", rows))
    assert (source.read["event_time"], source.read["rows_without_a_time"]) == ("paid", 1)
    assert times(source)[9:12] == [0, None, TIMES[11]]


@pytest.mark.parametrize("days", [DAYS[::-1], [DAYS[n * 17 % 40] for n in range(40)]])
def test_dates_that_rows_do_not_follow_are_no_event_time(read, days):
    source = read(table("date,y", [(day, 0) for day in days]))
    assert "event_time" not in source.read
    assert set(times(source)) == {None}


def test_each_stream_may_follow_the_dates_by_itself(read):
    rows = [(shop, day, 0) for shop in "abc" for day in DAYS]
    assert times(read(table("shop,date,y", rows), stream_by="shop")) == TIMES * 3


def test_a_named_time_is_a_date_feature_unless_ignored(read):
    content = table("x,y,clock", [(1, 0, time) for time in TIMES])
    assert read(content, event_time="clock").all[0].features["clock"] == START.isoformat()
    source = read(content, event_time="clock", ignore=["clock"])
    assert (source.all[0].features, times(source)) == ({"x": 1.0}, TIMES)


@pytest.mark.parametrize(
    ("column", "message"),
    [("dat", "Did you mean 'date'"), ("shop", "'north', which is not a time"), ("date", "either")],
)
def test_a_wrong_event_time_is_refused(read, column, message):
    with pytest.raises(DriftlineError, match=message):
        read('{"date": "01/02/2024", "shop": "north", "y": 1}', "a.jsonl", event_time=column)


def test_a_forecast_takes_a_newest_first_file_in_time_order(tmp_path):
    rows = [((START + timedelta(days=n)).date(), n % 7 + n / 100) for n in range(300)]
    rows[50] = ("2099-01-01", rows[50][1])
    results = []
    for name, ordered in ("oldest.csv", rows), ("newest.csv", rows[::-1]):
        (tmp_path / name).write_text(table("date,y", ordered))
        results.append(driftline.evaluate(tmp_path / name, **FORECAST))
    assert results[1].predictions[::-1] == results[0].predictions
    assert results[0].predictions[-1].prediction is not None
    assert ["order" in result.summary["read"] for result in results] == [False, True]


@pytest.mark.parametrize("direction", [1, -1])
def test_a_file_sorted_by_series_is_put_in_time_order(read, monkeypatch, direction):
    monkeypatch.setattr(time_order, "BUCKET_CELLS", 700)
    rows = [(shop, f"note {shop} {day}", day, 1.5) for shop in range(30) for day in DAYS]
    source = read(table("shop,note,date,y", rows[::direction]), stream_by="shop", **FORECAST)
    assert times(source) == sorted(TIMES * 30)
    assert [row.features["note"] for row in source.all] == [
        f"note {shop} {day}" for day in DAYS for shop in range(30)
    ]


def test_a_forecast_of_several_series_as_one_is_refused(read):
    rows = [(shop, day, 1.5) for shop in "abc" for day in DAYS]
    with pytest.raises(DriftlineError, match="not one series"):
        read(table("shop,date,y", rows), **FORECAST)


@pytest.mark.parametrize(("shops", "days"), [(400, 3), (1_200, 2)])
@pytest.mark.parametrize("by_shop", [False, True])
def test_many_short_series_follow_their_dates_in_either_layout(read, shops, days, by_shop):
    rows = [(shop, DAYS[shop * 17 % 40], day, 1.5) for day in DAYS[:days] for shop in range(shops)]
    content = table("shop,opened,date,y", sorted(rows) if by_shop else rows)
    assert times(read(content, series="shop", **FORECAST)) == sorted(TIMES[:days] * shops)
