"""The records that a partition will commit next."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from driftline.kafka import replies
from driftline.kafka.batch_codec import encode_predictions
from driftline.kafka.clients import MESSAGE_BYTES
from driftline.kafka.codec import Codec
from driftline.kafka.dead_letters import Headers, dead_letter
from driftline.kafka.forwarding import RowHeaders, size_of, to_prediction
from driftline.kafka.topics import ALARMS, CHANGELOG, DEAD_LETTERS, METRICS, PREDICTIONS
from driftline.output import Output
from driftline.records import MODEL_ALARM, Alarm
from driftline.worker import telemetry
from driftline.worker.data_log import DataLog
from driftline.worker.store import DiskChunkStore, Store, changelog_key

Outgoing = tuple[str, bytes | None, bytes | None, Headers | None]
"""A kind of topic, a key, a value and headers."""


class Outbox:
    def __init__(
        self,
        partition: int,
        topics: dict[str, str],
        codecs: dict[str, Codec],
        store: Store,
        data_log: DataLog,
    ) -> None:
        self._partition, self._topics, self._codecs, self._store = partition, topics, codecs, store
        self._data_log = data_log
        self.records: list[Outgoing] = []
        self.output_bytes = 0
        """Of the predictions, metrics and alarms among the records."""
        self.counts: telemetry.Counts = defaultdict(float)

    def emit(self, stream: str, output: Output, headers: Sequence[RowHeaders] = ()) -> None:
        """`headers` are those of each prediction's row, if any has some."""
        key, codecs = stream.encode(), self._codecs
        metrics = (
            vars(record)
            | {"so_far": vars(record.so_far), "early": vars(record.early)}
            | {"columns": [*map(vars, record.columns)]}
            for record in output.metrics
        )
        for kind, values in (
            (PREDICTIONS, encode_predictions(codecs[PREDICTIONS], output.predictions)),
            (METRICS, list(map(codecs[METRICS].encode, metrics))),
            (ALARMS, [codecs[ALARMS].encode(vars(alarm)) for alarm in output.alarms]),
        ):
            room = MESSAGE_BYTES - len(key)
            records: list[Outgoing] = [(kind, key, value, None) for value in values]
            if kind == PREDICTIONS and headers:
                records = [
                    self._like_its_event(key, *pair) for pair in zip(values, headers, strict=True)
                ]
            fitting = [record for record in records if len(record[2] or b"") <= room]
            self.records += fitting
            self.output_bytes += sum(map(len, values))
            self.counts["records", kind] += len(fitting)
            if len(fitting) < len(values):
                reason = "This output is too large: shorten the classes' or columns' names."
                for value in (value for value in values if len(value) > room):
                    self.reject(reason, kind, -1, key, value)
        self._data_log.add(stream, output)
        telemetry.count(output, self.counts)

    def _like_its_event(self, stream: bytes, value: bytes, row: RowHeaders) -> Outgoing:
        """With its event's key and headers, unless they would make it too large to send."""
        key, headers = to_prediction(row)
        key = stream if key is None or not self._codecs[PREDICTIONS].keeps_keys else key
        if len(key) + len(value) + size_of(headers) > MESSAGE_BYTES:
            return PREDICTIONS, stream, value, None
        return PREDICTIONS, key, value, headers or None

    def alarm(self, stream: str, row: int, message: str, kind: str = MODEL_ALARM) -> None:
        self.emit(stream, Output(alarms=[Alarm(stream, row, kind, [], message)]))

    def take(self) -> list[Outgoing]:
        records, self.records, self.output_bytes = self.records, [], 0
        return records

    def reject(self, reason: str, kind: str, offset: int, *message: Any) -> None:
        letter = dead_letter(reason, self._topics[kind], self._partition, offset, *message)
        self.records.append((DEAD_LETTERS, *letter))
        self.counts["records", DEAD_LETTERS] += 1

    def reply(self, request: str, reply: replies.Reply) -> None:
        for value, headers in replies.records(request, reply):
            self.records.append((CHANGELOG, replies.KEY, value, headers))

    def log(self, key: bytes, value: bytes | None) -> None:
        self.records.append((CHANGELOG, key, value, None))

    def put(self, stream: str, name: str, value: bytes | None) -> None:
        """Write or delete a record, both in the changelog and in the copy on disk."""
        chunk_store = DiskChunkStore(self._store, self._partition, stream)
        if value is None:
            chunk_store.pop(name, None)
        else:
            chunk_store[name] = value
        self.log(changelog_key(stream, name), value)
