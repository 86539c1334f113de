"""The streams that are in memory. The others wait on disk, and come back unchanged."""

from collections import OrderedDict
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from driftline.errors import RejectedError
from driftline.storage import snapshot
from driftline.stream import Stream
from driftline.training.steps import Steps
from driftline.worker.memory_budget import process_budget
from driftline.worker.store import DiskChunkStore, Store
from driftline.worker.uploads import ORIGIN, template_of

Key = tuple[int, str]
"""A partition, and the name of a stream in it."""

MOST_BYTES_WITH_COPIES = 128 * 2**20
"""A model that takes more, with its kept versions, does not wait for a snapshot to save those."""


class Streams:
    def __init__(self, steps: Steps, store: Store, memory_mb: int) -> None:
        self.steps, self._store = steps, store
        self._loaded: OrderedDict[Key, Stream] = OrderedDict()
        self._changed: set[Key] = set()
        self._busy: set[Key] = set()
        self._budget = process_budget(memory_mb)
        self._sizes: dict[Key, int] = {}
        self._held = 0

    def __len__(self) -> int:
        return len(self._loaded)

    def check_fit(self, keys: Iterable[Key]) -> None:
        """Raise if some of these streams are trained, and the settings fit none of those.

        Where they fit some, the others are quarantined as their rows come. So is damage.
        """
        misfit = None
        for key in keys:
            try:
                if self.summary(key)["version"] and self.open(key).state.training.model.shape:
                    return
            except snapshot.MisfitError as error:
                misfit = error
            except snapshot.StreamStateError:
                continue
        if misfit:
            raise misfit

    def open(self, key: Key) -> Stream:
        if key not in self._loaded:
            self._loaded[key] = self._read(key, DiskChunkStore(self._store, *key))
            self._measure(key)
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
        self._measure(key)
        if stream.unsaved_versions > 1 and stream.model_bytes() > MOST_BYTES_WITH_COPIES:
            self.save(key)

    def draft(self, key: Key) -> Stream:
        """The stream as it is on disk, in a store of its own."""
        return self._read(key, dict(DiskChunkStore(self._store, *key)))

    def summary(self, key: Key) -> dict[str, Any]:
        chunk_store = DiskChunkStore(self._store, *key)
        if key not in self._loaded and snapshot.HEAD in chunk_store:
            return snapshot.head(chunk_store)["summary"]
        return self.open(key).state.summary()

    def drop(self, key: Key) -> None:
        """Forget what is in memory, unsaved as it may be."""
        self._loaded.pop(key, None)
        self._changed.discard(key)
        self._held -= self._sizes.pop(key, 0)

    def keep_only(self, partitions: Container[int]) -> None:
        for key in [key for key in self._loaded if key[0] not in partitions]:
            self.drop(key)

    def save(self, key: Key) -> None:
        """Bring a stream's store up to date."""
        if key in self._changed:
            self._loaded[key].save()
            self._changed.remove(key)
            self._measure(key)

    def shed(self) -> None:
        """Move the least recently used streams to disk if memory is short."""
        room = self._budget.room(self._held)
        while len(self._loaded) > 1 + len(self._busy) and (
            self._held > room or self.steps.is_device_full()
        ):
            self.save(oldest := next(key for key in self._loaded if key not in self._busy))
            self.drop(oldest)

    def _measure(self, key: Key) -> None:
        size = self._loaded[key].size()
        self._held += size - self._sizes.get(key, 0)
        self._sizes[key] = size

    def _read(self, key: Key, chunk_store: snapshot.ChunkStore) -> Stream:
        own = DiskChunkStore(self._store, key[0], "")
        return read_stream(key[1], self.steps, chunk_store, own)


def read_stream(
    name: str, steps: Steps, chunk_store: snapshot.ChunkStore, own: DiskChunkStore
) -> Stream:
    """From its snapshot, or else from its template, which is in its partition's `own` store."""
    stream = Stream(name, steps, chunk_store)
    if snapshot.HEAD not in chunk_store:
        for origin in [chunk for chunk in chunk_store if chunk.startswith(ORIGIN)]:
            try:
                stream.import_model(template_of(origin, own))
            except RejectedError as reason:
                raise snapshot.StreamStateError(
                    f"The stream {name!r} cannot start from its template. {reason}"
                ) from None
    return stream
