"""Follows a live pipeline. It joins no group and writes nothing.

One thread reads Kafka, and may block there. Another keeps the streams, so they can be loaded during
an outage. After any trouble the pipeline is read anew, while the last replica goes on answering.
"""

import asyncio
import logging
import time
from concurrent.futures import Future
from contextlib import suppress
from http import HTTPStatus
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Event, Semaphore, Thread
from typing import Any

from driftline.errors import DriftlineError
from driftline.kafka.clients import explained
from driftline.kafka.codec import Codec
from driftline.kafka.topics import ROWS
from driftline.serving.exported import Resolver
from driftline.serving.mirror import Mirror
from driftline.serving.replica import Replica
from driftline.serving.source import RefusedError, Source
from driftline.serving.updates import ChangedError, Update, Updates
from driftline.settings.kafka import KafkaSettings
from driftline.settings.source import DEFAULT_STREAM
from driftline.settings.worker import WorkerSettings
from driftline.stream import Stream
from driftline.training.steps import Steps

log = logging.getLogger(__name__)

WARM_STREAMS = 16
"""This many are loaded before any request asks for them."""
PAUSE_SECONDS, LOAD_SECONDS = 1, 30
STARTING = "It is reading the pipeline, or waiting for its first row."
CUT_OFF = "Kafka does not answer."


class Follower(Source):
    def __init__(self, kafka: KafkaSettings, worker: WorkerSettings, resolve: Resolver) -> None:
        super().__init__()
        self._kafka, self._worker, self._resolve = kafka, worker, resolve
        self.trouble = STARTING
        self._said: str | None = None
        self._misfit: str | None = None
        self._replica: Replica | None = None
        self._reading: tuple[Updates, Mirror] | None = None
        self._asks = SimpleQueue[tuple[str, Future[Stream]]]()
        self._news = SimpleQueue[tuple[Updates, Update] | Exception | None]()
        """None only wakes the thread."""
        self._room = Semaphore(2)

    def run(self, stop: Event) -> None:
        self._codec = Codec(self._kafka, ROWS, stop)
        (reader := Thread(target=self._read, args=[stop], daemon=True)).start()
        try:
            while not stop.is_set():
                self._answer()
                with suppress(Empty):
                    if isinstance(news := self._news.get(timeout=0.2), Exception):
                        raise news
                    if news:
                        self._take(*news, stop)
                        self._room.release()
        finally:
            stop.set()
            self._room.release()
            reader.join(PAUSE_SECONDS)

    async def find(self, name: str | None) -> Stream:
        replica = self._replica
        assert replica
        cursors, wanted = replica.mirror.cursors, DEFAULT_STREAM if name is None else name
        if copy := replica.copies.get(wanted):
            copy.used_at = time.monotonic()
            return copy.stream
        if name is None and cursors and wanted not in cursors:
            message = "The pipeline has no default stream. Set stream_by, or add ?stream=NAME."
            raise RefusedError(HTTPStatus.NOT_FOUND, message)
        if wanted not in cursors:
            return replica.newcomer
        self._asks.put((wanted, answer := Future[Stream]()))
        self._news.put(None)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(answer), LOAD_SECONDS)
        except TimeoutError:
            raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "The stream is loading.") from None

    def made_at(self, name: str | None = None) -> float:
        replica = self._replica
        assert replica
        cursor, commits = replica.mirror.cursors.get(name or DEFAULT_STREAM), replica.commits
        own = cursor and commits.get(cursor.partition)
        return own.time if own else max(commit.time for commit in commits.values())

    def _read(self, stop: Event) -> None:
        while not stop.is_set():
            try:
                with explained(f"Cannot read the pipeline {self._kafka.name}"):
                    for update in (updates := Updates(self._kafka)):
                        self._room.acquire()
                        if stop.is_set():
                            return
                        self._news.put((updates, update))
                        if updates.is_cut_off():
                            self._note(CUT_OFF)
                        else:
                            self._note(None if update.is_whole else STARTING)
            except ChangedError:
                log.info("The pipeline has changed, and is read anew.")
            except DriftlineError as error:
                self._note(str(error))
                stop.wait(PAUSE_SECONDS)
            except Exception as error:
                self._news.put(error)
                return

    def _note(self, trouble: str | None) -> None:
        if trouble not in (self._said, None, STARTING):
            log.warning("%s The server keeps trying.", trouble)
        self._said = trouble
        self.trouble = trouble or self._misfit or (None if self._replica else STARTING)

    def _take(self, updates: Updates, update: Update, stop: Event) -> None:
        if not self._reading or self._reading[0] is not updates:
            if self._reading and not self._is_served(self._reading[1]):
                self._reading[1].close()
            self._reading, self._misfit = (updates, Mirror(updates.partitions)), None
        if self._misfit:
            return
        mirror = self._reading[1]
        mirror.add_rows(update.rows)
        mirror.add_records(update.records)
        if update.is_whole and not self._is_served(mirror):
            self._replace(mirror, updates.settings())
        elif update.is_whole and update.records and self._replica:
            for _ in self._replica.catch_up():
                self._answer()
                if stop.is_set():
                    return

    def _is_served(self, mirror: Mirror) -> bool:
        return self._replica is not None and self._replica.mirror is mirror

    def _replace(self, mirror: Mirror, settings: dict[str, Any]) -> None:
        old = self._replica
        try:
            steps = Steps(self._resolve(settings))
            new = Replica(mirror, steps, self._codec, self._worker, self.turns)
        except DriftlineError as error:
            if not old:
                raise
            self._misfit = f"The pipeline has changed, and cannot be followed. {error}"
            log.error("%s", self._misfit)
            return
        used = sorted(old.copies, key=lambda name: -old.copies[name].used_at) if old else []
        for name in islice(dict.fromkeys([*used, *mirror.cursors]), WARM_STREAMS):
            with suppress(RefusedError):
                new.open(name)
            self._answer()
        self._replica, self.settings, self.trouble = new, steps.settings, None
        if old:
            old.close()
        log.info("Following %s, which has %d streams.", self._kafka.name, len(mirror.cursors))

    def _answer(self) -> None:
        """Load the streams that requests are waiting for."""
        for _ in range(self._asks.qsize()):
            name, answer = self._asks.get()
            if self._replica and answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(self._replica.open(name))
                except RefusedError as refusal:
                    answer.set_exception(refusal)
