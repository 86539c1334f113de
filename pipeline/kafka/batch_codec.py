"""The two kinds of record of which there is one for each row, read and written in batches."""

from collections.abc import Iterator, Sequence

import numpy as np

from driftline.batch import RowBatch
from driftline.errors import RejectedError
from driftline.kafka import avro_writer
from driftline.kafka.codec import Codec, misfit, prefix_of
from driftline.output import PredictionBatch, Predictions
from driftline.reading.avro_rows import FIELDS, read_rows


def encode_rows(codec: Codec, batch: RowBatch) -> list[bytes]:
    """Raises UnicodeEncodeError if a text has half of a surrogate pair."""
    return avro_writer.write_rows(codec.prefix, batch)


def encode_predictions(codec: Codec, predictions: Predictions) -> list[bytes]:
    batches = predictions.batches
    if codec.is_json:
        return [value for b in batches for value in _as_json(codec, b)]
    return [value for b in batches for value in avro_writer.write_predictions(codec.prefix, b)]


def _as_json(codec: Codec, batch: PredictionBatch) -> Iterator[bytes]:
    """What a query needs most also gets a column of its own."""
    positive = batch.classes[batch.positive] if batch.positive >= 0 else None
    for record in batch.records():
        chance = record.probabilities.get(positive or record.prediction)
        texts = {"reason": "; ".join(reason.text for reason in record.reasons) or None}
        for name, value in record.kept.items():
            texts[f"kept_{name.replace('.', '_')}"] = None if value is None else str(value)
        yield codec.connect.encode(vars(record), {"probability": chance}, texts)


def decode_rows(codec: Codec, values: Sequence[bytes | None]) -> tuple[RowBatch, dict[int, str]]:
    """A row for each value, and by position the reason why any of them must be left out."""
    prefixes = [value and prefix_of(value) for value in values]
    indices = {prefix: index for index, prefix in enumerate(dict.fromkeys(prefixes))}
    layouts, unknown = np.full((len(indices), len(FIELDS)), -1), {}
    for prefix, index in indices.items():
        try:
            fields = codec.fields_of(prefix)
            layouts[index, : len(fields)] = fields
        except RejectedError as reason:
            unknown[prefix] = str(reason)
    bodies = [
        v[len(prefix) :] if v and prefix else b""
        for v, prefix in zip(values, prefixes, strict=True)
    ]
    writers = np.fromiter(map(indices.__getitem__, prefixes), np.int64, len(prefixes))
    batch, unread = read_rows(bodies, writers, layouts)
    reasons = {at: misfit(codec.title, trailing) for at, trailing in unread.items()}
    if unknown:
        reasons |= {at: unknown[prefix] for at, prefix in enumerate(prefixes) if prefix in unknown}
    return batch, reasons
