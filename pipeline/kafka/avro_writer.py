"""Writes batches of rows and of predictions as Avro. The tests compare it with fastavro."""

from collections.abc import Sequence
from itertools import chain, pairwise
from math import isnan

import numpy as np

from driftline.batch import NO_TIME, RowBatch
from driftline.cells import NULL, NUMBER, Cells, offsets, split
from driftline.kernels import Buffer, Bytes, IndexMatrix, Indices, checked_kernel, load_kernels
from driftline.output import PredictionBatch
from driftline.records import Kept, Reason

LONG_BYTES = 11
"""The most that a number, a length or a double takes, with the branch of its union."""
ID, HAS_FEATURES, LABEL, LABEL_BITS, TIME, COMMAND = range(6)
"""The columns of the rows' `heads`."""
HAS_ID, BEST, EVENT_TIME, FLAGGED, SERIES, FORECAST_TIME, REASONS, KEPT = range(8)
"""Those of the predictions'. The last two say where a row's entries start."""
WHOLE = -3
"""Beside NULL and NUMBER: the word of a kept value that is a long."""
NO_ENTRIES = np.empty((0, 5), np.int64)


def write_rows(prefix: bytes, batch: RowBatch) -> list[bytes]:
    """Raises UnicodeEncodeError if a text has half of a surrogate pair."""
    load_kernels()
    texts = dict[str, int]()
    ids, labels, commands = (
        split(c.tolist(), texts) for c in (batch.ids, batch.labels, batch.commands)
    )
    bits = labels[0].view(np.int64)
    heads = np.column_stack([ids[1], batch.has_features, labels[1], bits, batch.times, commands[1]])
    entries = _entries(batch.features, listed := list(texts))
    data, ends = _packed(listed)
    size = _room(ends, heads[:, [ID, LABEL, COMMAND]], entries[:, :2]) + 3 * LONG_BYTES * len(batch)
    out, cuts = np.empty(size, np.uint8), np.zeros(len(batch) + 1, np.int64)
    _write_rows(heads, batch.features.starts, entries, data, ends, out, cuts)
    return _messages(prefix, out, cuts)


def write_predictions(prefix: bytes, batch: PredictionBatch) -> list[bytes]:
    load_kernels()
    count, classes = len(batch.ids), len(batch.classes)
    # The texts begin with the classes, the stream, and then each row's id.
    texts = [*batch.classes, batch.stream, *[id or "" for id in batch.ids]]
    heads = np.zeros((count + 1, 8), np.int64)
    heads[:-1, HAS_ID] = [id is not None for id in batch.ids]
    heads[:-1, BEST] = batch.issued.argmax(1) if classes else NULL
    heads[:-1, EVENT_TIME] = NO_TIME if batch.times is None else batch.times
    heads[:-1, FLAGGED] = NULL if batch.flagged is None else batch.flagged
    heads[:-1, SERIES] = np.arange(count) + len(texts) if batch.series else NULL
    heads[:-1, FORECAST_TIME] = NO_TIME if batch.forecast_times is None else batch.forecast_times
    texts += batch.series or ()
    kept, reasons = NO_ENTRIES, NO_ENTRIES
    if batch.kept:
        kept, heads[:, KEPT] = _kept(batch.kept, texts)
    if batch.reasons:
        listed = [batch.reasons.get(at, []) for at in range(count)]
        heads[:, REASONS] = offsets(np.fromiter(map(len, listed), np.int64, count))
        reasons = _reasons([*chain.from_iterable(listed)], texts)
    data, ends = _packed(texts)
    size = ends[-1] + count * (2 * ends[classes + 1] + LONG_BYTES * (2 * classes + 18))
    size += _room(ends, kept[:, :2]) + 3 * LONG_BYTES * len(reasons) + _room(ends, reasons[:, :2])
    out, cuts = np.empty(size, np.uint8), np.zeros(count + 1, np.int64)
    bits, numbers = batch.issued.copy().view(np.int64), (batch.first_row, batch.model_version)
    _write_predictions(*numbers, classes, heads, bits, reasons, kept, data, ends, out, cuts)
    return _messages(prefix, out, cuts)


def _entries(cells: Cells, texts: list[str]) -> np.ndarray:
    """Each cell's name, word and number's bits. Its names and words are added to `texts`."""
    names = cells.columns + len(texts)
    words = np.where(cells.words < 0, cells.words, cells.words + len(texts) + len(cells.names))
    texts += [*cells.names, *cells.texts]
    return np.column_stack([names, words, cells.numbers.view(np.int64)])


def _kept(records: list[Kept], texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """As `_entries`, and where each record's start."""
    entries = _entries(cells := Cells.of_records(records), texts)
    whole = [type(value) is int for record in records for value in record.values()]
    entries[whole, 1], entries[whole, 2] = WHOLE, cells.numbers[whole]
    return entries, cells.starts


def _reasons(reasons: list[Reason], texts: list[str]) -> np.ndarray:
    """As `_entries`, and then each effect's bits and each text."""
    entries = _entries(Cells.of_records([{r.column: r.value} for r in reasons]), texts)
    effects = np.array([reason.effect for reason in reasons], float).view(np.int64)
    sentences = np.arange(len(reasons)) + len(texts)
    texts += [reason.text for reason in reasons]
    return np.column_stack([entries, effects, sentences])


def _room(ends: np.ndarray, *words: np.ndarray) -> int:
    """The most bytes that these take."""
    sizes = np.append(np.diff(ends), [0, 0, 0])  # The last are for the words below 0.
    return sum(int(sizes[part].sum()) + LONG_BYTES * part.size for part in words)


def _packed(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Their UTF-8, joined, and where each starts."""
    encoded = list(map(str.encode, texts))
    sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return np.frombuffer(b"".join(encoded), np.uint8), offsets(sizes)


def _messages(prefix: bytes, out: np.ndarray, cuts: np.ndarray) -> list[bytes]:
    written = out[: cuts[-1]].tobytes()
    return [prefix + written[start:stop] for start, stop in pairwise(cuts.tolist())]


@checked_kernel
def _long(number: int, out: Buffer, at: int) -> int:
    """Write a zigzag varint, and give the position after it. So do the following kernels."""
    bits = number << 1 ^ number >> 63
    while bits & ~127:
        out[at] = bits & 127 | 128
        bits, at = bits >> 7 & 2**57 - 1, at + 1
    out[at] = bits
    return at + 1


@checked_kernel
def _double(bits: int, out: Buffer, at: int) -> int:
    for place in range(8):
        out[at + place] = bits >> 8 * place & 255
    return at + 8


@checked_kernel
def _string(index: int, data: Bytes, ends: Indices, out: Buffer, at: int) -> int:
    at = _long(ends[index + 1] - ends[index], out, at)
    for place in range(ends[index], ends[index + 1]):
        out[at] = data[place]
        at += 1
    return at


@checked_kernel
def _union(
    word: int, bits: int, text_branch: int, data: Bytes, ends: Indices, out: Buffer, at: int
) -> int:
    """Null is branch 0, and a string and a double share 1 and 2. `word` is as in `Cells`."""
    if word == NULL:
        return _long(0, out, at)
    if word == WHOLE:
        return _long(bits, out, _long(3, out, at))
    if word == NUMBER:
        return _double(bits, out, _long(3 - text_branch, out, at))
    return _string(word, data, ends, out, _long(text_branch, out, at))


@checked_kernel
def _time(time: int, out: Buffer, at: int) -> int:
    return _long(0, out, at) if time == NO_TIME else _long(time, out, _long(1, out, at))


@checked_kernel
def _items(
    entries: IndexMatrix, start: int, stop: int, data: Bytes, ends: Indices, out: Buffer, at: int
) -> int:
    """A map of values, or an array of reasons, whose records begin just like a map's entries."""
    if stop > start:
        at = _long(stop - start, out, at)
    for item in range(start, stop):
        at = _string(entries[item, 0], data, ends, out, at)
        at = _union(entries[item, 1], entries[item, 2], 2, data, ends, out, at)
        if entries.shape[1] > 3:
            at = _string(entries[item, 4], data, ends, out, _double(entries[item, 3], out, at))
    return _long(0, out, at)


@checked_kernel
def _write_rows(
    heads: IndexMatrix,
    starts: Indices,
    entries: IndexMatrix,
    data: Bytes,
    ends: Indices,
    out: Buffer,
    cuts: Indices,
) -> None:
    at = 0
    for row in range(len(heads)):
        at = _union(heads[row, ID], 0, 1, data, ends, out, at)
        at = _long(heads[row, HAS_FEATURES], out, at)
        if heads[row, HAS_FEATURES]:
            at = _items(entries, starts[row], starts[row + 1], data, ends, out, at)
        at = _union(heads[row, LABEL], heads[row, LABEL_BITS], 1, data, ends, out, at)
        at = _time(heads[row, TIME], out, at)
        cuts[row + 1] = at = _union(heads[row, COMMAND], 0, 1, data, ends, out, at)


@checked_kernel
def _write_predictions(
    first_row: int,
    version: int,
    classes: int,
    heads: IndexMatrix,
    bits: IndexMatrix,
    reasons: IndexMatrix,
    kept: IndexMatrix,
    data: Bytes,
    ends: Indices,
    out: Buffer,
    cuts: Indices,
) -> None:
    at, numbers = 0, bits.view(np.float64)
    for row in range(len(heads) - 1):
        is_number = classes == 0 and bits.shape[1] > 0 and not isnan(numbers[row, 0])
        at = _long(first_row + row, out, _string(classes, data, ends, out, at))
        at = _union(classes + 1 + row if heads[row, HAS_ID] else NULL, 0, 1, data, ends, out, at)
        if is_number:
            at = _union(NUMBER, bits[row, 0], 1, data, ends, out, at)
        else:
            at = _union(heads[row, BEST], 0, 1, data, ends, out, at)
        if classes:
            at = _long(classes, out, at)
        for index in range(classes):
            at = _double(bits[row, index], out, _string(index, data, ends, out, at))
        at = _long(version, out, _long(0, out, at))
        for bound in range(1, 3):
            if is_number:
                at = _double(bits[row, bound], out, _long(1, out, at))
            else:
                at = _long(0, out, at)
        at = _time(heads[row, EVENT_TIME], out, at)
        at = _long(int(heads[row, FLAGGED] != NULL), out, at)
        if heads[row, FLAGGED] != NULL:
            out[at] = heads[row, FLAGGED]
            at += 1
        at = _items(reasons, heads[row, REASONS], heads[row + 1, REASONS], data, ends, out, at)
        at = _items(kept, heads[row, KEPT], heads[row + 1, KEPT], data, ends, out, at)
        at = _union(heads[row, SERIES], 0, 1, data, ends, out, at)
        cuts[row + 1] = at = _time(heads[row, FORECAST_TIME], out, at)
