"""A dead letter is the original message, with headers that say where it was and what is wrong."""

from collections.abc import Iterable
from typing import NamedTuple

from driftline.kafka.clients import MESSAGE_BYTES

Headers = list[tuple[str, bytes | None]]

OWN_HEADERS = ("reason", "topic", "partition", "offset", "truncated")
TIMESTAMP = "kafka_timestamp"
"""A header, since a letter with an old timestamp of its own would soon be deleted."""
REASON_CHARACTERS = 1000
KEPT_BYTES = 10_000


class DeadLetter(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Headers


class Origin(NamedTuple):
    """Where and when a message was first written."""

    topic: str
    partition: int
    offset: int
    timestamp: int | None


def dead_letter(
    reason: str,
    topic: str,
    partition: int,
    offset: int,
    key: bytes | None,
    value: bytes | None,
    headers: Iterable[tuple[str, bytes | None]] | None = None,
    timestamp: int | None = None,
) -> DeadLetter:
    """It always fits a topic: of too large a message it keeps the start, and says `truncated`."""
    own: Headers = [
        ("reason", reason[:REASON_CHARACTERS].encode(errors="backslashreplace")),
        ("topic", topic.encode()),
        ("partition", b"%d" % partition),
        ("offset", b"%d" % offset),
    ]
    if timestamp is not None:
        own.append((TIMESTAMP, b"%d" % timestamp))
    kept = own + original_headers(headers)
    size = sum(len(name.encode()) + len(content or b"") + 10 for name, content in kept)
    if size + len(key or b"") + len(value or b"") <= MESSAGE_BYTES:
        return DeadLetter(key, value, kept)
    return DeadLetter(
        key and key[:KEPT_BYTES], value and value[:KEPT_BYTES], [*own, ("truncated", b"true")]
    )


def original_headers(headers: Iterable[tuple[str, bytes | None]] | None) -> Headers:
    own = (*OWN_HEADERS, TIMESTAMP)
    return [(name, content) for name, content in headers or () if name not in own]


def origin_of(headers: Headers) -> Origin | None:
    """None unless these are the headers of a letter that holds its whole message."""
    said = {name: content or b"" for name, content in headers}
    try:
        timestamp = int(said[TIMESTAMP]) if TIMESTAMP in said else None
        place = said["topic"].decode(), int(said["partition"]), int(said["offset"])
    except (KeyError, ValueError):
        return None
    return None if "truncated" in said else Origin(*place, timestamp)
