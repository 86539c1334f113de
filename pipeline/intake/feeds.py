"""A feed is one topic of the user's, and makes each message a row or a dead letter."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from confluent_kafka import TIMESTAMP_NOT_AVAILABLE, Message

from pipeline.errors import RejectedError
from pipeline.intake.audit import Audit
from pipeline.intake.decoders import Decoder
from pipeline.intake.fields import Fields
from pipeline.wire.clients import MESSAGE_BYTES
from pipeline.wire.codec import Codec
from pipeline.wire.dead_letters import Headers, Origin, dead_letter, origin_of
from pipeline.wire.flatten import leaves
from pipeline.wire.topics import DEAD_LETTERS, ROWS

AT_ONCE = -(2**63)
"""The time of what has none, and so need not wait its turn."""


class Parcel(NamedTuple):
    """What one message became."""

    offset: int
    time: int
    kind: str
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]] = ()


class Feed:
    def __init__(
        self, topic: str, decoder: Decoder, fields: Fields, codec: Codec, largest: int
    ) -> None:
        self.topic, self.audit = topic, Audit(topic, fields.names())
        self._decoder, self._fields, self._codec, self._largest = decoder, fields, codec, largest
        self.gave_label = False

    def parcel(self, message: Message, offset: int, origin: Origin) -> Parcel:
        try:
            key, row, time = self._row(message.value(), _headers(message), origin)
        except RejectedError as reason:
            self.audit.refused(str(reason))
            return _refusal(str(reason), message, offset, origin)
        self.audit.accepted += 1
        if time is not None and origin.timestamp is not None:
            time = min(time, origin.timestamp)  # A date far ahead must not hold up its partition.
        return Parcel(offset, AT_ONCE if time is None else time, ROWS, key, row)

    def _row(
        self, value: bytes | None, headers: Headers, origin: Origin
    ) -> tuple[bytes, bytes, int | None]:
        if value is None:
            raise RejectedError("The message is a tombstone: it has no value.")
        if len(value) > self._largest:
            raise RejectedError(
                f"The value has {len(value)} bytes; max_source_bytes is {self._largest}."
            )
        found = leaves(self._decoder.decode(value, headers))
        self.audit.saw(found)
        place = f"{origin.topic}:{origin.partition}:{origin.offset}"
        stream, row = self._fields.row(found, place, origin.timestamp)
        try:
            key, encoded = stream.encode(), self._codec.encode_row(row)
        except UnicodeEncodeError:
            raise RejectedError("The record has half of a Unicode surrogate pair.") from None
        if (size := len(key) + len(encoded)) > MESSAGE_BYTES:
            raise RejectedError(f"The row would have {size} bytes; the limit is {MESSAGE_BYTES}.")
        self.gave_label |= row.label is not None
        return key, encoded, row.time


def route(feeds: Mapping[str, Feed], message: Message) -> Parcel:
    """A message of no feed's topic is a resent letter, and is read as if it were where it began."""
    topic, partition, offset = message.topic(), message.partition(), message.offset()
    assert topic and partition is not None and offset is not None
    clock, stamp = message.timestamp()
    timestamp = None if clock == TIMESTAMP_NOT_AVAILABLE or stamp < 0 else stamp
    origin = Origin(topic, partition, offset, timestamp)
    if topic not in feeds:
        origin = origin_of(_headers(message)) or origin
    if feed := feeds.get(origin.topic):
        return feed.parcel(message, offset, origin)
    reason = f"It came from {origin.topic}, which is neither source_topic nor labels_topic."
    return _refusal(reason, message, offset, origin)


def _refusal(reason: str, message: Message, offset: int, origin: Origin) -> Parcel:
    content = message.key(), message.value(), _headers(message)
    letter = dead_letter(reason, *origin[:3], *content, origin.timestamp)
    return Parcel(offset, AT_ONCE, DEAD_LETTERS, *letter)


def _headers(message: Message) -> Headers:
    try:
        return list(message.headers() or ())  # type: ignore[arg-type]
    except (UnicodeDecodeError, SystemError):  # confluent-kafka, on a name that is not UTF-8.
        return []
