"""The rows that wait for labels. They have consecutive tickets, and are kept in segments.

A full segment moves from memory to the stream's chunk store, so millions of rows can wait.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

import numpy as np

from driftline.examples import ExampleQueue, Examples
from driftline.storage import snapshot
from driftline.storage.fields import stored

SEGMENT = 256


@dataclass
class _Segment:
    """A row is in the lists from its arrival, and among the examples once it is predicted."""

    ids: list[str | None] = field(default_factory=list)
    times: list[int | None] = field(default_factory=list)
    labels: list[float] = field(default_factory=list)
    examples: ExampleQueue = field(default_factory=ExampleQueue)

    def pack(self) -> list[Any]:
        """The stored form. In format 1 it ends with `issued`."""
        if not (rows := self.examples.whole()):
            return []
        values = rows.values.swapaxes(1, 2).reshape(len(rows), -1)
        arrays = np.array(self.labels, float), rows.baselines, values, rows.issued
        return [rows.rows.tolist(), self.ids, self.times, *arrays, *rows.arrays()[5:]]

    @classmethod
    def unpack(cls, packed: list[Any], views: int) -> Self:
        if not packed:
            return cls()
        _, ids, times, labels, *_ = packed
        return cls(ids, times, labels.tolist(), ExampleQueue(unpack_examples(packed, views)))


def unpack_examples(packed: list[Any], views: int) -> Examples:
    rows, _, _, labels, baselines, values, *others = packed
    values = values.reshape(len(rows), values.shape[1] // views, views).swapaxes(1, 2)
    return Examples(np.array(rows, np.int64), labels, baselines, values.copy(), *others)


@dataclass
class SegmentIndex:
    """Segments' numbers are text where they are keys, as JSON would make them."""

    issued: int = stored("issued", 0)
    """The next ticket."""
    size: int = stored("size", 0)
    """How many rows have not left."""
    newest: list[Any] = stored("newest", list)
    """The segment that is not yet full, as of the last `save`."""
    chunks: dict[str, list[str]] = stored("segments", dict)
    """Each full segment's chunks."""
    gone: dict[str, int] = stored("gone", dict)
    """For each segment, a bit for each row that has left."""


class Segments:
    def __init__(self, index: SegmentIndex, store: snapshot.ChunkStore, views: int) -> None:
        self._index, self._store = index, store
        self._read = lru_cache(8)(
            lambda number: _Segment.unpack(snapshot.get(store, index.chunks[str(number)]), views)
        )
        self._open: dict[int, _Segment] = {}
        """The segments in memory."""
        if index.newest:
            self._open[index.issued // SEGMENT] = _Segment.unpack(index.newest, views)
        self._emptied: list[int] = []

    @property
    def issued(self) -> int:
        return self._index.issued

    def in_memory(self) -> int:
        """How many rows."""
        return sum(len(segment.ids) for segment in self._open.values())

    def add(self, id: str | None, time: int | None, label: float) -> int:
        """Give a row its ticket. Its example must follow, through `complete`."""
        ticket, index = self._index.issued, self._index
        number, place = divmod(ticket, SEGMENT)
        if not place:
            self._open[number], index.gone[str(number)] = _Segment(), 0
        segment = self._open[number]
        segment.ids.append(id)
        segment.times.append(time)
        segment.labels.append(label)
        index.issued += 1
        index.size += 1
        return ticket

    def complete(self, examples: Examples) -> None:
        """Take the examples of the rows that were added last."""
        ticket = self._index.issued - len(examples)
        while len(examples):
            room = SEGMENT - ticket % SEGMENT
            self._open[ticket // SEGMENT].examples.append(examples[:room])
            examples, ticket = examples[room:], ticket + room

    def row(self, ticket: int) -> tuple[str | None, int | None, float]:
        """The id, the time and the label with which it was added."""
        segment, place = self._segment(ticket // SEGMENT), ticket % SEGMENT
        return segment.ids[place], segment.times[place], segment.labels[place]

    def has_left(self, ticket: int) -> bool:
        return bool(self._index.gone.get(str(ticket // SEGMENT), -1) >> ticket % SEGMENT & 1)

    def remove(self, ticket: int) -> None:
        """Its example can be fetched until `sweep`."""
        index, number = self._index, str(ticket // SEGMENT)
        index.size -= 1
        index.gone[number] |= 1 << ticket % SEGMENT
        if index.gone[number].bit_count() == SEGMENT:
            del index.gone[number]
            self._emptied.append(int(number))

    def fetch(self, tickets: np.ndarray) -> Examples:
        """The tickets must be in order, so that each segment is read only once."""
        parts = []
        while len(tickets):
            number = int(tickets[0]) // SEGMENT
            count = tickets.searchsorted((number + 1) * SEGMENT)
            parts.append(self._segment(number).examples.whole()[tickets[:count] % SEGMENT])
            tickets = tickets[count:]
        return Examples.join(parts)

    def sweep(self) -> None:
        """Drop the segments that all rows have left."""
        for number in self._emptied:
            self._open.pop(number, None)
            for name in set(self._index.chunks.pop(str(number), ())):
                del self._store[name]
        self._emptied.clear()

    def seal(self) -> None:
        """Move the full segments out of memory."""
        for number in [n for n, segment in self._open.items() if len(segment.ids) == SEGMENT]:
            self._write(number, self._open.pop(number))

    def save(self) -> None:
        """Bring the index up to date."""
        self.seal()
        self._index.newest = self._open.get(self._index.issued // SEGMENT, _Segment()).pack()

    def chunk_names(self) -> Iterator[str]:
        return (name for names in self._index.chunks.values() for name in names)

    def rewrite(self, translate: Callable[[Examples], Examples]) -> None:
        for number in [*self._open, *map(int, self._index.chunks)]:
            old = self._segment(number)
            rows = translate(old.examples.whole().with_labels(np.array(old.labels, float)))
            new = _Segment(old.ids, old.times, rows.labels.tolist(), ExampleQueue(rows))
            if number in self._open:
                self._open[number] = new
            else:
                self._write(number, new)
        self._read.cache_clear()

    def _segment(self, number: int) -> _Segment:
        return self._open.get(number) or self._read(number)

    def _write(self, number: int, segment: _Segment) -> None:
        chunks = snapshot.put(self._store, f"waiting{number}", segment.pack())
        self._index.chunks[str(number)] = chunks
