"""The streams that are in memory. The others wait on their shelves, and come back unchanged."""

from collections import OrderedDict

import psutil

from pipeline.core.steps import Steps
from pipeline.core.stream import Stream
from pipeline.records import Output, Row
from pipeline.worker.store import Shelf, Store

Key = tuple[int, str]
"""A partition, and the name of a stream in it."""


class Streams:
    def __init__(self, steps: Steps, store: Store, memory_mb: int) -> None:
        self._steps, self._store = steps, store
        self._loaded: OrderedDict[Key, Stream] = OrderedDict()
        self._changed: set[Key] = set()
        self._process = psutil.Process()
        self._most_bytes = memory_mb * 2**20
        self._most_streams: int | None = None

    def load(self, key: Key) -> Stream:
        if key not in self._loaded:
            self._loaded[key] = Stream(key[1], self._steps, Shelf(self._store, *key))
            self.shed()
        self._loaded.move_to_end(key)
        return self._loaded[key]

    def consume(self, key: Key, rows: list[Row]) -> Output:
        stream = self.load(key)
        self._changed.add(key)
        return stream.consume(rows)

    def save(self, key: Key) -> None:
        """Bring a stream's shelf up to date."""
        if key in self._changed:
            self._loaded[key].save()
            self._changed.remove(key)

    def shed(self) -> None:
        """Move the least recently used streams to disk if memory is short."""
        if (used := self._process.memory_info().rss) > self._most_bytes:
            # Freed memory is reused but seldom returned, so only further growth counts again.
            self._most_bytes = used + used // 100
            self._most_streams = max(1, len(self._loaded) * 9 // 10)
        while self._most_streams and len(self._loaded) > self._most_streams:
            self.save(oldest := next(iter(self._loaded)))
            del self._loaded[oldest]
