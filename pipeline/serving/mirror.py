"""A copy on disk of the changelog, and of the rows that came after each stream's snapshot."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from driftline.errors import RejectedError
from driftline.worker.admission import stream_of
from driftline.worker.checkpoints import CURSOR, PROGRESS
from driftline.worker.quarantine import RECORD as QUARANTINE
from driftline.worker.store import DiskChunkStore, Store
from driftline.worker.uploads import INDEX as TEMPLATES

BETWEEN = "FROM rows WHERE partition = ? AND stream = ? AND offset >= ? AND offset < ?"


class Cursor(NamedTuple):
    partition: int
    offset: int
    """Of the first row that the stream's snapshot lacks."""


class Commit(NamedTuple):
    start: int
    """No stream needs an earlier row."""
    end: int
    """The offset of the first row that is not committed."""
    time: float


class Mirror:
    """One thread uses it. Another may look at `cursors`."""

    def __init__(self, partitions: int) -> None:
        self._store, self._partitions = Store(), partitions
        self._db = self._store.db
        self._db.executescript(
            """
            CREATE TABLE rows (partition, offset, stream, value, UNIQUE (partition, offset));
            CREATE INDEX by_stream ON rows (partition, stream, offset);
            """
        )
        self.cursors: dict[str, Cursor] = {}
        self.commits: dict[int, Commit] = {}
        self.quarantined: dict[str, str] = {}
        """With the reasons."""
        self.broken: set[str] = set()
        """The streams whose past no longer leads to their present, until the caller clears it."""
        self.has_new_templates = False
        self._saved: set[str] = set()

    def add_records(self, messages: Iterable[Any]) -> None:
        for message in messages:
            number, key, value = message.partition(), message.key(), message.value()
            self._store.apply([(number, key, value)])
            stream, _, name = key.decode(errors="replace").rpartition("/")
            if name == PROGRESS:
                progress, time = json.loads(value), message.timestamp()[1] / 1000
                self.commits[number] = Commit(progress["start"], progress["committed"], time)
            elif name == CURSOR and value:
                self.cursors[stream] = Cursor(number, int(value.split()[0]))
                self._saved.add(stream)
            elif name == CURSOR:
                self.cursors.pop(stream, None)
                self.broken.add(stream)
            elif name == QUARANTINE:
                self.quarantined.pop(stream, None)
                if value:
                    self.quarantined[stream] = value.decode().partition(" ")[2]
                self.broken.add(stream)
            elif name == TEMPLATES:
                self.has_new_templates = True

    def add_rows(self, messages: list[Any]) -> None:
        rows = []
        for message in messages:
            with suppress(RejectedError):
                stream = stream_of(message.key(), message.partition(), self._partitions)
                rows.append((message.partition(), message.offset(), stream, message.value()))
        self._db.execute("BEGIN")
        self._db.executemany("REPLACE INTO rows VALUES (?, ?, ?, ?)", rows)
        self._db.execute("COMMIT")

    def chunks(self, partition: int, stream: str) -> DiskChunkStore:
        return DiskChunkStore(self._store, partition, stream)

    def rows(self, stream: str, start: int, most: int) -> list[tuple[int, bytes | None]]:
        """The offsets and values of a stream's committed messages, from an offset on."""
        number = self.cursors[stream].partition
        asked = number, stream, start, self.commits[number].end, most
        query = f"SELECT offset, value {BETWEEN} ORDER BY offset LIMIT ?"
        return self._db.execute(query, asked).fetchall()

    def count_saved(self, stream: str, start: int) -> int:
        """How many of a stream's messages from an offset on are in its snapshot."""
        number, offset = self.cursors[stream]
        found = self._db.execute(f"SELECT count(*) {BETWEEN}", (number, stream, start, offset))
        return found.fetchone()[0]

    def active(self, partition: int, start: int) -> set[str]:
        """The streams that have committed messages from an offset on."""
        query = "SELECT stream FROM rows WHERE partition = ? AND offset >= ? AND offset < ?"
        found = self._db.execute(query, (partition, start, self.commits[partition].end))
        return {stream for (stream,) in found}

    def prune(self) -> None:
        """Delete the rows that snapshots hold."""
        for stream in self._saved & self.cursors.keys():
            number, offset = self.cursors[stream]
            self._db.execute(f"DELETE {BETWEEN}", (number, stream, 0, offset))
        self._saved.clear()
        starts = [(number, commit.start) for number, commit in self.commits.items()]
        self._db.executemany("DELETE FROM rows WHERE partition = ? AND offset < ?", starts)

    def close(self) -> None:
        self._store.close()
