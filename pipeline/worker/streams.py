"""The streams that are in memory. The others wait on their shelves, and come back unchanged."""

from collections import OrderedDict
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from pipeline.core import controls, snapshot
from pipeline.core.steps import Steps
from pipeline.core.stream import Stream
from pipeline.errors import RejectedError
from pipeline.worker.store import Shelf, Store
from pipeline.worker.uploads import ORIGIN, template_of

Key = tuple[int, str]
"""A partition, and the name of a stream in it."""


class Streams:
    def __init__(self, steps: Steps, store: Store, memory_mb: int) -> None:
        self.steps, self._store = steps, store
        self._loaded: OrderedDict[Key, Stream] = OrderedDict()
        self._changed: set[Key] = set()
        self._busy: set[Key] = set()
        self._process = psutil.Process()
        self._most_bytes = memory_mb * 2**20
        self._most_streams: int | None = None

    def __len__(self) -> int:
        return len(self._loaded)

    def load(self, key: Key) -> None:
        """Refuse a stream that does not fit the settings. Damage is left for its rows to find."""
        with suppress(snapshot.DamagedError):
            self.open(key)

    def open(self, key: Key) -> Stream:
        if key not in self._loaded:
            self._loaded[key] = self._read(key, Shelf(self._store, *key))
            self.shed()
        self._loaded.move_to_end(key)
        return self._loaded[key]

    @contextmanager
    def changing(self, key: Key) -> Iterator[Stream]:
        """The stream stays in memory meanwhile, though others may take turns with it."""
        stream = self.open(key)
        self._changed.add(key)
        self._busy.add(key)
        try:
            yield stream
        finally:
            self._busy.remove(key)

    def draft(self, key: Key) -> Stream:
        """The stream as it is on disk, on a shelf of its own."""
        return self._read(key, dict(Shelf(self._store, *key)))

    def summary(self, key: Key) -> dict[str, Any]:
        shelf = Shelf(self._store, *key)
        if key not in self._loaded and snapshot.HEAD in shelf:
            return snapshot.head(shelf)["summary"]
        return self.open(key).memory.summary()

    def drop(self, key: Key) -> None:
        """Forget what is in memory, unsaved as it may be."""
        self._loaded.pop(key, None)
        self._changed.discard(key)

    def keep_only(self, partitions: Container[int]) -> None:
        for key in [key for key in self._loaded if key[0] not in partitions]:
            self.drop(key)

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
            self._keep_fewer()
        elif self.steps.is_device_full():
            self._keep_fewer()
        while self._most_streams and len(self._loaded) > self._most_streams + len(self._busy):
            self.save(oldest := next(key for key in self._loaded if key not in self._busy))
            del self._loaded[oldest]

    def _keep_fewer(self) -> None:
        self._most_streams = max(1, len(self._loaded) * 9 // 10)

    def _read(self, key: Key, shelf: snapshot.Shelf) -> Stream:
        stream = Stream(key[1], self.steps, shelf, in_blocks=True)
        if snapshot.HEAD not in shelf:
            for origin in [name for name in shelf if name.startswith(ORIGIN)]:
                file = template_of(origin, Shelf(self._store, key[0], ""))
                try:
                    controls.import_model(stream, file)
                except RejectedError as reason:
                    raise snapshot.StateError(
                        f"The stream {key[1]!r} cannot start from its template. {reason}"
                    ) from None
        return stream
