"""What a worker holds of one partition: its streams, their snapshots, and what to commit next."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from driftline.batch import RowBatch
from driftline.errors import RejectedError, StateError
from driftline.kafka.codec import Codec
from driftline.kafka.forwarding import RowHeaders
from driftline.kafka.topics import ROWS
from driftline.records import DATA_ALARM
from driftline.settings.worker import WorkerSettings
from driftline.storage.snapshot import HEAD, StreamStateError
from driftline.stream import Stream
from driftline.training.faults import is_the_streams
from driftline.worker.checkpoints import Checkpoints
from driftline.worker.data_log import DataLog
from driftline.worker.outbox import Outbox, Outgoing
from driftline.worker.quarantine import Quarantine
from driftline.worker.silence import Silence
from driftline.worker.store import DiskChunkStore, Store, changelog_key
from driftline.worker.streams import Streams
from driftline.worker.uploads import Uploads

UNANSWERED = "@rollback"
"""Holds the timestamp of a stream's last rollback, until its sender has had the answer."""
PRUNING = "`driftline models delete --max-rows 1` removes the untrained streams of one row."


class Message(Protocol):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: RowHeaders


@dataclass(frozen=True)
class Shared:
    """What a worker's partitions have in common."""

    settings: WorkerSettings
    partitions: int
    topics: dict[str, str]
    codecs: dict[str, Codec]
    store: Store
    streams: Streams
    data_log: DataLog = field(default_factory=DataLog)


class Unsaved(NamedTuple):
    """A stream that is ahead of its snapshot in the changelog."""

    first_offset: int
    since: float
    logged: set[str]
    """The names of the chunks that the changelog has."""


class PartitionState:
    def __init__(
        self, number: int, shared: Shared, checkpoints: Checkpoints, earliest: int
    ) -> None:
        self.number, self.shared, self.checkpoints = number, shared, checkpoints
        self.position = checkpoints.start or 0
        self.unsaved: dict[str, Unsaved] = {}
        """Oldest first."""
        self._abandoned: dict[str, set[str]] = {}
        """The changelog's chunks of streams that were unsaved when they were quarantined."""
        self._taken = False
        self.outbox = Outbox(number, shared.topics, shared.codecs, shared.store, shared.data_log)
        self.uploads = Uploads(self._chunk_store(""), self.outbox)
        self.quarantine = Quarantine(shared.store, number, checkpoints, self.outbox)
        days = shared.streams.steps.settings.expire_days
        self._silence = Silence(days, checkpoints) if days else None
        if not days:
            checkpoints.watched_since = 0
        if self.position < earliest:
            self._skip_to(earliest)

    @property
    def replaying(self) -> bool:
        return self.position < self.checkpoints.committed

    def has_models(self) -> bool:
        return bool(self.checkpoints.cursors) or self.uploads.has_templates()

    def snapshot(self, stream: str, cursor: int | None = None) -> int:
        """Queue what the changelog lacks of an unsaved stream, and return its size."""
        logged, chunk_store = self.unsaved.pop(stream).logged, self._chunk_store(stream)
        self.shared.streams.save((self.number, stream))
        names = set(chunk_store)
        written = {name: chunk_store[name] for name in sorted(names - logged | names & {HEAD})}
        for name, chunk in (written | dict.fromkeys(logged - names)).items():
            self.outbox.log(changelog_key(stream, name), chunk)
        self._move_cursor(stream, self.position if cursor is None else cursor)
        return sum(map(len, written.values()))

    def drain(self) -> list[Outgoing]:
        """What to commit with the position. If that commit fails, this partition is void."""
        self.quarantine.announce()
        if not self.outbox.records and not self._taken:
            return []
        oldest = next(iter(self.unsaved.values()), None)
        start = oldest.first_offset if oldest else self.position
        self.outbox.log(*self.checkpoints.advance(start, self.position))
        self._taken = False
        return self.outbox.take()

    def consume(
        self,
        stream: str,
        offset: int,
        rows: RowBatch,
        live: bool,
        headers: Sequence[RowHeaders] = (),
    ) -> list[tuple[int, str]]:
        """Gives the position and the reason of each refused row. `offset` is that of the first.

        Rows that are not live only rebuild their stream: their output is already committed.
        """
        if stream not in self.quarantine.reasons:
            self.touch(stream, offset)
            changing = self.shared.streams.changing((self.number, stream))
            with self.isolating(stream), changing as opened:
                output = opened.consume(rows)
            if stream not in self.quarantine.reasons:
                self.checkpoints.rows[stream] = opened.arrivals
                if live:
                    predicted = rows.predicted(output.rejected) if any(headers) else []
                    self.outbox.emit(stream, output, [headers[at] for at in predicted])
                return output.rejected
        if not live and stream in self.quarantine.unannounced:
            self.checkpoints.rows[stream] += int(rows.has_features.sum())
        return list(enumerate([self.quarantine.refusal(stream)] * len(rows)))

    def touch(self, stream: str, offset: int) -> None:
        """Call before a stream changes, in the order of the offsets."""
        if stream not in self.unsaved:
            self.unsaved[stream] = Unsaved(offset, time.monotonic(), self._logged(stream))

    @contextmanager
    def isolating(self, stream: str) -> Iterator[None]:
        """Quarantine the stream if it fails through its own fault."""
        try:
            yield
        except RejectedError:
            raise
        except Exception as error:
            if not isinstance(error, StreamStateError) and not is_the_streams(error):
                raise
            self._abandoned[stream] = self._forget(stream)
            self.quarantine.add(stream, error)

    def install(self, draft: Stream, message: Message) -> None:
        """Make a draft the whole state of its stream, as of a command."""
        stream, chunk_store = draft.name, self._chunk_store(draft.name)
        if stream not in self.checkpoints.cursors:
            self._check_room()
        draft.save()
        self.quarantine.lift(stream)
        logged = self._forget(stream)
        # What the changelog has under a name may be the damage, so all is written again.
        chunk_store.clear()
        for name, chunk in (dict.fromkeys(logged) | dict(draft.store)).items():
            self.outbox.put(stream, name, chunk)
        if self._silence:
            self._silence.hear(stream, message.timestamp)
        self.checkpoints.rows[stream] = draft.arrivals
        self._move_cursor(stream, message.offset + 1)

    def delete(self, stream: str) -> None:
        """Remove all that is stored of a stream. A replay then passes over its rows."""
        self.quarantine.lift(stream)
        chunk_store = self._chunk_store(stream)
        for name in (*self._forget(stream), *chunk_store.starting(UNANSWERED)):
            self.outbox.put(stream, name, None)
        chunk_store.clear()
        self.outbox.log(*self.checkpoints.remove(stream))

    def start_anew(self, offset: int, loss: str) -> None:
        """Go on from the snapshots, at an offset of a topic that has replaced the one they read."""
        self._accept(loss)
        self.position = self.checkpoints.committed = offset
        for stream in list(self.checkpoints.cursors):
            self._move_cursor(stream, offset)

    def logged_chunks(self) -> set[str]:
        """Of the streams that a replay may have to rebuild."""
        waiting = self.unsaved.keys() | self.quarantine.reasons.keys()
        return {name for stream in waiting for name in self._logged(stream)}

    def _check_room(self) -> None:
        if len(self.checkpoints.cursors) >= (most := self.shared.settings.max_streams):
            raise RejectedError(
                f"Its partition already has {most} streams, which is max_streams. {PRUNING}"
            )

    def _logged(self, stream: str) -> set[str]:
        """The names of the stream's chunks in the changelog."""
        if stream in self.unsaved:
            return self.unsaved[stream].logged
        return (
            self._abandoned[stream] if stream in self._abandoned else set(self._chunk_store(stream))
        )

    def _forget(self, stream: str) -> set[str]:
        """Drop what is unsaved of a stream, and name its chunks in the changelog."""
        logged = self._logged(stream)
        self.unsaved.pop(stream, None)
        self._abandoned.pop(stream, None)
        self.shared.streams.drop((self.number, stream))
        return logged

    def _move_cursor(self, stream: str, offset: int) -> None:
        self.outbox.log(*self.checkpoints.move_cursor(stream, offset, self._chunk_store(stream)))

    def _chunk_store(self, stream: str) -> DiskChunkStore:
        return DiskChunkStore(self.shared.store, self.number, stream)

    def _skip_to(self, earliest: int) -> None:
        loss = (
            f"Kafka deleted offsets {self.position} to {earliest - 1} of partition {self.number} "
            f"of {self.shared.topics[ROWS]} before their rows were in a snapshot."
        )
        self._accept(loss)
        self.position = earliest

    def _accept(self, loss: str) -> None:
        """A loss stops the worker, unless that is allowed or the partition has yet to begin."""
        if self.checkpoints.start is not None and not self.shared.settings.skip_deleted_rows:
            raise StateError(f"{loss} To go on without those rows, set skip_deleted_rows=true.")
        message = f"{loss} The worker goes on without those rows."
        self.outbox.alarm(self.shared.topics[ROWS], 0, message, DATA_ALARM)
