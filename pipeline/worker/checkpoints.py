"""What a partition's changelog says beside the chunks: all that a recovery needs, checksummed.

STREAM/@cursor has the offset of the first row that the stream's snapshot lacks, a checksum of its
chunks, its count of rows, and the timestamp of the last. /@progress has the partition's offsets,
and a checksum of all its cursors.
"""

import json
from typing import Any
from zlib import crc32

from driftline.errors import StateError
from driftline.storage.snapshot import HEAD
from driftline.worker.store import DiskChunkStore, Store, changelog_key

FORMAT = 1
CURSOR, PROGRESS = "@cursor", "@progress"

Entry = tuple[bytes, bytes | None]
"""A changelog record's key and value."""


class Checkpoints:
    def __init__(self, store: Store, partition: int, fixed: dict[str, Any]) -> None:
        """Read and check a recovered partition. `fixed` has the settings that may not change."""
        self._fixed = fixed
        self.cursors: dict[str, int] = {}
        self.rows: dict[str, int] = {}
        """For each stream, a row number that is past all that were issued."""
        self.heard: dict[str, int] = {}
        """The timestamp of each stream's last row, or 0 if it came while streams did not expire."""
        self.watched_since = 0
        """The timestamp since which streams expire."""
        self.topic_ids: dict[str, str] = {}
        """Of the rows' topic, whose offsets these are, and of the changelog."""
        self.damaged: set[str] = set()
        """The streams whose chunks are not those that their cursors describe."""
        self._checksums: dict[str, int] = {}
        self._total = 0
        self.start: int | None = None
        """The offset from which a recovery reads. None until the first commit."""
        self.committed = 0
        """The offset of the first row whose output is not committed."""
        try:
            self._read(store, partition)
        except (KeyError, TypeError, ValueError):
            raise _damaged(partition, "a record is unreadable") from None

    def move_cursor(self, stream: str, offset: int, chunk_store: DiskChunkStore) -> Entry:
        """Note that the store holds all of a stream's rows before an offset, and no others."""
        rows, heard = self.rows.setdefault(stream, 0), self.heard.get(stream, 0)
        value = b"%d %d %d %d" % (offset, _chunks_checksum(chunk_store), rows, heard)
        self._note(stream, offset, value)
        return changelog_key(stream, CURSOR), value

    def remove(self, stream: str) -> Entry:
        self._total -= self._checksums.pop(stream)
        del self.cursors[stream], self.rows[stream]
        return changelog_key(stream, CURSOR), None

    def advance(self, start: int, committed: int) -> Entry:
        self.start, self.committed = start, committed
        progress = {
            "format": FORMAT,
            "start": start,
            "committed": committed,
            "streams": len(self.cursors),
            "checksum": self._checksum(),
            "settings": self._fixed,
            "watched_since": self.watched_since,
            "topic_ids": self.topic_ids,
        }
        return changelog_key("", PROGRESS), json.dumps(progress, separators=(",", ":")).encode()

    def _note(self, stream: str, offset: int, value: bytes) -> None:
        checksum = crc32(changelog_key(stream, CURSOR) + value)
        self._total += checksum - self._checksums.get(stream, 0)
        self.cursors[stream], self._checksums[stream] = offset, checksum

    def _checksum(self) -> int:
        return crc32(f"{self.start} {self.committed} {self._total}".encode())

    def _read(self, store: Store, partition: int) -> None:
        cursors, having_chunks = store.named(partition, CURSOR), store.streams(partition)
        if (text := DiskChunkStore(store, partition, "").get(PROGRESS)) is None:
            if cursors or having_chunks:
                raise _damaged(partition, "its progress record is missing")
            return
        progress = json.loads(text)
        self._check_fit(progress)
        self.start, self.committed = progress["start"], progress["committed"]
        self.watched_since = progress["watched_since"]
        self.topic_ids = progress.get("topic_ids", {})
        for stream, value in cursors.items():
            offset, checksum, self.rows[stream], self.heard[stream] = map(int, value.split())
            if checksum != _chunks_checksum(DiskChunkStore(store, partition, stream)):
                self.damaged.add(stream)
            self._note(stream, offset, value)
        if len(cursors) != progress["streams"] or not cursors.keys() >= set(having_chunks):
            raise _damaged(partition, f"it has {len(cursors)} of {progress['streams']} streams")
        if self._checksum() != progress["checksum"]:
            raise _damaged(partition, "its checksum is wrong")

    def _check_fit(self, progress: dict[str, Any]) -> None:
        if progress["format"] != FORMAT:
            raise StateError(
                f"The changelog has format {progress['format']}, and this release reads {FORMAT}. "
                "Upgrade Driftline."
            )
        for name, value in self._fixed.items():
            if (stored := progress["settings"].get(name, value)) != value:
                raise StateError(
                    f"This pipeline's models were trained with --{name} {stored}, not {value}. "
                    "Go back to that, or use another --name."
                )


def _chunks_checksum(chunk_store: DiskChunkStore) -> int:
    """Every chunk but the head is named after its content, which the core checks as it loads."""
    return crc32(" ".join(sorted(chunk_store)).encode() + chunk_store.get(HEAD, b""))


def _damaged(partition: int, how: str) -> StateError:
    return StateError(
        f"Partition {partition} of the changelog is damaged: {how}. No state was overwritten. "
        "Restore the topic, or start again under another --name."
    )
