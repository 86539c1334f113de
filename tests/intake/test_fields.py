from datetime import date, datetime
from decimal import Decimal
from math import nan

import pytest

from driftline.errors import RejectedError
from driftline.intake.fields import EventFields, LabelFields
from driftline.labels.classes import number
from driftline.reading.flatten import leaves
from driftline.records import Row

MIDNIGHT = 1_709_164_800_000


def read(fields, record):
    return fields.row(leaves(record), "topic:0:5", 1000)


def test_the_id_the_label_the_stream_and_ignored_fields_are_not_features():
    fields = EventFields(
        id="key.id", stream="shop", label="y", ignore=("card",), told=(("categorical", "zip"),)
    )
    record = {"key": {"id": 2**62 + 1}, "shop": 2**62 + 3, "y": "a", "card": {"n": [1]}}
    assert read(fields, record | {"cards": 2, "zip": 1234, "gone": None}) == (
        "4611686018427387907",
        Row("4611686018427387905", {"cards": 2.0, "zip": "1234"}, "a", 1000),
    )


def test_without_an_id_field_a_row_is_named_by_its_place():
    assert read(EventFields(), {"x": 1}) == ("default", Row("topic:0:5", {"x": 1.0}, None, 1000))


@pytest.mark.parametrize(
    ("value", "label"),
    [(0, "0"), (False, "false"), (0.0, 0.0), (Decimal("1.00"), 1.0), (2**53 + 1, str(2**53 + 1))],
)
def test_zero_and_false_are_labels_wherever_they_come(value, label):
    events = EventFields(id="id", label="y", late_labels=True)
    assert read(events, {"id": 0, "x": 1, "y": value})[1] == Row("0", {"x": 1.0}, label, 1000)
    assert read(events, {"id": 0, "x": None, "y": value})[1] == Row("0", None, label)
    assert read(LabelFields(id="id", label="y"), {"id": 0, "y": value})[1].label == label


@pytest.mark.parametrize("value", [None, "", nan])
def test_an_empty_label_leaves_a_row_waiting_and_refuses_a_label_record(value):
    assert read(EventFields(label="y"), {"x": 1, "y": value})[1].label is None
    with pytest.raises(RejectedError, match="'y' is empty"):
        read(LabelFields(id="id", label="y"), {"id": 1, "y": value})


def test_under_regression_a_boolean_is_a_number():
    assert number(read(EventFields(label="y"), {"y": False})[1].label) == 0.0


@pytest.mark.parametrize(
    "value",
    [
        *(MIDNIGHT // 1000, MIDNIGHT, MIDNIGHT * 1000, MIDNIGHT * 10**6, str(MIDNIGHT)),
        *("2024-02-29", "2024-02-29T00:00:00Z", date(2024, 2, 29), datetime(2024, 2, 29)),
    ],
)
def test_event_time_is_read_in_any_usual_form_and_becomes_a_date_feature(value):
    _, row = read(EventFields(time="at"), {"at": value})
    assert (row.time, row.features) == (MIDNIGHT, {"at": "2024-02-29T00:00:00+00:00"})


def test_event_time_keeps_the_local_hour():
    _, row = read(EventFields(time="at"), {"at": "2024-02-29T02:00:00+02:00"})
    assert (row.time, row.features) == (MIDNIGHT, {"at": "2024-02-29T02:00:00+02:00"})


@pytest.mark.parametrize(
    ("fields", "record", "reason"),
    [
        (EventFields(id="id"), {"Id": 1}, "no field 'id'. Its fields: Id"),
        (EventFields(id="id"), {"id": "x" * 1001}, "more than 1000 characters"),
        (EventFields(label="y"), {"y": {"a": 1}}, "not one value: it holds y.a"),
        (EventFields(time="at"), {"at": "soon"}, "not a time"),
        (EventFields(time="at"), {"at": 10**400}, "not a time"),
        (EventFields(time="at"), {"at": True}, "not a time"),
        (LabelFields(id="id", stream="shop", value="fraud"), {"id": 1}, "no field 'shop'"),
    ],
)
def test_a_record_without_what_the_settings_name_is_refused(fields, record, reason):
    with pytest.raises(RejectedError, match=reason):
        read(fields, record)


def test_events_need_not_show_a_label_that_has_its_own_topic():
    assert EventFields(id="id", label="refunded").names() == ["id", "refunded"]
    assert EventFields(id="id", label="refunded", has_labels_topic=True).names() == ["id"]


def test_settings_may_name_fields_of_json_in_a_string():
    fields = EventFields(label="meta.y", ignore=("meta.why",))
    found = fields.opened({"meta": '{"x": 1, "y": true, "why": "late"}', "other": "[1]"})
    assert fields.row(found, "here", None)[1] == Row("here", {"other": "[1]", "meta.x": 1}, "true")
