"""One membership of the consumer group: the Faust app and its agent, until a stop or a failure."""

import asyncio
import logging
import time
from collections.abc import AsyncIterable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any

from driftline.kafka.topics import CHANGELOG, ROWS, topic_name
from driftline.settings.kafka import KafkaSettings
from driftline.settings.worker import WorkerSettings
from driftline.worker.credentials import credentials
from driftline.worker.engine import Engine, Member
from driftline.worker.health import Health
from driftline.worker.internals import App, Fetch
from driftline.worker.transactions import Interrupted, InterruptedWaitError

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1
LEAVE_SECONDS = 3
DOUBTFUL_SECONDS = 5
SILENT_SECONDS = 30
REBALANCE_SECONDS = 90
BLOCKED_SECONDS = 60


class Membership:
    def __init__(
        self,
        kafka: KafkaSettings,
        settings: WorkerSettings,
        engine: Engine,
        health: Health,
        stop: Event,
    ) -> None:
        self._engine, self._health, self._stop = engine, health, stop
        self._thread = ThreadPoolExecutor(1)  # So one step, commit or recovery runs at a time.
        self._failure: BaseException | None = None
        self._calls, self._called_at = 0, time.monotonic()
        self._reported: set[tuple[Any, int]] = set()
        hosts = [address.rpartition("://")[2] for address in (kafka.bootstrap or "").split(",")]
        self._app = App(
            kafka.name,
            self,
            topic_name(kafka, ROWS),
            topic_name(kafka, CHANGELOG),
            broker=[f"kafka://{host.strip()}" for host in hosts],
            broker_client_id="driftline",
            broker_credentials=credentials(kafka),
            broker_session_timeout=settings.session_seconds,
            broker_heartbeat_interval=min(0.5, settings.session_seconds / 4),
            loop=asyncio.get_running_loop(),
        )
        self._app.agent(self._app.rows, name="predict")(self._predict)
        self._app.on_partitions_revoked.connect(self._hand_over)

    async def run(self) -> None:
        """Returns once stopped and handed over, or raises what went wrong."""
        starting = asyncio.ensure_future(self._app.start())
        try:
            while not self._ending():
                await asyncio.sleep(TICK_SECONDS)
                if starting.done():
                    starting.result()
                if error := self._app.failure:
                    self.fail(error)
                self._check_progress()
                self._engine.topic_ids.watch()
                self._health.state = self._state()
                self._engine.observe(self._app.ends)
                if not self._calls:  # Snapshots fall due while no rows come, too.
                    await self._call(self._engine.commit, counts=False)
                    self._health.beat()
            self._health.state = "leaving"
            await self._hand_over()
        finally:
            await self._call(self._engine.forget)
            failure = self._failure  # Whatever goes wrong from here on is only the leaving.
            await self._app.leave(LEAVE_SECONDS)
            self._thread.shutdown()
        if failure:
            raise failure

    async def _predict(self, fetches: AsyncIterable[Fetch]) -> None:
        async for epoch, spans in fetches:
            if epoch == self._app.restored:  # An earlier one's rows will be fetched again.
                await self._call(self._engine.process, spans, self._outdated(epoch))
                self._app.unfinished -= epoch == self._app.restored

    async def _hand_over(self, *_: Any, **__: Any) -> None:
        await self._call(self._engine.hand_over)

    def step_rows(self) -> int:
        return self._engine.step.rows

    def lanes(self) -> int:
        return self._engine.lanes

    async def claim(self, epoch: int, numbers: list[int], member: Member) -> dict[int, int]:
        if not numbers:
            log.info("Standing by: others have all the partitions.", extra={"event": "standing by"})
            await self._call(self._engine.forget)
            self._engine.identity.confirmed.set()  # The others have judged the streams.
            return {}
        return await self._call(self._engine.claim, numbers, member, self._outdated(epoch)) or {}

    def apply(self, records: Iterable[tuple[int, bytes | None, bytes | None]]) -> None:
        self._engine.store.apply(records)

    async def restore(self, epoch: int, kept: dict[int, range]) -> dict[int, int]:
        if self._outdated(epoch)():
            return {}
        return await self._call(self._engine.restore, kept) or {}

    def fail(self, error: BaseException) -> None:
        self._failure = self._failure or error

    def _ending(self) -> bool:
        return self._stop.is_set() or self._failure is not None

    def _outdated(self, epoch: int) -> Interrupted:
        def outdated() -> bool:
            self._health.beat()  # The engine asks between its steps, and while it waits.
            return self._ending() or epoch != self._app.epoch

        return outdated

    async def _call(self, method: Callable[..., Any], *arguments: Any, counts: bool = True) -> Any:
        """Faust must see no error: it would skip the event and go on with half-updated streams."""

        def guarded() -> Any:
            try:
                return method(*arguments)
            except InterruptedWaitError:
                return None
            except Exception as error:
                self._engine.forget()
                self.fail(error)
                return None

        self._calls += 1
        try:
            return await asyncio.shield(asyncio.wrap_future(self._thread.submit(guarded)))
        finally:
            self._calls -= 1
            self._called_at = time.monotonic() if counts else self._called_at

    def _state(self) -> str:
        app = self._app
        if self._standing_by():
            return "standing by"
        if self._blocked():
            return "blocked"
        if not app.live:
            return "recovering"
        return "waiting for Kafka" if self._silence() > DOUBTFUL_SECONDS else "running"

    def _standing_by(self) -> bool:
        return bool(self._app.unassigned and not self._app.rebalancing and self._app.epoch)

    def _blocked(self) -> list[tuple[Any, int]]:
        limit = time.monotonic() - BLOCKED_SECONDS
        return [(tp, offset) for tp, (offset, since) in self._app.blocked.items() if since < limit]

    def _silence(self) -> float:
        return 0 if self._calls else time.monotonic() - max(self._app.heard_at, self._called_at)

    def _check_progress(self) -> None:
        app = self._app
        for tp, offset in self._blocked():
            if (tp, offset) not in self._reported:
                self._reported.add((tp, offset))
                log.warning(
                    "An open transaction has blocked partition %d of %s at offset %d for %d s. If "
                    "it hangs, end it with kafka-transactions.sh: find-hanging, then abort.",
                    *(tp.partition, tp.topic, offset, BLOCKED_SECONDS),
                    extra={"event": "blocked", **tp._asdict(), "offset": offset},
                )
        silence = 0 if self._standing_by() else self._silence()
        if silence > (SILENT_SECONDS if app.live else REBALANCE_SECONDS):
            doing = "Kafka has not answered" if app.live else "The recovery has not advanced"
            self.fail(ConnectionError(f"{doing} for {silence:.0f} s"))
