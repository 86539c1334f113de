"""A topic's committed records, as lines of JSON."""

import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

from pydantic_core import to_json

from driftline.errors import DriftlineError, RejectedError
from driftline.kafka.clients import connect, explained
from driftline.kafka.codec import Codec
from driftline.kafka.dead_letters import OWN_HEADERS
from driftline.kafka.reader import Reader
from driftline.kafka.topics import DEAD_LETTERS, OUTPUTS, ROWS, partition_counts, topic_name
from driftline.settings.kafka import KafkaSettings


def tail(kafka: KafkaSettings, topic: str, follow: bool) -> Iterator[bytes]:
    """Batches of lines, from the topic's start. `topic` is NAME.KIND, or only KIND."""
    name, _, kind = topic.rpartition(".")
    if kind not in (kinds := (ROWS, *OUTPUTS)):
        raise DriftlineError(f"Cannot read {topic!r}. The topics are: {', '.join(kinds)}.")
    topic = topic if name else topic_name(kafka, kind)
    describe = _letter if kind == DEAD_LETTERS else partial(_record, Codec(kafka, kind))
    with explained(f"Cannot read {topic}"), closing(_open(kafka, topic, follow)) as reader:
        for batch in iter(reader.poll, None) if follow else reader.until(reader.ends()):
            lines = (to_json(describe(message), inf_nan_mode="strings") for message in batch)
            yield b"".join(line + b"\n" for line in lines)


def _open(kafka: KafkaSettings, topic: str, patient: bool) -> Reader:
    """A worker that was started a moment ago has yet to create its topics."""
    if patient:
        admin, deadline = connect(kafka), time.monotonic() + kafka.connect_seconds
        while not partition_counts(admin, [topic]) and time.monotonic() < deadline:
            time.sleep(0.2)
    return Reader(kafka, [topic])


def _record(codec: Codec, message: Any) -> dict[str, Any]:
    try:
        record = codec.decode(message.value())
    except RejectedError as reason:
        record = {"error": str(reason), "value_base64": _base64(message.value())}
    if "stream" not in record:
        return {"stream": _text(message.key()), **record}
    if (key := _text(message.key())) != record["stream"]:  # A prediction has its event's.
        record["key"] = key
    if headers := message.headers():
        record["headers"] = {name: _text(content) for name, content in headers}
    return record


def _letter(message: Any) -> dict[str, Any]:
    headers = dict(message.headers() or ())
    said: dict[str, Any] = {name: _text(headers.get(name)) for name in OWN_HEADERS}
    return said | {
        **{name: int(said[name]) for name in ("partition", "offset") if said[name]},
        "truncated": "truncated" in headers,
        "key": _text(message.key()),
        "value_base64": _base64(message.value()),
    }


def _text(content: bytes | None) -> str | None:
    return None if content is None else content.decode(errors="backslashreplace")


def _base64(content: bytes | None) -> str | None:
    return None if content is None else b64encode(content).decode()
