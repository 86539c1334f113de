"""One partition of NAME.rows: feeds its rows to their streams, and holds what to commit."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from pipeline.core.snapshot import HEAD
from pipeline.errors import DriftlineError, RejectedError
from pipeline.records import Output, Row
from pipeline.settings.worker import WorkerSettings
from pipeline.wire.clients import MESSAGE_BYTES
from pipeline.wire.codec import Codec
from pipeline.wire.dead_letters import Headers, dead_letter
from pipeline.wire.topics import ALARMS, CHANGELOG, DEAD_LETTERS, METRICS, PREDICTIONS, ROWS
from pipeline.worker.admission import row_of, stream_of
from pipeline.worker.ledger import Ledger
from pipeline.worker.store import Shelf, Store, changelog_key
from pipeline.worker.streams import Streams

log = logging.getLogger(__name__)

Outgoing = tuple[str, bytes | None, bytes | None, Headers | None]
"""A kind of topic, a key, a value and headers."""


class Message(Protocol):
    offset: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


@dataclass(frozen=True)
class Shared:
    """What a worker's partitions have in common."""

    settings: WorkerSettings
    partitions: int
    topics: dict[str, str]
    codecs: dict[str, Codec]
    store: Store
    streams: Streams


class Unsaved(NamedTuple):
    """A stream that is ahead of its snapshot in the changelog."""

    first_offset: int
    since: float
    logged: set[str]
    """The names of the pieces that the changelog has."""


class Partition:
    def __init__(self, number: int, shared: Shared, ledger: Ledger, earliest: int) -> None:
        self.number, self._shared, self._ledger = number, shared, ledger
        self.position = earliest if ledger.start is None else ledger.start
        if self.position < earliest:
            self._skip_to(earliest)
        self.unsaved: dict[str, Unsaved] = {}
        """Oldest first."""
        self._outgoing: list[Outgoing] = []
        self._taken = False
        self._stream_of = lru_cache(10_000)(lambda key: stream_of(key, number, shared.partitions))

    @property
    def replaying(self) -> bool:
        return self.position < self._ledger.committed

    def take(self, messages: Sequence[Message], end: int) -> None:
        """Process all the messages from the position to `end`."""
        committed = self._ledger.committed
        if self.replaying:
            self._feed([m for m in messages if m.offset < committed], live=False)
            messages = [m for m in messages if m.offset >= committed]
        self._feed(messages, live=True)
        self.position, self._taken = end, end > committed

    def snapshot(self, stream: str) -> int:
        """Queue what the changelog lacks of an unsaved stream, and return its size."""
        logged, shelf = self.unsaved.pop(stream).logged, self._shelf(stream)
        self._shared.streams.save((self.number, stream))
        names = set(shelf)
        written = {name: shelf[name] for name in sorted(names - logged | {HEAD})}
        for name, piece in (written | dict.fromkeys(logged - names)).items():
            self._outgoing.append((CHANGELOG, changelog_key(stream, name), piece, None))
        self._move_cursor(stream, self.position)
        return sum(map(len, written.values()))

    def drain(self) -> list[Outgoing]:
        """What to commit with the position. If that commit fails, this partition is void."""
        if not self._outgoing and not self._taken:
            return []
        oldest = next(iter(self.unsaved.values()), None)
        start = oldest.first_offset if oldest else self.position
        progress = self._ledger.advance(start, self.position)
        outgoing, self._outgoing, self._taken = self._outgoing, [], False
        return [*outgoing, (CHANGELOG, *progress, None)]

    def _feed(self, messages: Sequence[Message], live: bool) -> None:
        """Rows that are not live only rebuild their streams: their output is already committed."""
        shared, cursors = self._shared, self._ledger.cursors
        codec, most_bytes = shared.codecs[ROWS], shared.settings.max_record_bytes
        by_stream: dict[str, list[tuple[Message, Row]]] = defaultdict(list)
        rejected: list[tuple[Message, str]] = []
        for message in messages:
            try:
                stream = self._stream_of(message.key)
                # The cursors decide a replay: a stream without one was refused the first time.
                if live or (stream in cursors and message.offset >= cursors[stream]):
                    row = row_of(message.value, codec, most_bytes)
                    if stream not in cursors:
                        self._admit(stream, message.offset)
                    by_stream[stream].append((message, row))
            except RejectedError as reason:
                rejected.append((message, str(reason)))
        for stream, taken in by_stream.items():
            if stream not in self.unsaved:
                logged = set(self._shelf(stream))
                self.unsaved[stream] = Unsaved(taken[0][0].offset, time.monotonic(), logged)
            output = shared.streams.consume((self.number, stream), [row for _, row in taken])
            rejected += [(taken[position][0], reason) for position, reason in output.rejected]
            if live:
                self._emit(stream.encode(), output)
        if live:
            for message, why in sorted(rejected, key=lambda pair: pair[0].offset):
                self._reject(why, ROWS, message.offset, message.key, message.value, message.headers)

    def _admit(self, stream: str, offset: int) -> None:
        if len(self._ledger.cursors) >= (most := self._shared.settings.max_streams):
            raise RejectedError(f"Its partition already has {most} streams, which is max_streams.")
        self._move_cursor(stream, offset)

    def _emit(self, key: bytes, output: Output) -> None:
        for kind, records in (
            (PREDICTIONS, map(vars, output.predictions)),
            (METRICS, map(asdict, output.metrics)),
            (ALARMS, map(vars, output.alarms)),
        ):
            for value in map(self._shared.codecs[kind].encode, records):
                if len(key) + len(value) <= MESSAGE_BYTES:
                    self._outgoing.append((kind, key, value, None))
                else:
                    reason = "This output is too large: shorten the classes' or columns' names."
                    self._reject(reason, kind, -1, key, value)

    def _reject(self, reason: str, kind: str, offset: int, *message: Any) -> None:
        letter = dead_letter(reason, self._shared.topics[kind], self.number, offset, *message)
        self._outgoing.append((DEAD_LETTERS, *letter))

    def _move_cursor(self, stream: str, offset: int) -> None:
        entry = self._ledger.move_cursor(stream, offset, self._shelf(stream))
        self._outgoing.append((CHANGELOG, *entry, None))

    def _shelf(self, stream: str) -> Shelf:
        return Shelf(self._shared.store, self.number, stream)

    def _skip_to(self, earliest: int) -> None:
        loss = (
            f"Kafka deleted offsets {self.position} to {earliest - 1} of partition {self.number} "
            f"of {self._shared.topics[ROWS]} before their rows were in a snapshot."
        )
        if not self._shared.settings.skip_deleted_rows:
            raise DriftlineError(f"{loss} To go on without them, set skip_deleted_rows=true.")
        log.warning("%s Going on without them.", loss)
        self.position = earliest
