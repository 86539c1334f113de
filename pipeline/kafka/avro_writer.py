"""Writes batches of rows and of predictions as Avro. The tests compare it with fastavro."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from driftline.batch import NO_TIME, RowBatch
from driftline.cells import NULL, NUMBER, offsets, split
from driftline.kernels import Buffer, Bytes, IndexMatrix, Indices, checked_kernel, load_kernels
from driftline.output import PredictionBatch

LONG_BYTES = 10
"""The most that a number, a length or a double takes, with the branch of its union."""
ID, HAS_FEATURES, LABEL, LABEL_BITS, TIME, COMMAND = range(6)
"""The columns of `heads`."""


def write_rows(prefix: bytes, batch: RowBatch) -> list[bytes]:
    """Raises UnicodeEncodeError if a text has half of a surrogate pair."""
    load_kernels()
    cells, texts = batch.features, dict[str, int]()
    ids, labels, commands = (
        split(c.tolist(), texts) for c in (batch.ids, batch.labels, batch.commands)
    )
    bits = labels[0].view(np.int64)
    heads = np.column_stack([ids[1], batch.has_features, labels[1], bits, batch.times, commands[1]])
    names = cells.columns + len(texts)
    words = np.where(cells.words < 0, cells.words, cells.words + len(texts) + len(cells.names))
    data, ends = _packed([*texts, *cells.names, *cells.texts])
    sizes = np.append(np.diff(ends), [0, 0])  # The last two are for NULL and NUMBER.
    used = heads[:, [ID, LABEL, COMMAND]], names, words
    size = sum(sizes[part].sum() + LONG_BYTES * part.size for part in used) + 3 * LONG_BYTES * len(
        batch
    )
    out, cuts = np.empty(size, np.uint8), np.zeros(len(batch) + 1, np.int64)
    entries = np.column_stack([names, words, cells.numbers.view(np.int64)])
    _write_rows(heads, cells.starts, entries, data, ends, out, cuts)
    return _messages(prefix, out, cuts)


def write_predictions(prefix: bytes, batch: PredictionBatch) -> list[bytes]:
    load_kernels()
    count, classes = len(batch.ids), len(batch.classes)
    # The texts are the classes, the stream, and then each row's id.
    data, ends = _packed([*batch.classes, batch.stream, *[id or "" for id in batch.ids]])
    has_id = np.array([id is not None for id in batch.ids], np.int64)
    best = batch.issued.argmax(1) if classes else has_id
    size = ends[-1] + count * (2 * ends[classes + 1] + LONG_BYTES * (2 * classes + 10))
    out, cuts = np.empty(size, np.uint8), np.zeros(count + 1, np.int64)
    bits, numbers = batch.issued.copy().view(np.int64), (batch.first_row, batch.model_version)
    _write_predictions(*numbers, classes, has_id, best, bits, data, ends, out, cuts)
    return _messages(prefix, out, cuts)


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
    if word == NUMBER:
        return _double(bits, out, _long(3 - text_branch, out, at))
    return _string(word, data, ends, out, _long(text_branch, out, at))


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
        if starts[row + 1] > starts[row]:
            at = _long(starts[row + 1] - starts[row], out, at)
        for cell in range(starts[row], starts[row + 1]):
            at = _string(entries[cell, 0], data, ends, out, at)
            at = _union(entries[cell, 1], entries[cell, 2], 2, data, ends, out, at)
        if heads[row, HAS_FEATURES]:
            at = _long(0, out, at)  # The end of the map.
        at = _union(heads[row, LABEL], heads[row, LABEL_BITS], 1, data, ends, out, at)
        if heads[row, TIME] == NO_TIME:
            at = _long(0, out, at)
        else:
            at = _long(heads[row, TIME], out, _long(1, out, at))
        cuts[row + 1] = at = _union(heads[row, COMMAND], 0, 1, data, ends, out, at)


@checked_kernel
def _write_predictions(
    first_row: int,
    version: int,
    classes: int,
    has_id: Indices,
    best: Indices,
    bits: IndexMatrix,
    data: Bytes,
    ends: Indices,
    out: Buffer,
    cuts: Indices,
) -> None:
    at, is_number = 0, classes == 0 and bits.shape[1] > 0
    for row in range(len(has_id)):
        at = _long(first_row + row, out, _string(classes, data, ends, out, at))
        at = _union(classes + 1 + row if has_id[row] else NULL, 0, 1, data, ends, out, at)
        if is_number:
            at = _union(NUMBER, bits[row, 0], 1, data, ends, out, at)
        else:
            at = _union(best[row] if classes else NULL, 0, 1, data, ends, out, at)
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
        cuts[row + 1] = at
