import json
from dataclasses import asdict

import numpy as np
import pytest

from driftline.errors import RejectedError
from driftline.kafka.batch_codec import encode_predictions
from driftline.kafka.codec import Codec
from driftline.output import PredictionBatch, Predictions
from driftline.records import Reason
from driftline.settings.kafka import KafkaSettings
from tests.report.made import alarm, metrics

JSON = KafkaSettings(output_format="json")
TYPES = {"string": str, "int64": int, "double": float, "boolean": bool}


def flat_payload(value):
    """After a check that a JDBC sink could take it."""
    message = json.loads(value)
    assert list(message) == ["schema", "payload"] and message["schema"]["type"] == "struct"
    fields, payload = message["schema"]["fields"], message["payload"]
    assert [field["field"] for field in fields] == list(payload)
    for field, cell in zip(fields, payload.values(), strict=True):
        assert type(cell) is TYPES[field["type"]] or (cell is None and field["optional"])
    return payload


def some_predictions(numbers):
    issued = np.array([[0.75, 0.25, 1.0]])[:, : 2 + numbers]
    classes, predictions = [] if numbers else ["fine", "fraud"], Predictions()
    added = {"times": np.array([1_700_000_000_000]), "kept": [{"card.id": "007", "n": 3}]}
    added |= {"reasons": {0: [Reason("a", 2.0, 1.5, 'a is "2"'), Reason("b", None, 1.0, "no b")]}}
    added |= {} if numbers else {"flagged": np.array([True]), "positive": 1}
    predictions.batches = [
        PredictionBatch("s", 0, [None], np.empty((1, 0)), [], 0),
        PredictionBatch("s", 1, ["x"], issued, classes, 1, **added),
    ]
    return predictions


@pytest.mark.parametrize("numbers", [False, True])
def test_predictions_are_flat_and_read_back_as_the_avro_ones_are(numbers):
    predictions, reader = some_predictions(numbers), Codec(KafkaSettings(), "predictions")
    values = encode_predictions(Codec(JSON, "predictions", predicts_numbers=numbers), predictions)
    avro = encode_predictions(reader, predictions)
    assert repr([*map(reader.decode, values)]) == repr([*map(reader.decode, avro)])
    assert repr(reader.decode(values[1])) == repr(asdict(predictions[1]))
    _, payload = map(flat_payload, values)
    assert (payload["reason"], payload["kept_card_id"]) == ('a is "2"; no b', "007")
    assert payload["probability"] == (None if numbers else 0.25)


@pytest.mark.parametrize(
    ("kind", "record"), [("metrics", metrics("s", 0)), ("alarms", alarm("s", 1))]
)
def test_so_are_metrics_and_alarms(kind, record):
    value = Codec(JSON, kind).encode(record)
    assert flat_payload(value)["stream"] == "s"
    assert Codec(KafkaSettings(), kind).decode(value) == record


@pytest.mark.parametrize("value", [b"{", b"{}", b'{"payload": {"stream": 1}}', b'{"payload": []}'])
def test_other_json_is_refused(value):
    with pytest.raises(RejectedError):
        Codec(JSON, "metrics").decode(value)
