"""All that depends on the insides of Faust, aiokafka and librdkafka, whose versions are pinned.

Faust keeps the assignment, the table's recovery and the agent, and sends and commits nothing. Each
override here prevents a hang, a loss or a stall; tests/worker/test_internals.py has the premises.
"""

import asyncio
import struct
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple, Protocol

import faust
from aiokafka import ConsumerRecord, TopicPartition, errors
from faust.app import base
from faust.tables.recovery import Recovery
from faust.transport.drivers import aiokafka as driver
from mode.threads import WorkerThread

from driftline.worker.batches import mend_fetcher
from driftline.worker.engine import Member, Span

FETCH_ROWS, MOST_FETCH_ROWS, FETCH_BYTES = 20_000, 102_400, 32 * 2**20
POLL_MS = 100


class Fetch(NamedTuple):
    """A whole fetch is one Faust event, because Faust's cost per event is high."""

    epoch: int
    spans: dict[int, Span]


class Owner(Protocol):
    """What Faust reports to. An epoch is one assignment: each rebalance starts another."""

    def step_rows(self) -> int: ...
    def lanes(self) -> int: ...
    async def claim(self, epoch: int, numbers: list[int], member: Member) -> dict[int, int]: ...
    def apply(self, records: Iterable[tuple[int, bytes | None, bytes | None]]) -> None: ...
    async def restore(self, epoch: int, kept: dict[int, range]) -> dict[int, int]: ...
    def fail(self, error: BaseException) -> None: ...


def group_metadata(group: str, generation: int, member: str) -> bytes:
    """librdkafka's opaque group metadata, which has no public constructor."""
    return b"CGMDv2:" + struct.pack("=i", generation) + f"{group}\0{member}\0\1".encode()


class App(faust.App):
    class BootStrategy(base.BootStrategy):
        enable_kafka_producer = False
        enable_web = False

    def __init__(self, group: str, owner: Owner, rows: str, changelog: str, **options: Any) -> None:
        super().__init__(
            group,
            Table=_Table,
            key_serializer="raw",
            value_serializer="raw",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            consumer_auto_offset_reset="none",  # "earliest" would jump over deleted rows.
            stream_buffer_maxsize=1,  # Counted in whole fetches.
            stream_recovery_delay=0,
            stream_wait_empty=False,  # Nothing is ever acknowledged.
            **options,
        )
        self.finalize()
        mend_fetcher(rows)
        self.owner, self.rows = owner, self.topic(rows, acks=False)
        self.rows_topic = rows
        self.restored: int | None = None
        """The epoch whose partitions are restored, and sought to their replay's start."""
        self.unfinished = 0
        """How many of that epoch's fetches the agent has yet to finish."""
        self.heard_at = time.monotonic()
        """When a recovery last advanced, or Kafka last answered a fetch of rows."""
        self.blocked: dict[TopicPartition, tuple[int, float]] = {}
        """The partitions with an open transaction: its offset, and when that was first seen."""
        self.ends: dict[int, int] = {}
        """The end offsets of the rows' partitions, as the last fetch had them."""
        self.transport.Consumer = _Consumer  # type: ignore[misc]
        tables: Any = self.tables
        tables._recovery = _Recovery(self, tables, beacon=tables.beacon, loop=self.loop)
        topic = self.topic(changelog, acks=False, allow_empty=True)
        self.Table("state", changelog_topic=topic, recovery_buffer_size=16)

    @property
    def epoch(self) -> int:
        return self.rebalancing_count

    @property
    def live(self) -> bool:
        return self.restored == self.epoch and not self.rebalancing

    @property
    def failure(self) -> BaseException | None:
        """aiokafka keeps the group's errors for the next fetch, which needs a partition."""
        kafka = getattr(self.consumer._thread, "kafka", None)  # type: ignore[attr-defined]
        group = kafka and kafka._coordinator
        return self.crash_reason or (group._pending_exception if group else None)

    def _create_directories(self) -> None:
        """Faust would make folders in the working directory, for stores that we do not use."""

    async def leave(self, seconds: float) -> None:
        """Leave the group and stop. Faust's own stop can wait for ever on a broker that is gone."""
        stopping = asyncio.ensure_future(self.stop())
        await asyncio.wait([stopping], timeout=seconds)
        loop = self.consumer._thread.thread_loop  # type: ignore[attr-defined]
        with suppress(RuntimeError):  # It is closed if all went well.
            loop.call_soon_threadsafe(lambda: [task.cancel() for task in asyncio.all_tasks(loop)])


class _Table(faust.Table):
    def apply_changelog_batch(self, batch: Iterable[Any]) -> None:
        app: Any = self.app
        try:
            app.owner.apply((e.message.partition, e.message.key, e.message.value) for e in batch)
        except Exception as error:  # Faust would log it and go on without these records.
            app.owner.fail(error)


class _Recovery(Recovery):
    async def _wait(self, coro: Any, timeout: Any = None) -> None:
        """After a timeout, Faust would go on to the next stage as if this one had succeeded."""
        await super()._wait(coro)


class _DaemonThread(WorkerThread):
    def start(self) -> None:
        self.daemon = True  # Or a consumer that cannot reach Kafka would keep the process alive.
        super().start()

    def run(self) -> None:
        with suppress(Exception, asyncio.CancelledError):  # The app's crash_reason has the cause.
            super().run()


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    Worker = _DaemonThread
    app: Any

    def _create_worker_consumer(self, transport: Any) -> Any:
        self.kafka, self.fetching = super()._create_worker_consumer(transport), asyncio.Lock()
        self.kafka._isolation_level = "read_committed"  # Faust ties this to its exactly_once.
        self.kafka._fetch_max_wait_ms = POLL_MS  # A seek waits out one poll, and Faust sets 1500.
        self.barriers: dict[int, int] = {}
        self._turns = count()
        return self.kafka

    def on_crash(self, *_: Any, **__: Any) -> None:
        """Faust would print a traceback. The owner sees the crash, and says what it means."""

    async def on_thread_stop(self) -> None:
        try:
            await super().on_thread_stop()
        except asyncio.CancelledError:  # aiokafka lets one escape if a fetch was being retried.
            await self.kafka._client.close()

    async def getmany(self, active_partitions: Any, timeout: float) -> Any:
        # The changelog while recovering, and rows only once this assignment is restored.
        live, rows = self.app.live, self.app.rows_topic
        wanted = [TopicPartition(t, p) for t, p in active_partitions if (t == rows) == live]
        if not wanted:
            return await asyncio.sleep(0.01, {})
        async with self.fetching:
            read = self._read_rows if live else self._read_changelog
            try:
                records = await self.call_thread(self._read, read, wanted, self.app.epoch)
            except Exception as error:
                self.app.owner.fail(error)
                return await asyncio.sleep(0.1, {})
        self.app.unfinished += live and bool(records)
        return records

    async def _read(
        self, read: Callable[..., Awaitable[Any]], wanted: list[TopicPartition], epoch: int
    ) -> Any:
        # Neither error outlasts a rebalance: a partition is not yet sought, or no longer ours.
        with suppress(errors.NoOffsetForPartitionError, errors.IllegalStateError):
            records = await read(wanted, epoch)
            if epoch == self.app.epoch:
                self._note_open_transactions(wanted)
                return records
        return {}

    async def _read_changelog(self, wanted: list[TopicPartition], epoch: int) -> Any:
        """Keep only each key's last record: every commit writes one, and Faust is slow."""
        fetched = await self.kafka.getmany(*wanted, timeout_ms=POLL_MS)
        for tp, records in fetched.items():
            # What follows the barrier is a later owner's, and may be half a transaction.
            last = {r.key: r for r in records if r.offset <= self.barriers.get(tp.partition, -1)}
            fetched[tp] = sorted(last.values(), key=lambda record: record.offset)
            self.app.heard_at = time.monotonic()
        return fetched

    async def _read_rows(self, wanted: list[TopicPartition], epoch: int) -> Any:
        if epoch != self.app.epoch:
            return {}
        # Positions move past markers and aborted rows; records' offsets do not.
        starts = {tp: await self.kafka.position(tp) for tp in wanted}
        messages: dict[TopicPartition, list[Any]] = {tp: [] for tp in wanted}
        # Partitions with a backlog take turns, so that their streams get many rows at once.
        self.app.ends = {tp.partition: self.kafka.highwater(tp) or 0 for tp in wanted}
        behind = deque(
            tp for tp in sorted(wanted) if self.app.ends[tp[1]] - starts[tp] > FETCH_ROWS
        )
        behind.rotate(-next(self._turns) * self.app.owner.lanes())
        waiting = list(behind)[self.app.owner.lanes() :]
        chosen = [tp for tp in wanted if tp not in waiting]
        most, rows, size = min(max(FETCH_ROWS, self.app.owner.step_rows()), MOST_FETCH_ROWS), 0, 0
        while rows < most and size < FETCH_BYTES and epoch == self.app.epoch:
            wait = 3 if rows else POLL_MS
            fetched = await self.kafka.getmany(*chosen, timeout_ms=wait, max_records=most - rows)
            for tp, records in fetched.items():
                messages[tp] += records
                rows += len(records)
                size += sum([len(record.value or b"") for record in records])
            # Rows that come while the agent is busy join this fetch, and so share one commit.
            if not rows or not self.app.unfinished:
                break
        if epoch != self.app.epoch:
            return {}
        ends = {tp: await self.kafka.position(tp) for tp in wanted}
        answered = min(self.kafka.last_poll_timestamp(tp) or 0 for tp in wanted) / 1000
        self.app.heard_at = max(self.app.heard_at, answered - time.time() + time.monotonic())
        if not (moved := [tp for tp in wanted if ends[tp] > starts[tp]]):
            return {}
        self.app.heard_at = time.monotonic()
        spans = {tp.partition: Span(starts[tp], ends[tp], messages[tp]) for tp in moved}
        tp, fetch = moved[0], Fetch(epoch, spans)
        return {tp: [ConsumerRecord(*tp, starts[tp], 0, 0, None, fetch, 0, 0, 0, ())]}

    def _note_open_transactions(self, wanted: list[TopicPartition]) -> None:
        blocked = {}
        for tp in wanted:
            stable = self.kafka.last_stable_offset(tp)
            if stable is not None and stable < self.kafka.highwater(tp):
                seen = self.app.blocked.get(tp)
                blocked[tp] = seen if seen and seen[0] == stable else (stable, time.monotonic())
        self.app.blocked = blocked


class _Consumer(driver.Consumer):
    app: Any
    _thread: _ConsumerThread
    _claimed: tuple[int, list[int]] | None = None

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def on_buffer_full(self, tp: Any) -> None:
        """Let the full queue block the fetcher. Faust's pause can cost a sleep of a second."""

    async def highwaters(self, *changelogs: Any) -> dict[Any, int]:
        """Faust calls this to start a recovery, and to learn how far to read."""
        app, thread = self.app, self._thread
        # Identity first: if the group moves on during the recovery, our commits must fail.
        epoch, generation = app.epoch, app.consumer_generation_id
        name = thread.kafka._coordinator.member_id
        member = Member(name, generation, group_metadata(app.conf.id, generation, name))
        numbers = sorted(tp.partition for tp in changelogs)
        if numbers != sorted(p for t, p in self.assignment() if t == app.rows_topic):
            raise ConnectionError("The rows and the changelog were not assigned alike")
        # Faust waits for a record at the end offset. A transaction's marker is none; a barrier is.
        async with thread.fetching:  # An older fetch must end before Faust seeks.
            thread.barriers = await app.owner.claim(epoch, numbers, member)
            app.tables.changelog_queue.clear()
            app.tables.recovery.buffers.clear()
            for tp in changelogs:
                app.tables.recovery.active_offsets[tp] = None
        self._claimed, app.heard_at = (epoch, numbers), time.monotonic()
        return {tp: thread.barriers.get(tp.partition, -1) + 1 for tp in changelogs}

    async def perform_seek(self) -> None:
        """Faust calls this to end a recovery, and also in the middle of rebalances."""
        app = self.app
        if app.in_recovery or not self._claimed or self._claimed[0] != app.epoch:
            return
        (epoch, numbers), self._claimed = self._claimed, None
        rows = {number: TopicPartition(app.rows_topic, number) for number in numbers}
        first = await self.earliest_offsets(*rows.values())
        end = await self._thread.call_thread(self._thread.kafka.end_offsets, list(rows.values()))
        kept = {number: range(first[tp], end[tp]) for number, tp in rows.items()}
        starts = await app.owner.restore(epoch, kept)
        if starts and epoch == app.epoch:
            await self.seek_wait({rows[number]: start for number, start in starts.items()})
            app.restored, app.unfinished, app.heard_at = epoch, 0, time.monotonic()
