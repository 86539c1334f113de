from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from random import Random

import pytest

from driftline.errors import RejectedError
from driftline.reading.changes import CHANGED_LABELS, NO_OPERATION, Changes
from driftline.reading.field_names import FieldNames
from driftline.reading.flatten import leaves
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings
from tests.reading.change_events import DECIMAL, cents, change, connect, in_connect, struct

OPEN, CLOSED = {"id": 1, "x": 2, "y": None}, {"id": 1, "x": 9, "y": "yes"}


def changes(label="y", id="id", time=None, ignore=(), **options):
    names = FieldNames(SourceSettings(id=id, ignore=[*ignore]), ModelSettings(label=label), time)
    return Changes(names, id=id, label=label, **options)


def outcomes(reader, *records):
    events = [reader.read(record, place) for place, record in enumerate(records)]
    return [e.skipped or ("label" if e.is_label else "row", e.values["y"]) for e in events]


@pytest.mark.parametrize(
    "record",
    [
        {"payload": {"x": 1}, "y": 0},
        {"schema": "v2", "payload": {"x": 1}},
        {"schema": {"version": 2}, "payload": {"x": 1}},
        connect({"x": 1}) | {"y": 0},
        {"op": "d", "y": 0},
        {"op": "d"},
        {"op": ["u"], "after": {"x": 1}},
        {"op": "u", "before": 1, "after": 2},
        {"op": "update", "before": {"x": 1}, "after": {"x": 2}},
        {"op": "u", "before": {"x": 1}, "after": {"x": 2}, "y": 0},
        {"__op": "add", "__deleted": None, "y": 0},
    ],
)
def test_an_ordinary_record_is_not_taken_for_an_envelope(record):
    event = changes().read(record, 0)
    assert (event.values, event.skipped, event.is_label) == (leaves(record), None, False)


@pytest.mark.parametrize(
    ("type", "written", "read"),
    [
        (DECIMAL, cents(-150), Decimal("-1.50")),
        (DECIMAL, 1.5, 1.5),
        (DECIMAL, "not base64", None),
        ("io.debezium.data.VariableScaleDecimal", {"scale": 1, "value": cents(5)}, Decimal("0.5")),
        ("unknown", {"scale": 1, "value": cents(5)}, Decimal("0.5")),
        ("org.apache.kafka.connect.data.Date", 1, date(1970, 1, 2)),
        ("org.apache.kafka.connect.data.Time", 60_000, time(0, 1)),
        ("org.apache.kafka.connect.data.Timestamp", 1000, datetime(1970, 1, 1, 0, 0, 1, 0, UTC)),
        ("io.debezium.time.NanoTimestamp", 10**9, datetime(1970, 1, 1, 0, 0, 1, 0, UTC)),
        ("io.debezium.time.MicroTimestamp", 2**63 - 1, None),
        ("io.debezium.time.ZonedTime", "10:15:30Z", time(10, 15, 30, tzinfo=UTC)),
        ("io.debezium.time.IsoDate", "2024-01-31Z", date(2024, 1, 31)),
    ],
)
def test_logical_types_are_read(type, written, read):
    fields = {"x": type if isinstance(type, dict) else {"name": type}}
    record = connect(change("c", {"x": written}), {"after": struct(fields)})
    assert changes().read(record, 0).values == {"x": read}


def test_logical_types_are_read_inside_arrays_and_maps():
    fields = {"a": {"items": DECIMAL}, "m": {"values": DECIMAL}, "pairs": {"values": DECIMAL}}
    payload = {"a": [cents(100)], "m": {"k": cents(200)}, "pairs": [[7, cents(300)]]}
    values = changes().read(connect(payload, fields), 0).values
    assert values == {"a.length": 1, "a.0": 1, "m.k": 2, "pairs.7": 3}


@pytest.mark.parametrize("prefix", ["", "after.", "payload.after."])
def test_a_field_has_the_name_that_the_settings_give_it(prefix):
    ignore = [f"{prefix}card", "schema", "payload.before"]
    reader = changes(f"{prefix}y", f"{prefix}id", "payload.source.ts_ms", ignore)
    event = reader.read(in_connect(change("c", CLOSED | {"card": {"holder": "A"}}, OPEN)), 0)
    assert event.metadata == ["payload.source.ts_ms"]
    assert event.values == {
        **{f"{prefix}id": 1, "x": 9, f"{prefix}y": "yes", f"{prefix}card.holder": "A"},
        **{"payload.source.ts_ms": 1_700_000_000_000, "schema": None, "payload.before": None},
    }


def test_an_update_is_a_label_or_nothing():
    moved = OPEN | {"x": 3}
    events = [change("r", OPEN), change("u", moved, OPEN), change("u", CLOSED, moved)]
    events += [change("u", CLOSED | {"x": 4}, CLOSED), change("d", None, CLOSED), change("t")]
    assert outcomes(reader := changes(), *events, connect(None)) == [
        *[("row", None), "updates_without_a_new_label", ("label", "yes")],
        *["updates_without_a_new_label", "deletes", "truncates", "tombstones"],
    ]
    assert not reader.advice


def test_a_label_that_starts_as_the_default_waits_for_another():
    start, flipped = OPEN | {"y": False}, OPEN | {"y": True}
    events = change("c", start), change("u", start | {"x": 3}), change("u", flipped)
    expected = [("row", None), "updates_without_a_new_label", ("label", True)]
    assert outcomes(told := changes(default_label="False"), *events) == expected
    assert outcomes(untold := changes(), *events)[0] == ("row", False)
    assert ([*told.advice], [*untold.advice]) == ([], [CHANGED_LABELS])


def test_flattened_events_are_read_alike():
    marks = {"__deleted": "false", "__lsn": 5}
    records = OPEN | marks | {"__op": "c"}, CLOSED | marks | {"__op": "u"}, {"__deleted": "true"}
    assert outcomes(changes(), *records) == [("row", None), ("label", "yes"), "deletes"]
    assert changes().read(records[0], 0).values == OPEN
    assert changes().read(CLOSED, 0, op="u").is_label


def test_without_an_operation_an_update_is_known_by_its_id_even_when_read_again():
    reader, records = changes(), [row | {"__deleted": "false"} for row in (OPEN, CLOSED)]
    for _ in range(2):
        assert outcomes(reader, *records) == [("row", None), ("label", "yes")]
    assert [*reader.advice] == [NO_OPERATION]


def test_the_id_is_the_key_or_else_the_field_called_id():
    reader, update = changes(id=None), change("u", CLOSED)
    assert reader.read(update, 0, lambda: {"shop": "a", "n": 2}).id == "a,2"
    assert reader.read(update, 0).id == "1"
    with pytest.raises(RejectedError, match="Set id"):
        reader.read(change("u", {"y": "yes"}), 0)


@pytest.mark.parametrize("label", ["review.y", "after.review.y"])
def test_an_update_may_bring_its_label_in_a_json_column(label):
    event = changes(label).read(change("u", {"id": 1, "review": '{"y": "yes"}'}), 0)
    assert (event.is_label, event.values[label]) == (True, "yes")


def test_a_damaged_envelope_gives_an_event_or_a_refusal():
    random, reader = Random(0), changes(id=None, time="source.ts_ms", default_label="no")
    strays = [None, True, -1, 1e400, 10**30, "", "u", "struct", "{", [], [[1]], {}, {"value": 1}]

    def damaged(value):
        if random.random() < 0.06:
            return random.choice(strays)
        if isinstance(value, dict):
            return {name: damaged(inner) for name, inner in value.items()}
        return list(map(damaged, value)) if isinstance(value, list) else value

    whole = in_connect(change("u", CLOSED | {"amount": cents(1)}, OPEN))
    labels = 0
    for place in range(2000):
        with suppress(RejectedError):
            labels += reader.read({part: damaged(whole[part]) for part in whole}, place).is_label
    assert 500 < labels < 2000


def test_a_mongodb_document_is_opened():
    assert changes().read(change("c", '{"x": 1}'), 0).values == {"x": 1}
