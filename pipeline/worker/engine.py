"""A worker's partitions, from their recovery to their hand-over.

One thread calls it, but for `observe`, which only reads.
"""

import logging
import time
from collections.abc import Sequence
from functools import partial
from math import inf
from threading import Event
from typing import NamedTuple

from driftline.errors import StateError
from driftline.kafka.codec import SCHEMA_FILES, Codec
from driftline.kafka.topic_ids import TopicIds, made_anew
from driftline.kafka.topics import CHANGELOG, KINDS, ROWS, topic_name
from driftline.settings.kafka import KafkaSettings
from driftline.settings.worker import WorkerSettings
from driftline.training.steps import Steps
from driftline.worker.checkpoints import Checkpoints
from driftline.worker.identity import Identity
from driftline.worker.partition import Partition
from driftline.worker.partition_state import Message, Shared
from driftline.worker.scheduling import STEP_OUTPUT_BYTES, STEP_SECONDS, SnapshotBudget, StepSize
from driftline.worker.store import Store
from driftline.worker.streams import Streams
from driftline.worker.telemetry import Telemetry
from driftline.worker.transactions import Interrupted, Transactions

log = logging.getLogger(__name__)

HAND_OVER_SECONDS = 10


class Span(NamedTuple):
    """The committed messages of a partition from one offset to another."""

    start: int
    end: int
    messages: Sequence[Message]


class Member(NamedTuple):
    """A worker's place in one generation of the group."""

    name: str
    generation: int
    metadata: bytes
    """The same, as librdkafka takes it."""


class Engine:
    def __init__(
        self,
        kafka: KafkaSettings,
        settings: WorkerSettings,
        steps: Steps,
        identity: Identity,
        transactions: Transactions,
        telemetry: Telemetry,
        stop: Event,
    ) -> None:
        self.store, self.partitions = Store(), identity.fixed["partitions"]
        self._settings, self._steps, self._transactions = settings, steps, transactions
        self._topics = {kind: topic_name(kafka, kind) for kind in KINDS}
        self.topic_ids = TopicIds(kafka, [self._topics[ROWS], self._topics[CHANGELOG]])
        self.identity = identity
        numbers = steps.settings.task == "regression"
        self._codecs = {kind: Codec(kafka, kind, stop, numbers) for kind in SCHEMA_FILES}
        self.step, self._budget = StepSize(), SnapshotBudget(settings)
        self.lanes, self._telemetry = steps.lanes, telemetry
        self._member = Member("", -1, b"")
        self._committed_at = time.monotonic()
        self.forget()

    def forget(self) -> None:
        """Drop all that is in memory, committed or not."""
        self._owned: dict[int, Partition] = {}
        self._parked: dict[int, Partition] = {}
        """Committed and handed over, but the next generation may give them back."""
        self._streams = Streams(self._steps, self.store, self._settings.memory_mb)

    def claim(self, numbers: list[int], member: Member, interrupted: Interrupted) -> dict[int, int]:
        """Begin a recovery, and return the changelogs to read, each with its last offset."""
        last, self._member = self._member, member
        # A partition that was ours in the generation before has had no other writer. Any other is
        # read in full: a tombstone that we missed may be gone by now.
        unbroken = member.name == last.name and 0 <= member.generation - last.generation <= 1
        held, self._owned = self._parked | self._owned, {}
        self._parked = {n: held[n] for n in numbers if unbroken and n in held}
        self._streams.keep_only(self._parked)
        self.store.db.execute(
            f"DELETE FROM chunks WHERE partition NOT IN ({', '.join(map(str, self._parked))})"
        )
        self._group_offsets = self._transactions.settled_offsets(numbers, interrupted)
        return self._transactions.write_barriers([n for n in numbers if n not in self._parked])

    def restore(self, kept: dict[int, range]) -> dict[int, int]:
        """End a recovery, and return the offset from which to read each partition's rows.

        `kept` has the offsets that Kafka still holds.
        """
        shared = Shared(
            self._settings, self.partitions, self._topics, self._codecs, self.store, self._streams
        )
        self._owned, self._parked = self._parked, {}
        read = sorted(kept.keys() - self._owned.keys())
        for number in read:
            self._owned[number] = self._recover(number, shared, kept[number])
        if not self.identity.has_record:
            self._streams.check_fit(
                (number, stream)
                for number, partition in self._owned.items()
                for stream in self.store.streams(number)
                if stream not in partition.quarantine.reasons
            )
        if any(partition.has_models() for partition in self._owned.values()):
            self.identity.store(self._transactions)
        self.identity.confirmed.set()
        owned = sorted(self._owned)
        facts = {"event": "ready", "partitions": owned, "read": read}
        log.info("Ready: partitions %s, of which %s from the changelog.", owned, read, extra=facts)
        return {number: partition.position for number, partition in self._owned.items()}

    def process(self, fetched: dict[int, Span], interrupted: Interrupted) -> None:
        """Process a fetch and commit it. If interrupted, the partitions must be handed over."""
        if interrupted() or not fetched.keys() <= self._owned.keys():
            return
        for number, span in fetched.items():
            if span.start != self._owned[number].position:
                raise ConnectionError(f"A fetch of partition {number} was lost")
        spans = dict(fetched)
        while spans:
            self._steps.await_compiler(interrupted)
            if interrupted():
                return
            self._step(spans)
            is_due = time.monotonic() - self._committed_at > STEP_SECONDS
            if spans and (is_due or self._output_bytes() > STEP_OUTPUT_BYTES):
                self.commit()
        self.commit()

    def observe(self, ends: dict[int, int]) -> None:
        """Set the gauges. `ends` has the partitions' last known end offsets."""
        owned, telemetry = self._owned.copy(), self._telemetry
        for number in range(self.partitions):
            lag = ends.get(number, 0) - owned[number].position if number in owned else 0
            telemetry.lag.labels(number).set(max(lag, 0))
        for name, count in {
            "all": sum(len(p.checkpoints.cursors) for p in owned.values()),
            "quarantined": sum(len(p.quarantine.reasons) for p in owned.values()),
            "in_memory": len(self._streams),
        }.items():
            telemetry.streams.labels(name).set(count)

    def commit(self) -> None:
        """Commit what is new, with the snapshots that are due."""
        now = time.monotonic()
        self._budget.earn(seconds=now - self._committed_at)
        self._committed_at = now
        while self._commit(now):
            pass

    def hand_over(self) -> None:
        """Snapshot while our generation is still valid, so that the next owner replays nothing."""
        deadline = time.monotonic() + HAND_OVER_SECONDS
        while self._commit(now=inf) and time.monotonic() < deadline:
            pass
        self._budget.clear()
        self._parked, self._owned = self._parked | self._owned, {}

    def _recover(self, number: int, shared: Shared, offsets: range) -> Partition:
        """A partition whose changelog has been read, if that agrees with its rows' topic."""
        checkpoints, rows = Checkpoints(self.store, number, self.identity.fixed), self._topics[ROWS]
        stored_ids, checkpoints.topic_ids = checkpoints.topic_ids, self.topic_ids.ids
        anew = made_anew(stored_ids, checkpoints.topic_ids, home=self._topics[CHANGELOG])
        if anew or offsets.stop < checkpoints.committed:
            partition = Partition(number, shared, checkpoints, earliest=0)
            is_the_same = (
                stored_ids == checkpoints.topic_ids
            )  # Then what is left of it has been read.
            partition.start_anew(
                offsets.stop if is_the_same else offsets.start,
                f"Partition {number} of {rows} was {'truncated' if is_the_same else 'made anew'}, "
                "and has lost any rows that were not yet in a snapshot.",
            )
            return partition
        if (group_offset := self._group_offsets[number]) > checkpoints.committed:
            raise StateError(
                f"The group is at offset {group_offset} of partition {number}, but the "
                f"changelog's models are at {checkpoints.committed}. Restore the changelog, move "
                "the group's offset back, or start again under another --name."
            )
        return Partition(number, shared, checkpoints, offsets.start)

    def _step(self, spans: dict[int, Span]) -> None:
        """Take the next rows off a partition for each lane, so that their streams share steps."""
        started, numbers = time.monotonic(), list(spans)[: self.lanes]
        share, jobs, messages = -(-self.step.rows // len(numbers)), [], list[Message]()
        for number in numbers:
            _, end, waiting = spans[number]
            now, later = waiting[:share], waiting[share:]
            if later:
                spans[number] = Span(later[0].offset, end, later)
            else:
                del spans[number]
            jobs.append(partial(self._owned[number].take, now, later[0].offset if later else end))
            messages += now
        before = self._output_bytes()
        self._steps.together(jobs)
        self._streams.shed()
        self._budget.earn(input_bytes=sum([len(message.value or b"") for message in messages]))
        streams, seconds = len({message.key for message in messages}), time.monotonic() - started
        self.step.adapt(len(messages), streams, seconds, self._output_bytes() - before)

    def _output_bytes(self) -> int:
        return sum(partition.outbox.output_bytes for partition in self._owned.values())

    def _commit(self, now: float) -> bool:
        """One transaction. True if it was too full for a snapshot that is due."""
        # A replaying partition is left out: its offset must not move back.
        live = [partition for partition in self._owned.values() if not partition.replaying]
        room = self._settings.snapshot_bytes
        while (due := self._budget.next_due(live, now)) and room > 0:
            self._budget.spend(size := due[0].snapshot(due[1]))
            room -= size
        if work := [(p.number, p.position, outgoing) for p in live if (outgoing := p.drain())]:
            if any(partition.has_models() for partition in live):
                self.identity.store(self._transactions)
            with self._telemetry.commits.time():
                self._transactions.commit(work, self._member.metadata)
            for partition in live:
                self._telemetry.add(partition.outbox.counts)
                partition.outbox.counts.clear()
        return due is not None
