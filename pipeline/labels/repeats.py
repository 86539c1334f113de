"""Tells the rows and labels that a stream has had before, since producers send some twice.

A row is a repeat if the latest row with its id had the same features and label. A label is one if
that row has had a label already.
"""

from dataclasses import dataclass
from math import isnan

import numpy as np

from driftline.batch import RowBatch
from driftline.cells import NULL, Cells, is_given
from driftline.features.keys import hashes, mix, salt
from driftline.features.table import Parts, Table, claim
from driftline.kernels import Doubles, IndexMatrix, Indices, Matrix, checked_kernel
from driftline.storage.fields import stored

REMEMBERED_IDS = 2**18
NEW, REPEAT, AFTER_ITS_ROW = range(3)
"""What a record is. The last is a row's first label, which must not be kept for a later row."""
CONTENT, LABELLED = range(2)
"""An id's entry: a checksum of its latest row, or 0 if none has come, and if it has a label."""
CHECKSUMS = 2**24 - 1
"""A float32 tells this many apart."""


@dataclass
class Repeats:
    table: Table = stored("table", Table)

    def sort_out(self, batch: RowBatch, labels: np.ndarray) -> np.ndarray:
        """What each record is, given that they come in this order. It remembers them."""
        kinds, places = np.full(len(batch), NEW), is_given(batch.ids).nonzero()[0]
        if len(places):
            self.table.fit(2, REMEMBERED_IDS)
            self.table.reserve(len(places))
            keys, contents = hashes(batch.ids[places].tolist()), _checksums(batch.features)
            records = np.column_stack([places, keys, contents[places], batch.has_features[places]])
            _sort_out(self.table.parts(), self.table.values, records, labels, kinds)
        return kinds


def _checksums(cells: Cells) -> np.ndarray:
    """Of each row's cells, in any order."""
    names, used = np.zeros(len(cells.names), np.int64), cells.used_columns()
    names[used] = [salt(cells.names[column]) for column in used]
    bits, of_text = cells.numbers.view(np.int64).copy(), (cells.words >= 0).nonzero()[0]
    words, which = np.unique(cells.words[of_text], return_inverse=True)
    bits[of_text] = hashes([cells.texts[word] for word in words.tolist()])[which]
    sums = np.zeros(len(cells), np.int64)
    _add_cells(cells.starts, names[cells.columns], bits, cells.words, sums)
    return sums


@checked_kernel
def _add_cells(
    starts: Indices, names: Indices, bits: Indices, words: Indices, sums: Indices
) -> None:
    for row in range(len(sums)):
        for cell in range(starts[row], starts[row + 1]):
            if words[cell] != NULL:
                sums[row] += mix(names[cell], bits[cell])


@checked_kernel
def _sort_out(
    table: Parts, entries: Matrix, records: IndexMatrix, labels: Doubles, kinds: Indices
) -> None:
    for n in range(len(records)):
        at, entry = records[n, 0], claim(table, entries, records[n, 1])
        had, is_labelled = entries[entry, CONTENT], entries[entry, LABELLED] > 0
        if not records[n, 3]:
            kinds[at] = REPEAT if is_labelled else AFTER_ITS_ROW if had else NEW
            entries[entry, LABELLED] = 1
            continue
        has_label = not isnan(labels[at])
        label = int(np.float64(labels[at]).view(np.int64)) if has_label else -1
        content = 1 + mix(records[n, 2], label) % CHECKSUMS
        if content == had:
            kinds[at] = REPEAT
        else:  # A label that came before any row is this one's.
            entries[entry, CONTENT] = content
            entries[entry, LABELLED] = has_label or (is_labelled and not had)
