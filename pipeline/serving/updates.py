"""Reads a pipeline's changelog, and the rows that its snapshots lack, in whole commits.

A commit's last record in a partition is its progress, which says how far the rows were processed.
"""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from driftline.kafka.clients import UnavailableError
from driftline.kafka.reader import Reader
from driftline.kafka.topics import CHANGELOG, ROWS, topic_name
from driftline.settings.kafka import KafkaSettings
from driftline.worker.checkpoints import PROGRESS
from driftline.worker.identity import PREFIX as IDENTITY
from driftline.worker.store import changelog_key

PROGRESS_KEY = changelog_key("", PROGRESS)
UNNEEDED = tuple(changelog_key("", name) for name in ("@barrier", "@reply", "@upload-"))
BATCH = 1_000
ROWS_SECONDS = 30
"""Rows that a worker has committed must come within this time."""
OUTAGE_SECONDS = 600
"""After a longer outage, Kafka may have dropped tombstones that were not yet read."""


class ChangedError(Exception):
    """The pipeline has other settings, or goes on from other rows. It must be read anew."""


@dataclass
class Update:
    """Messages of the changelog and of the rows' topic. Once one `is_whole`, all are."""

    records: list[Any] = field(default_factory=list)
    rows: list[Any] = field(default_factory=list)
    is_whole: bool = False
    """Whether the records so far end with whole commits, whose rows have all been given."""


class Updates:
    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka, self._rows_topic = kafka, topic_name(kafka, ROWS)
        self._changelog = Reader(kafka, [topic_name(kafka, CHANGELOG)])
        self.partitions = self._changelog.partitions
        self._progress: dict[int, dict[str, Any]] = {}
        self._identities: dict[bytes, bytes] = {}

    def __iter__(self) -> Iterator[Update]:
        """It never ends but by raising. While there is no news, it gives empty ones."""
        with closing(self._changelog):
            yield from self._past()
            with closing(Reader(self._kafka, [self._rows_topic])) as rows:
                starts = {(self._rows_topic, n): 0 for n in range(self.partitions)} | self._offsets(
                    "start"
                )
                rows.start_at(starts)
                yield from self._rows(rows, is_whole=False)
                yield Update(is_whole=True)
                yield from self._present(rows)

    def settings(self) -> dict[str, Any]:
        """The workers' settings of the model. Call it once an update is whole."""
        return json.loads(next(iter(self._identities.values())))["settings"]

    def is_cut_off(self) -> bool:
        return self._changelog.cut_off_since is not None

    def _past(self) -> Iterator[Update]:
        """Compaction has removed the ends of old commits, so these are not held back."""
        ends, unfinished = self._changelog.ends(), set[int]()
        while unfinished or not self._has_streams() or not self._changelog.has_reached(ends):
            records = []
            for message in self._poll():
                if (key := message.key()).startswith(IDENTITY):
                    self._identities[key] = message.value()
                    if message.value() is None:
                        del self._identities[key]
                    continue
                records.append(message)
                unfinished.add(message.partition())
                if key == PROGRESS_KEY:
                    self._progress[message.partition()] = json.loads(message.value())
                    unfinished.remove(message.partition())
            yield Update(records)

    def _has_streams(self) -> bool:
        return bool(self._identities and self._progress)

    def _present(self, rows: Reader) -> Iterator[Update]:
        held = defaultdict[int, list[Any]](list)
        while True:
            records = []
            for message in self._poll():
                if (key := message.key()).startswith(IDENTITY):
                    raise ChangedError
                held[number := message.partition()].append(message)
                if key == PROGRESS_KEY:
                    progress = json.loads(message.value())
                    if _is_a_break(self._progress.get(number, progress), progress):
                        raise ChangedError
                    self._progress[number] = progress
                    records += held.pop(number)
            yield from self._rows(rows, is_whole=True)
            yield Update(records, is_whole=True)

    def _rows(self, reader: Reader, is_whole: bool) -> Iterator[Update]:
        """Up to the committed offsets, or further."""
        committed, heard_at = self._offsets("committed"), time.monotonic()
        while not reader.has_reached(committed):
            yield Update(rows=(rows := reader.poll(BATCH)), is_whole=is_whole)
            if rows:
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > ROWS_SECONDS:
                raise UnavailableError(f"{self._rows_topic} does not give the committed rows.")

    def _poll(self) -> list[Any]:
        since = self._changelog.cut_off_since
        if since is not None and time.monotonic() - since > OUTAGE_SECONDS:
            raise ChangedError
        messages = self._changelog.poll(BATCH)
        return [m for m in messages if m.key() and not m.key().startswith(UNNEEDED)]

    def _offsets(self, name: str) -> dict[tuple[str, int], int]:
        return {(self._rows_topic, n): progress[name] for n, progress in self._progress.items()}


def _is_a_break(earlier: dict[str, Any], later: dict[str, Any]) -> bool:
    """Whether the rows' topic was truncated or made anew between two commits."""
    is_anew = later.get("topic_ids") != earlier.get("topic_ids")
    return is_anew or later["committed"] < earlier["committed"]
