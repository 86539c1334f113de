"""A Driftline worker and its peer: each one's topics, process and records."""

import json
import uuid
from abc import ABC, abstractmethod
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import fastavro
import psutil
from confluent_kafka.admin import NewTopic

from benchmarks.chaos.workers import Worker
from benchmarks.peers import quix_worker
from benchmarks.peers.scripts import python_for
from benchmarks.speed.workloads import Workload
from driftline.kafka.clients import connect
from driftline.kafka.codec import Codec
from driftline.kafka.topics import PREDICTIONS, ROWS, ensure_topics
from driftline.labels.classes import class_name
from driftline.records import Row
from driftline.settings.kafka import KafkaSettings

PARTITIONS = 4
"""For more than one stream."""


class Contender(ABC):
    input_kind = ROWS

    def __init__(self, bootstrap: str, folder: Path, workload: Workload) -> None:
        partitions = PARTITIONS if workload.streams > 1 else 1
        self.kafka = KafkaSettings(f"speed-{uuid.uuid4().hex[:8]}", bootstrap, partitions)
        self.folder, self.workload = folder, workload
        self.topic = f"{self.kafka.name}.{self.input_kind}"

    @abstractmethod
    def start(self) -> psutil.Popen:
        """On a disk that holds no state."""

    @abstractmethod
    def write(self, stream: str, row: Row) -> bytes:
        """A row's id is a whole number."""

    @abstractmethod
    def read(self, value: bytes) -> tuple[int, Any]:
        """A prediction's id, and its class or number."""

    def _create(self, topics: dict[str, dict[str, str]]) -> None:
        new = [NewTopic(n, self.kafka.partitions or 1, config=c) for n, c in topics.items()]
        admin = connect(self.kafka)
        for created in admin.create_topics(new).values():
            created.result()


class Driftline(Contender):
    def __init__(self, bootstrap: str, folder: Path, workload: Workload, **settings: Any) -> None:
        super().__init__(bootstrap, folder, workload)
        model = workload.model()
        self.settings: dict[str, Any] = {"task": model.task, "device": "cpu", "worker_id": "one"}
        self.settings |= workload.settings | settings
        self._rows, self._predictions = Codec(self.kafka, ROWS), Codec(self.kafka, PREDICTIONS)
        ensure_topics(self.kafka)

    def start(self) -> psutil.Popen:
        return Worker(self.kafka, self.folder / f"{self.kafka.name}.log", **self.settings).process

    def write(self, stream: str, row: Row) -> bytes:
        return self._rows.encode(vars(row))

    def read(self, value: bytes) -> tuple[int, Any]:
        record = self._predictions.decode(value)
        return int(record["id"]), record["prediction"]


class Intake(Driftline):
    """Driftline on a user's topic of JSON events."""

    input_kind = "events"

    def __init__(self, bootstrap: str, folder: Path, workload: Workload) -> None:
        super().__init__(bootstrap, folder, workload, label="label", id="id", stream_by="stream")
        self.settings["source_topic"] = self.topic
        self._create({self.topic: {}})

    def write(self, stream: str, row: Row) -> bytes:
        fields = {"id": row.id, "stream": stream, "label": row.label}
        return json.dumps(fields | dict(row.features or {})).encode()


class Quix(Contender):
    def __init__(self, bootstrap: str, folder: Path, workload: Workload, kind: str) -> None:
        super().__init__(bootstrap, folder, workload)
        self._kind, self._classes, name = kind, list[str](), self.kafka.name
        self._python = python_for(quix_worker.__file__)
        self._row, self._prediction = map(
            fastavro.parse_schema, (quix_worker.ROW, quix_worker.PREDICTION)
        )
        large = {"cleanup.policy": "compact", "max.message.bytes": str(quix_worker.STATE_BYTES)}
        changelog = f"changelog__{name}--{self.topic}--default"
        self._create({self.topic: {}, f"{name}.{PREDICTIONS}": {}, changelog: large})

    def start(self) -> psutil.Popen:
        arguments = (
            self.kafka.bootstrap,
            self.kafka.name,
            self._kind,
            self.folder / uuid.uuid4().hex,
        )
        with (self.folder / f"{self.kafka.name}.log").open("w") as log:
            return psutil.Popen([self._python, "-P", quix_worker.__file__, *arguments], stderr=log)

    def write(self, stream: str, row: Row) -> bytes:
        if (label := class_name(row.label or 0.0)) not in self._classes:
            self._classes.append(label)
        record = vars(replace(row, label=self._classes.index(label))) | {"id": int(row.id or 0)}
        fastavro.schemaless_writer(buffer := BytesIO(), self._row, record)
        return buffer.getvalue()

    def read(self, value: bytes) -> tuple[int, Any]:
        record: Any = fastavro.schemaless_reader(BytesIO(value), self._prediction, None)
        index = record["prediction"]
        return record["id"], None if index is None else self._classes[index]
