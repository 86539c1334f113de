"""A feed is one topic of the user's, and makes each message a row, a dead letter or a count."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from confluent_kafka import TIMESTAMP_NOT_AVAILABLE, Message

from driftline.batch import RowBatch
from driftline.errors import RejectedError
from driftline.intake.audit import Audit
from driftline.intake.decoders import Decoder, decode_key
from driftline.intake.fields import Fields
from driftline.kafka.batch_codec import encode_rows
from driftline.kafka.clients import MESSAGE_BYTES
from driftline.kafka.codec import Codec
from driftline.kafka.dead_letters import Headers, Origin, dead_letter, origin_of, original_headers
from driftline.kafka.forwarding import size_of, to_row
from driftline.kafka.topics import DEAD_LETTERS, ROWS
from driftline.labels.turns import AT_ONCE
from driftline.reading.changes import Changes, Event
from driftline.reading.envelopes import NO_VALUE
from driftline.reading.flatten import Leaves
from driftline.records import Row

SKIPPED = "skipped"
"""The kind of a parcel that goes to no topic, and is only counted."""


class Parcel(NamedTuple):
    """What one message became."""

    offset: int
    time: int
    kind: str
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]] = ()
    reason: str = ""
    """Why it is SKIPPED."""
    id: str | None = None
    timestamp: int | None = None
    """These two are a row's or a label's, and the second is its message's."""


class _Draft(NamedTuple):
    """A message that has been read, and whose row has yet to be encoded."""

    feed: "Feed"
    origin: Origin
    stream: str
    row: Row


class Feed:
    def __init__(
        self, topic: str, decoder: Decoder, changes: Changes, fields: Fields, largest: int
    ) -> None:
        self.topic, self.audit = topic, Audit(topic, fields.names(), changes.advice)
        self._decoder, self._changes, self._fields = decoder, changes, fields
        self._largest, self.gave_label = largest, False

    def read(self, message: Message, origin: Origin) -> _Draft | Parcel:
        value, headers = message.value(), _headers(message)
        if value is not None and len(value) > self._largest:
            raise RejectedError(
                f"The value has {len(value)} bytes; max_source_bytes is {self._largest}."
            )
        record = NO_VALUE if value is None else self._decoder.decode(value, headers)
        place = f"{origin.topic}:{origin.partition}:{origin.offset}"
        op = (dict(headers).get("__op") or b"").decode("latin-1") if headers else None
        event = self._changes.read(
            record, place, lambda: decode_key(message.key(), headers, self._decoder), op
        )
        values = self._fields.opened(event.values)
        if event.values or not event.skipped:
            self.audit.saw(values)
        if event.skipped:
            return Parcel(message.offset() or 0, AT_ONCE, SKIPPED, None, None, reason=event.skipped)
        stream, row = row_of(event, values, self._fields, place, origin.timestamp)
        return _Draft(self, origin, stream, row)


def row_of(
    event: Event, values: Leaves, fields: Fields, place: str, timestamp: int | None
) -> tuple[str, Row]:
    """The stream's name and its row. `values` are the event's, as `fields` opened them."""
    stream, row = fields.row(values, event.id or place, timestamp)
    if event.is_label and row.features is not None:
        row = Row(row.id, None, row.label)
    elif row.features and (hidden := {*event.key_fields, *event.metadata}):
        features = {name: value for name, value in row.features.items() if name not in hidden}
        row = Row(row.id, features, row.label, row.time)
    return stream, row


def route(feeds: Mapping[str, Feed], codec: Codec, messages: Sequence[Message]) -> list[Parcel]:
    """What each message becomes. `codec` is that of NAME.rows."""
    read = [_read(feeds, message) for message in messages]
    rows = RowBatch.of([draft.row for draft in read if isinstance(draft, _Draft)])
    values = iter(encode_rows(codec, rows))
    return [
        _parcel(message, draft, next(values)) if isinstance(draft, _Draft) else draft
        for message, draft in zip(messages, read, strict=True)
    ]


def _read(feeds: Mapping[str, Feed], message: Message) -> _Draft | Parcel:
    """A message of no feed's topic is a resent letter, and is read as if it were where it began."""
    topic, partition, offset = message.topic(), message.partition(), message.offset()
    assert topic and partition is not None and offset is not None
    clock, stamp = message.timestamp()
    timestamp = None if clock == TIMESTAMP_NOT_AVAILABLE or stamp < 0 else stamp
    origin = Origin(topic, partition, offset, timestamp)
    if topic not in feeds:
        origin = origin_of(_headers(message)) or origin
    if not (feed := feeds.get(origin.topic)):
        reason = f"It came from {origin.topic}, which is neither source_topic nor labels_topic."
        return _refusal(None, reason, message, origin)
    try:
        return feed.read(message, origin)
    except RejectedError as error:
        return _refusal(feed, str(error), message, origin)


def _parcel(message: Message, draft: _Draft, value: bytes) -> Parcel:
    feed, origin, stream, row = draft
    key = stream.encode()
    if (size := len(key) + len(value)) > MESSAGE_BYTES:
        reason = f"The row would have {size} bytes; the limit is {MESSAGE_BYTES}."
        return _refusal(feed, reason, message, origin)
    feed.audit.accepted += 1
    feed.gave_label |= row.label is not None
    time = AT_ONCE if row.time is None else row.time
    if origin.timestamp is not None:
        time = min(time, origin.timestamp)  # Nothing happens after it is written.
    headers = _headers(message)
    headers = headers if message.topic() == origin.topic else original_headers(headers)
    headers = [] if row.features is None else to_row(message.key(), headers)
    headers = headers if size + size_of(headers) <= MESSAGE_BYTES else []
    return Parcel(
        message.offset() or 0, time, ROWS, key, value, headers, "", row.id, origin.timestamp
    )


def _refusal(feed: Feed | None, reason: str, message: Message, origin: Origin) -> Parcel:
    if feed:
        feed.audit.refused(reason)
    content = message.key(), message.value(), _headers(message)
    letter = dead_letter(reason, *origin[:3], *content, origin.timestamp)
    return Parcel(message.offset() or 0, AT_ONCE, DEAD_LETTERS, *letter)


def _headers(message: Message) -> Headers:
    try:
        return list(message.headers() or ())  # type: ignore[arg-type]
    except (UnicodeDecodeError, SystemError):  # confluent-kafka, on a name that is not UTF-8.
        return []
