"""A worker's partitions, from their recovery to their hand-over. One thread calls it."""

import logging
import time
from collections.abc import Sequence
from math import inf
from threading import Event
from typing import NamedTuple

from pipeline.core.snapshot import StateError
from pipeline.core.steps import Steps
from pipeline.core.stream import FIXED_SETTINGS
from pipeline.settings.kafka import KafkaSettings
from pipeline.settings.worker import WorkerSettings
from pipeline.wire.codec import SCHEMA_FILES, Codec
from pipeline.wire.topics import KINDS, ROWS, topic_name
from pipeline.worker.ledger import Ledger
from pipeline.worker.partition import Message, Partition, Shared
from pipeline.worker.store import Store
from pipeline.worker.streams import Streams
from pipeline.worker.transactions import Interrupted, Transactions

log = logging.getLogger(__name__)

STEP_SECONDS = 0.5
"""A long fetch is cut into steps of about this length, so that it delays no commit or rebalance."""
HAND_OVER_SECONDS = 10
SNAPSHOT_BYTES_PER_INPUT_BYTE = 3
SNAPSHOT_BYTES_PER_SECOND = 256 * 1024


class Span(NamedTuple):
    """The committed messages of a partition from one offset to another."""

    start: int
    end: int
    messages: Sequence[Message]


class Engine:
    def __init__(
        self,
        kafka: KafkaSettings,
        settings: WorkerSettings,
        steps: Steps,
        partitions: int,
        transactions: Transactions,
        stop: Event,
    ) -> None:
        self.store, self.partitions = Store(), partitions
        self._settings, self._steps, self._transactions = settings, steps, transactions
        self._topics = {kind: topic_name(kafka, kind) for kind in KINDS}
        self._codecs = {kind: Codec(kafka, kind, stop) for kind in SCHEMA_FILES}
        self._step_rows = 100
        self._allowance = 0.0
        """How many bytes of snapshots the input and the time so far have paid for."""
        self._committed_at = time.monotonic()
        self.forget()

    def forget(self) -> None:
        """Drop all that is in memory, committed or not."""
        self._owned: dict[int, Partition] = {}
        self._streams = Streams(self._steps, self.store, self._settings.memory_mb)

    def claim(self, numbers: list[int], member: bytes, interrupted: Interrupted) -> dict[int, int]:
        """Begin a recovery, and return the offset up to which to read each changelog."""
        self.forget()
        self.store.clear()  # Reread in full: a tombstone that we missed may be gone by now.
        self._member = member
        self._group_offsets = self._transactions.settled_offsets(numbers, interrupted)
        return self._transactions.write_barriers(numbers)

    def restore(self, kept: dict[int, range]) -> dict[int, int]:
        """End a recovery, and return the offset from which to read each partition's rows.

        `kept` has the offsets that Kafka still holds.
        """
        shared = Shared(
            self._settings, self.partitions, self._topics, self._codecs, self.store, self._streams
        )
        fixed = {name: getattr(self._steps.settings, name) for name in FIXED_SETTINGS}
        streams = 0
        for number, offsets in kept.items():
            ledger = Ledger(self.store, number, fixed | {"partitions": self.partitions})
            if (group_offset := self._group_offsets[number]) > ledger.committed:
                raise StateError(
                    f"The group is at offset {group_offset} of partition {number}, but the "
                    f"changelog's models are at {ledger.committed}. Restore the changelog, move "
                    "the group's offset back, or start again under another --name."
                )
            if offsets.stop < ledger.committed:
                raise StateError(
                    f"Partition {number} of {self._topics[ROWS]} ends at offset {offsets.stop}, "
                    f"but its models are at {ledger.committed}, so it was truncated or made anew. "
                    "Start again under another --name."
                )
            for stream in self.store.streams(number)[:1]:  # Refuse a misfit now, not at its row.
                self._streams.load((number, stream))
            self._owned[number] = Partition(number, shared, ledger, offsets.start)
            streams += len(ledger.cursors)
        log.info("Ready: partitions %s, with %d streams.", sorted(self._owned), streams)
        return {number: partition.position for number, partition in self._owned.items()}

    def process(self, fetched: dict[int, Span], interrupted: Interrupted) -> None:
        """Process a fetch and commit it. If interrupted, the partitions must be handed over."""
        for number, (start, end, messages) in fetched.items():
            if interrupted() or (partition := self._owned.get(number)) is None:
                return
            if start != partition.position:
                raise ConnectionError(f"A fetch of partition {number} was lost")
            while partition.position < end:
                if interrupted():
                    return
                now, messages = messages[: self._step_rows], messages[self._step_rows :]
                self._step(partition, now, messages[0].offset if messages else end)
                if time.monotonic() - self._committed_at > STEP_SECONDS:
                    self.commit()
        self.commit()

    def commit(self) -> None:
        """Commit what is new, with the snapshots that are due."""
        now, settings = time.monotonic(), self._settings
        self._allowance += (now - self._committed_at) * SNAPSHOT_BYTES_PER_SECOND
        self._allowance = min(self._allowance, settings.snapshot_bytes)
        self._committed_at = now
        while self._commit(changed_before=now - settings.snapshot_seconds):
            pass

    def hand_over(self) -> None:
        """Snapshot while our generation is still valid, so that the next owner replays nothing."""
        deadline, self._allowance = time.monotonic() + HAND_OVER_SECONDS, inf
        while self._commit(changed_before=inf) and time.monotonic() < deadline:
            pass
        self._allowance = 0
        self.forget()

    def _step(self, partition: Partition, messages: Sequence[Message], end: int) -> None:
        started = time.monotonic()
        partition.take(messages, end)
        self._streams.shed()
        size = sum([len(message.value or b"") for message in messages])
        self._allowance += size * SNAPSHOT_BYTES_PER_INPUT_BYTE
        if time.monotonic() - started > 2 * STEP_SECONDS:
            self._step_rows = max(100, self._step_rows // 2)
        elif time.monotonic() - started < STEP_SECONDS and len(messages) == self._step_rows:
            self._step_rows *= 2

    def _commit(self, changed_before: float) -> bool:
        """One transaction. True if it was too full for a snapshot that is due."""
        # A replaying partition is left out: its offset must not move back.
        live = [partition for partition in self._owned.values() if not partition.replaying]
        room = self._settings.snapshot_bytes
        while (due := self._next_snapshot(live, changed_before)) and room > 0:
            size = due[0].snapshot(due[1])
            room, self._allowance = room - size, self._allowance - size
        if work := [(p.number, p.position, outgoing) for p in live if (outgoing := p.drain())]:
            self._transactions.commit(work, self._member)
        return due is not None

    def _next_snapshot(
        self, live: list[Partition], changed_before: float
    ) -> tuple[Partition, str] | None:
        """The stream that has been unsaved longest, if it is paid for or a replay is too long."""
        due = []
        for partition in live:
            if (stream := next(iter(partition.unsaved), None)) is not None:
                first_offset, since, _ = partition.unsaved[stream]
                overdue = partition.position - first_offset > self._settings.replay_rows
                if overdue or (self._allowance > 0 and since <= changed_before):
                    due.append((since, partition.number, stream))
        if not due:
            return None
        _, number, stream = min(due)
        return self._owned[number], stream
