"""Reads a pipeline with none of Driftline's wire code, and compares it with `evaluate`."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from io import BytesIO
from typing import Any

import avro.io
import avro.schema
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from benchmarks.chaos.workers import ROOT
from driftline.batch import in_batches
from driftline.local.evaluate import outputs
from driftline.records import Row
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings

SCHEMAS = {"predictions": "prediction", "metrics": "metrics", "alarms": "alarm"}
Offsets = dict[int, int]


def wait_until(condition: Callable[[], Any], seconds: float = 300, pause: float = 0.1) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(KafkaException):  # A broker may be down.
            if condition():
                return
        time.sleep(pause)
    raise TimeoutError(f"{condition.__qualname__} stayed false for {seconds} s")


class Judge:
    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._client = self._consumer("read_uncommitted")
        self._numbers = range(kafka.partitions or 1)

    def close(self) -> None:
        self._client.close()

    def ends(self, kind: str) -> Offsets:
        ends: Offsets = {}

        def answered() -> bool:
            for at in self._partitions(kind):
                with self._asking() as client:
                    ends[at.partition] = client.get_watermark_offsets(at, 3)[1]
            return True

        wait_until(answered)
        return ends

    def committed(self) -> Offsets:
        """The group's offsets, as a lag tool sees them."""
        with self._asking() as client:
            found = client.committed(self._partitions("rows"), 3)
        return {at.partition: max(at.offset, 0) for at in found}

    def has_reached(self, offsets: Offsets) -> bool:
        return all(offset >= offsets[number] for number, offset in self.committed().items())

    def messages(self, kind: str, isolation: str = "read_committed") -> Iterator[Any]:
        """All of a topic, once the transactions that are open now have ended."""
        unread, deadline = self.ends(kind), time.monotonic() + 600
        with closing(self._consumer(isolation)) as client:
            client.assign(self._partitions(kind))
            while unread:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"Cannot read {kind} up to {unread}")
                batch: list[Any] = client.consume(10_000, 0.05)
                for message in batch:
                    if (error := message.error()) is None:
                        yield message
                    elif error.code() == KafkaError._PARTITION_EOF and (
                        message.offset() >= unread.get(message.partition(), 0)
                    ):
                        unread.pop(message.partition(), None)

    def records(self, kind: str, streams: Container[str]) -> tuple[dict[str, list[Any]], int]:
        """Those streams' records, read with Apache's Avro, and the count of all streams'."""
        text = (ROOT / "schemas" / f"{SCHEMAS[kind]}.avsc").read_text()
        reader, found, total = avro.io.DatumReader(avro.schema.parse(text)), defaultdict(list), 0
        for message in self.messages(kind):
            total += 1
            if (stream := message.key().decode()) in streams:
                body = avro.io.BinaryDecoder(BytesIO(message.value()[10:]))
                found[stream].append(reader.read(body))
        return found, total

    def compare(self, rows: list[tuple[str, Row]], model: ModelSettings) -> dict[str, Counter[str]]:
        """How the streams of `rows`, each ended by a report, differ from an undisturbed run."""
        expected: dict[str, dict[str, list[Any]]] = {kind: defaultdict(list) for kind in SCHEMAS}
        for stream, output in outputs(in_batches(rows), model):
            for kind, by_stream in expected.items():
                by_stream[stream] += map(asdict, getattr(output, kind))
        verdict = {}
        for kind, by_stream in expected.items():
            found, total = self.records(kind, by_stream)
            verdict[kind] = Counter(total=total, expected=0, lost=0, doubled=0, different=0)
            for stream, wanted in by_stream.items():
                verdict[kind].update(differences(wanted, found[stream]))
        return verdict

    @contextmanager
    def _asking(self) -> Iterator[Consumer]:
        try:
            yield self._client
        except KafkaException:  # A consumer that fetches nothing keeps asking a dead leader.
            self._client.close()
            self._client = self._consumer("read_uncommitted")
            raise

    def _partitions(self, kind: str) -> list[TopicPartition]:
        topic = f"{self._kafka.name}.{kind}"
        return [TopicPartition(topic, number, OFFSET_BEGINNING) for number in self._numbers]

    def _consumer(self, isolation: str) -> Consumer:
        return Consumer(
            {
                "bootstrap.servers": self._kafka.bootstrap,
                "group.id": self._kafka.name,  # It never joins or commits.
                "isolation.level": isolation,
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "fetch.wait.max.ms": 50,
                "fetch.queue.backoff.ms": 10,
                "reconnect.backoff.max.ms": 500,
                "log_level": 0,
            }
        )


def differences(wanted: list[Any], found: list[Any]) -> dict[str, int]:
    """Of one stream's records of one kind. Records that are out of order count as different."""

    def places(records: Iterable[Any]) -> Counter[Any]:
        return Counter((record["row"], record.get("kind")) for record in records)

    lost, doubled = places(wanted) - places(found), places(found) - places(wanted)
    if lost or doubled:
        right = {repr(sorted(record.items())) for record in wanted}
        different = sum(repr(sorted(record.items())) not in right for record in found)
    else:
        different = sum(ours != theirs for ours, theirs in zip(wanted, found, strict=True))
    counts = {"lost": lost.total(), "doubled": doubled.total(), "different": different}
    return {"expected": len(wanted), **counts}


def is_exact(verdict: dict[str, Counter[str]]) -> bool:
    return not any(c["lost"] or c["doubled"] or c["different"] for c in verdict.values())
