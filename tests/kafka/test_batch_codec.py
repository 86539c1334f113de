"""The batch codec must do just what fastavro does, and survive any bytes."""

import json
from dataclasses import asdict
from io import BytesIO
from random import Random

import fastavro
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.batch import NO_TIME, RowBatch
from driftline.errors import RejectedError
from driftline.kafka.batch_codec import decode_rows, encode_predictions, encode_rows
from driftline.kafka.codec import Codec
from driftline.output import PredictionBatch, Predictions
from driftline.reading.avro_rows import read_rows
from driftline.records import Reason, Row
from driftline.settings.kafka import KafkaSettings
from tests.worker.outside import ROOT

ROWS, PREDICTIONS = (Codec(KafkaSettings(), kind) for kind in ("rows", "predictions"))
numbers, texts = st.floats(), st.text(max_size=70) | st.sampled_from("abc")
values, longs = st.none() | numbers | texts, st.integers(1 - 2**63, 2**63 - 1)
features = st.dictionaries(texts, values) | st.just({f"c{n}": 1.0 for n in range(70)})
optional = [st.none() | kind for kind in (texts, features, values, longs, texts)]
batches = st.lists(st.builds(Row, *optional), max_size=6)
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@quick
@given(batches)
def test_rows_are_written_as_fastavro_writes_them_and_read_back(rows):
    written = encode_rows(ROWS, RowBatch.of(rows))
    assert written == [ROWS.encode(vars(row)) for row in rows]
    batch, refused = decode_rows(ROWS, written)
    assert not refused and repr(list(batch)) == repr(rows)


@quick
@given(batches.filter(bool), st.integers(0, 2**32))
def test_damaged_rows_are_refused_or_read_as_fastavro_reads_them(rows, seed):
    random, variants = Random(seed), [None, b"", b"\0\0\0\0\1"]
    for value in (ROWS.encode(vars(row)) for row in rows):
        variants += [value, value + b"\0", value[:10] + random.randbytes(20)]
        for at in (random.randrange(10, len(value)) for _ in range(10)):
            variants += [value[:at], value[:at] + random.randbytes(1) + value[at + 1 :]]
    batch, refused = decode_rows(ROWS, variants)
    assert {0, 1, 2, 4} <= refused.keys() and 3 not in refused
    for at, variant in enumerate(variants):
        try:
            expected = repr(Row(**ROWS.decode(variant)))
        except RejectedError:
            assert at in refused
        else:  # fastavro also takes a negative branch of a union, which the specification lacks.
            assert at in refused or repr(batch.row(at)) == expected


def test_a_map_may_come_in_blocks_that_state_their_sizes():
    entries = b"\x02x\x02" + np.float64(1.5).tobytes(), b"\x02y\x04\x02a"
    blocks = b"\x01" + bytes([2 * len(entries[0])]) + entries[0] + b"\x02" + entries[1]
    value = ROWS.prefix + b"\0\x02" + blocks + b"\0" * 4
    assert ROWS.decode(value)["features"] == {"x": 1.5, "y": "a"}
    assert list(decode_rows(ROWS, [value])[0]) == [Row(features={"x": 1.5, "y": "a"})]


def test_of_a_repeated_key_only_the_last_value_counts():
    value = ROWS.prefix + b"\0\x02\x04" + b"\x02c\x04\x02x" + b"\x02c\x04\x02y" + b"\0" * 4
    assert ROWS.decode(value)["features"] == {"c": "y"}
    assert decode_rows(ROWS, [value] * 2)[0].features.values() == [None, "y"] * 2


def test_a_writer_may_have_only_some_fields_in_another_order():
    schema = json.loads((ROOT / "schemas/row.avsc").read_text())
    schema["fields"] = [schema["fields"][place] for place in (2, 1)]
    fastavro.schemaless_writer(body := BytesIO(), schema, {"label": 2.0, "features": {"x": "a"}})
    batch, unread = read_rows([body.getvalue()], np.array([0]), np.array([[2, 1, -1, -1, -1]]))
    assert not unread and list(batch) == [Row(features={"x": "a"}, label=2.0)]


@quick
@given(texts, st.integers(0, 2**62), st.none() | texts, features, st.floats(allow_nan=False))
def test_predictions_are_written_as_fastavro_writes_them(stream, row, id, classes, x):
    start, predictions = (stream, row, [id, None]), Predictions()
    reasons = {1: [Reason(name, value, x, stream) for name, value in classes.items()]}
    kept = [classes, {"a": id}]
    added = np.array([NO_TIME, -row]), np.array([True, False]), reasons, kept
    predictions.batches = [
        PredictionBatch(*start, np.empty((2, 0)), [], 0),
        PredictionBatch(*start, np.array([[x, -0.0, 1], [3, 2, x]]), [], row),
        PredictionBatch(*start, np.eye(2, len(classes), 1), list(classes), 7, *added),
    ]
    assert len(expected := [PREDICTIONS.encode(asdict(p)) for p in predictions]) == 6
    assert encode_predictions(PREDICTIONS, predictions) == expected
