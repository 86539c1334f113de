"""What one record can cost its stream, and what a stream can cost its process."""

from dataclasses import replace

import pytest

from driftline.conformance import scripts
from driftline.errors import RejectedError
from driftline.labels import join
from driftline.learners.committee import learner as committee
from driftline.monitoring import stage as monitoring
from driftline.records import REPORT, Row
from driftline.storage import portable
from tests.streams import new_stream, restored

ROWS = scripts.flipping(600, flip=600)


def wide(count, value=1.0, prefix="key"):
    return {f"{prefix}{n}": value for n in range(count)}


def with_more(rows, more):
    return [replace(row, features=row.features | more(n, row)) for n, row in enumerate(rows)]


@pytest.mark.parametrize(
    ("features", "reason"),
    [(wide(1_998, "2024-01-31"), "a date counts as 6"), ({"x" * 2_000: 1.0}, "name has 2000")],
)
def test_a_record_is_refused_for_what_it_would_cost(features, reason):
    output = new_stream().consume([*ROWS[:50], Row(features=features), *ROWS[50:]])
    assert reason in output.rejected[0][1]
    assert replace(output, rejected=[]) == new_stream().consume(ROWS)


@pytest.mark.parametrize("value", [1.0, "text"])
@pytest.mark.parametrize(("at", "deliveries"), [(0, 1), (150, 1), (150, 40)])
def test_one_off_keys_take_no_columns_and_leave_room_for_real_ones(at, deliveries, value):
    stream, stray = new_stream(), Row(features=wide(1_998, value))
    later = with_more(ROWS[300:], lambda n, _: {"new": float(n)})
    output = stream.consume([*ROWS[:at], *[stray] * deliveries, *ROWS[at:300], *later])
    assert not output.rejected and len(output.predictions) == 600 + deliveries
    assert stream.state.features.columns.owners == [*ROWS[0].features, "new"]


def test_a_key_of_its_own_in_every_row_takes_bounded_room():
    stream = new_stream(max_columns=20)
    output = stream.consume(with_more(ROWS, lambda n, _: {f"n{n}": 1.0, f"t{n}": "text"}))
    columns = stream.state.features.columns
    assert not output.rejected and output.metrics[-1].accuracy > 0.9
    assert (
        len(columns) + len(columns.categories) < 10
        and len(stream.state.features.sightings.columns) == 40
    )


def test_the_keys_of_short_sessions_take_no_columns():
    stream = new_stream()
    stream.consume(ROWS[:20])
    stream.consume(with_more(ROWS[20:], lambda n, _: wide(20, prefix=f"session{n // 5}.")))
    assert stream.state.features.columns.owners == list(ROWS[0].features)


def test_one_record_cannot_turn_known_columns_into_dates():
    stream = new_stream()
    stream.consume([Row(features=wide(200))] * 5 + [Row(features=wide(200, "2024-01-31"))])
    assert len(stream.state.features.columns) == 200


def test_a_wide_stream_gets_its_columns_in_its_first_window_through_any_restart():
    stream = new_stream()
    for _ in range(10):
        stream.consume([Row(features=wide(1_000))])
        stream = restored(stream)
    assert len(stream.state.features.columns) == 1_000


def test_a_full_stream_goes_on_without_a_new_column_and_says_so_once():
    limit, rows = len(ROWS[0].features), with_more(ROWS, lambda n, _: {"new": float(n)})
    stream = new_stream(max_columns=limit)
    first = stream.consume([*ROWS[:50], *rows[50:300]])
    second = restored(stream).consume(rows[300:])
    assert [*first.predictions, *second.predictions] == new_stream().consume(ROWS).predictions
    (alarm,) = first.alarms + second.alarms
    assert alarm.kind == "data" and "'new'" in alarm.message and "max_columns" in alarm.message

    raised = new_stream(dict(stream.store), max_columns=limit + 1)
    raised.consume(rows[300:])
    assert raised.state.features.columns.owners[-1] == "new"


def test_a_committee_remembers_its_latest_rows_in_no_more_room_once_a_stream_is_wide(monkeypatch):
    monkeypatch.setattr(committee, "WIDE", 4)
    stream = new_stream(model="committee", learner={"memory": 1_024})
    rows = scripts.flipping(2_000, flip=2_000)
    stream.consume([*rows[:1_400], *with_more(rows[1_400:1_500], lambda n, _: wide(5, 0.0))])
    before = stream.state.training.model.state["replay.rows"].size
    output = stream.consume(with_more(rows[1_500:1_600], lambda n, _: wide(5, float(n % 7))))
    state, index = stream.state.training.model.state, stream.state.classes.indices
    assert len(state["replay.rows"]) == 512 and state["replay.rows"].size <= 2 * before
    latest = [index[row.label] for row in rows[1_600 - 512 : 1_600]]
    assert state["replay.labels"].tolist() == latest[-100:] + latest[:-100]
    assert not output.alarms and stream.consume(rows[1_600:]).metrics[-1].accuracy > 0.9


def test_rows_that_wait_and_labels_that_come_in_bulk_do_not_pile_up_in_memory(monkeypatch):
    for stage in join, monitoring:
        monkeypatch.setattr(stage, "MOST_HELD_VALUES", 300 * len(ROWS[0].features))
    rows, stream, held = scripts.flipping(2_000, flip=2_000), new_stream(), []
    step = stream._step

    def watched(*arguments):
        step(*arguments)
        held.append(max(stream._join.segments.in_memory(), len(stream.state.monitoring.unscored)))

    stream._step = watched
    waiting = [replace(row, id=str(n), label=None) for n, row in enumerate(rows)]
    labels = [Row(str(n), label=row.label) for n, row in enumerate(rows)]
    output = stream.consume([*ROWS[:100], *waiting, *labels, Row(command=REPORT)])
    assert 200 < max(held) <= 400
    assert output.metrics[-1].so_far.scored == 2_000


def test_long_ids_still_join_and_are_not_kept_whole():
    stream, ids = new_stream(), ["x" * 9_000 + str(n) for n in range(200)]
    stream.consume([Row(id, label="yes") for id in ids[:100]])
    stream = restored(stream)
    assert sum(map(len, stream.store.values())) < 50_000
    stream.consume([Row(id, {"a": 1.0}) for id in ids])
    output = restored(stream).consume([*(Row(id, label="no") for id in ids[100:]), ROWS[0]])
    assert output.predictions[0].model_version == 2


def test_default_label_has_room_beside_the_classes_of_any_model():
    (donor := new_stream()).consume(ROWS)
    stream = new_stream(max_classes=2, default_label="other", max_waiting=10)
    stream.import_model(donor.export())
    output = restored(stream).consume([replace(row, label=None) for row in ROWS[:300]])
    assert not output.rejected and "other" in output.predictions[-1].probabilities


@pytest.mark.parametrize(
    "change",
    [
        {"shape": [2**40, 2, 0]},
        {"class_counts": {"$": ["sparse", "json", "json", [2**50]]}},
        {"state": None},
    ],
)
def test_a_file_that_misstates_its_sizes_is_refused(change):
    (donor := new_stream()).consume(ROWS)
    tree = portable.read(donor.export())
    tree["memory"]["training"]["model"] |= change
    with pytest.raises(RejectedError):
        new_stream().import_model(portable.write(tree))
