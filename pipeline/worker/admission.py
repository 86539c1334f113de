"""Decides whether a message of NAME.rows is a row, and of which stream, from the message alone."""

from driftline.batch import RowBatch
from driftline.errors import RejectedError
from driftline.kafka.batch_codec import decode_rows
from driftline.kafka.codec import Codec
from driftline.kafka.topics import partition_of
from driftline.settings.source import DEFAULT_STREAM

KEY_BYTES = 1_000
ID_CHARACTERS = 10_000


def stream_of(key: bytes | None, partition: int, partitions: int) -> str:
    """A stream lives in one partition: anywhere else it would get a second model."""
    if key is None:
        if partitions > 1:
            raise RejectedError(
                f"The message has no key. With {partitions} partitions, a key must name its "
                f"stream; use {DEFAULT_STREAM!r} if there is only one."
            )
        return DEFAULT_STREAM
    if len(key) > KEY_BYTES:
        raise RejectedError(f"The key has {len(key)} bytes, and the limit is {KEY_BYTES}.")
    try:
        name = key.decode()
    except UnicodeDecodeError:
        raise RejectedError("The key is not UTF-8.") from None
    if (home := partition_of(key, partitions)) != partition:
        raise RejectedError(
            f"The message is in partition {partition}, but its key belongs in {home}. Partition "
            "as Java's clients do: with librdkafka, set partitioner=murmur2."
        )
    return name


def rows_of(
    values: list[bytes | None], codec: Codec, most_bytes: int
) -> tuple[RowBatch, dict[int, str]]:
    """A row for each value, and by position the reason why any of them is refused."""
    too_large = {
        at: f"The value has {len(value)} bytes; max_record_bytes is {most_bytes}."
        for at, value in enumerate(values)
        if value and len(value) > most_bytes
    }
    batch, unread = decode_rows(
        codec, [None if at in too_large else v for at, v in enumerate(values)]
    )
    long_ids = {
        at: f"The id has {len(id)} characters, and the limit is {ID_CHARACTERS}."
        for at, id in enumerate(batch.ids.tolist())
        if id and len(id) > ID_CHARACTERS
    }
    return batch, long_ids | unread | too_large
