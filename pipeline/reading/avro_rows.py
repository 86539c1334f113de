"""Reads many messages of schemas/row.avsc at once, straight into columns.

The tests compare it with fastavro, on valid and on damaged bytes.
"""

import secrets
from collections.abc import Sequence

import numpy as np

from driftline.batch import NO_TIME, RowBatch
from driftline.cells import NULL, NUMBER, Cells, objects, offsets
from driftline.kernels import Bytes, IndexMatrix, Indices, checked_kernel, load_kernels

FIELDS = ID, FEATURES, LABEL, TIME, COMMAND = range(5)
"""The fields of a row, in the schema's order. Each is a union whose first branch is null."""
LABEL_BITS, END_OF_CELLS, UNREAD = 5, 6, 7
"""Further columns of `heads`: a label that is a number, and how many bytes were left over."""
NAME, WORD, BITS = range(3)
"""The columns of `cells`. BITS are those of a float64."""
BROKEN = 2**62
"""A position past the end of any message, from which every read fails."""
NOT_UTF8 = "\ud800"
"""No UTF-8 decodes to this."""
SEED = secrets.randbits(62)
"""Of the hash table alone, so that no sender can choose texts that collide in it."""


def read_rows(
    bodies: Sequence[bytes], writers: np.ndarray, layouts: np.ndarray
) -> tuple[RowBatch, dict[int, int]]:
    """The rows, and for each body that is not exactly one its trailing bytes, or 0 if broken.

    A body was written with the fields that `layouts[writers[row]]` lists, padded with -1. One that
    cannot be read stands in the batch all the same, and must be left out.
    """
    load_kernels()
    data, count = b"".join(bodies), len(bodies)
    ends = offsets(np.fromiter(map(len, bodies), np.int64, count))
    # A cell takes at least two bytes, and a text one. Pages that stay unused cost no memory.
    heads, cells = np.empty((count, 8), np.int64), np.empty((len(data) // 2 + 1, 3), np.int64)
    spans, raw = np.empty((len(data) + 1, 2), np.int64), np.frombuffer(data, np.uint8)
    found = _read_messages(raw, ends, writers, layouts, heads, cells, spans)
    starts = np.append(0, heads[:, END_OF_CELLS])
    spans, cells = spans[:found], cells[: starts[-1]]

    # Each distinct text is decoded once. The two last codes map NULL and NUMBER to themselves.
    codes, firsts = np.append(np.empty(found, np.int64), [NULL, NUMBER]), np.empty(found, np.int64)
    table = np.full(1 << (2 * found).bit_length(), -1)
    distinct = spans[firsts[: _intern(raw, spans, SEED, table, codes, firsts)]]
    texts = [_text(data[start:stop]) for start, stop in distinct.tolist()]
    known = objects([*texts, None, None])
    ids, labels, commands = (known[codes[heads[:, field]]] for field in (ID, LABEL, COMMAND))
    is_number = heads[:, LABEL] == NUMBER
    labels[is_number] = heads[is_number, LABEL_BITS].view(float)
    (columns, names), (words, values) = (_used(codes[cells[:, n]], known) for n in (NAME, WORD))
    _drop_repeats(starts, columns, np.full(len(names), -1), words)
    features = Cells(starts, columns, cells[:, BITS].copy().view(float), words, names, values)
    has_features, times = heads[:, FEATURES] != NULL, heads[:, TIME].copy()
    batch = RowBatch(features, np.full(count, None), ids, has_features, labels, times, commands)

    unread = {at: max(int(heads[at, UNREAD]), 0) for at in heads[:, UNREAD].nonzero()[0].tolist()}
    if not_utf8 := [code for code, text in enumerate(texts) if text == NOT_UTF8]:
        places = spans[np.isin(codes[:found], not_utf8), 0]
        unread |= dict.fromkeys((ends.searchsorted(places, "right") - 1).tolist(), 0)
    return batch, unread


def _used(codes: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The texts that these codes stand for, and the codes as indices of those."""
    is_used = np.zeros(len(known), bool)
    is_used[codes] = True
    is_used[NULL:] = False
    indices = is_used.cumsum() - 1
    indices[NULL:] = NULL, NUMBER
    return indices[codes], known[is_used].tolist()


def _text(encoded: bytes) -> str:
    try:
        return encoded.decode()
    except UnicodeDecodeError:
        return NOT_UTF8


@checked_kernel
def _long(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """A zigzag varint, and the position after it."""
    bits, shift = 0, 0
    while at < end and shift < 64:
        bits |= (data[at] & 127) << shift
        if data[at] < 128:
            return (bits >> 1 & 2**63 - 1) ^ -(bits & 1), at + 1
        at, shift = at + 1, shift + 7
    return 0, BROKEN


@checked_kernel
def _double(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Its bits, and the position after it."""
    if at + 8 > end:
        return 0, BROKEN
    bits = 0
    for place in range(8):
        bits |= data[at + place] << 8 * place
    return bits, at + 8


@checked_kernel
def _string(data: Bytes, at: int, end: int, spans: IndexMatrix, index: int) -> int:
    """Note where it lies, as `spans[index]`, and give the position after it."""
    size, at = _long(data, at, end)
    if size < 0 or size > end - at:
        return BROKEN
    spans[index, 0], spans[index, 1] = at, at + size
    return at + size


@checked_kernel
def _map(
    data: Bytes, at: int, end: int, cells: IndexMatrix, cell: int, spans: IndexMatrix, span: int
) -> tuple[int, int, int]:
    """Read the features. Gives the position, and the next free cell and span."""
    while at < BROKEN:
        count, at = _long(data, at, end)
        if count == 0:
            break
        if count < 0:  # Such a block also states its size in bytes.
            count, at = -count, _long(data, at, end)[1]
        while count != 0 and at < BROKEN:
            cells[cell, NAME], cells[cell, WORD], cells[cell, BITS] = span, NULL, 0
            branch, at = _long(data, _string(data, at, end, spans, span), end)
            if branch == 1:
                cells[cell, WORD] = NUMBER
                cells[cell, BITS], at = _double(data, at, end)
            elif branch == 2:
                span += 1
                cells[cell, WORD], at = span, _string(data, at, end, spans, span)
            elif branch != 0:
                at = BROKEN
            count, cell, span = count - 1, cell + 1, span + 1
    return at, cell, span


@checked_kernel
def _read_messages(
    data: Bytes,
    ends: Indices,
    writers: Indices,
    layouts: IndexMatrix,
    heads: IndexMatrix,
    cells: IndexMatrix,
    spans: IndexMatrix,
) -> int:
    """Texts are given as indices of `spans`, whose count is returned."""
    cell, span = 0, 0
    for row in range(len(heads)):
        at, end, first_cell, first_span = ends[row], ends[row + 1], cell, span
        for field in range(COMMAND + 1):
            heads[row, field] = NO_TIME if field == TIME else NULL
        for field in layouts[writers[row]]:
            branch, at = _long(data, at, end) if field >= 0 else (0, at)
            if branch == 2 and field == LABEL:
                heads[row, LABEL] = NUMBER
                heads[row, LABEL_BITS], at = _double(data, at, end)
            elif branch != 1:
                at = at if branch == 0 else BROKEN
            elif field == TIME:
                heads[row, TIME], at = _long(data, at, end)
            elif field == FEATURES:
                heads[row, FEATURES] = 0
                at, cell, span = _map(data, at, end, cells, cell, spans, span)
            else:
                heads[row, field], at = span, _string(data, at, end, spans, span)
                span += 1
        if at != end:
            cell, span = first_cell, first_span
            heads[row, ID] = heads[row, LABEL] = heads[row, COMMAND] = NULL
        heads[row, END_OF_CELLS], heads[row, UNREAD] = cell, end - at
    return span


@checked_kernel
def _intern(
    data: Bytes, spans: IndexMatrix, seed: int, table: Indices, codes: Indices, firsts: Indices
) -> int:
    """Number the distinct texts in order. Gives their count, and each one's first span in `firsts`.

    `table` is an empty hash table, whose length is a power of two.
    """
    count, mask = 0, len(table) - 1
    for index in range(len(spans)):
        start, size = spans[index, 0], spans[index, 1] - spans[index, 0]
        mixed = seed
        for at in range(start, start + size):
            mixed = (mixed ^ data[at] ^ mixed >> 29) * 0x2545F4914F6CDD1D
        slot = (mixed ^ mixed >> 32) & mask
        while table[slot] >= 0:
            other = firsts[table[slot]]
            same = size if spans[other, 1] - spans[other, 0] == size else -1
            while same > 0 and data[start + same - 1] == data[spans[other, 0] + same - 1]:
                same -= 1
            if same == 0:
                break
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot], firsts[count] = count, index
            count += 1
        codes[index] = table[slot]
    return count


@checked_kernel
def _drop_repeats(starts: Indices, columns: Indices, latest: Indices, words: Indices) -> None:
    """Where a map has a key twice, the last value counts. `latest` has each column's last cell."""
    for row in range(len(starts) - 1):
        for cell in range(starts[row], starts[row + 1]):
            if latest[columns[cell]] >= starts[row]:
                words[latest[columns[cell]]] = NULL
            latest[columns[cell]] = cell
