"""What a prediction's message takes over from its event's: the key and the headers."""

import re
from collections.abc import Sequence
from functools import lru_cache

from driftline.kafka.dead_letters import Headers

RowHeaders = Sequence[tuple[str, bytes | None]]

SOURCE_KEY = "driftline.key"
"""The header that carries an event's key through NAME.rows, whose own key names the stream."""
OF_THE_VALUE = re.compile(r"__(?!key_)|apicurio\.value\.|ce[_-]|content[-_]?(type|encoding|length)")
"""These say how to read the event, and would mislead a reader of its prediction."""
CREDENTIAL = re.compile(r"authori[sz]ation|cookie|passw|secret|token|credential|jwt|api[-_.]?key")
HEADER_BYTES = 10
"""The most that Kafka adds to each."""


def to_row(key: bytes | None, headers: RowHeaders) -> Headers:
    """The headers of an event's row."""
    passed = [header for header in headers if _is_passed(header[0])]
    return passed if key is None else [*passed, (SOURCE_KEY, key)]


def to_prediction(headers: RowHeaders) -> tuple[bytes | None, Headers]:
    """From a row's headers: its event's key, if it had one, and its prediction's headers."""
    return dict(headers).get(SOURCE_KEY), to_row(None, headers)


def size_of(headers: Headers) -> int:
    return sum(len(name.encode()) + len(content or b"") + HEADER_BYTES for name, content in headers)


@lru_cache(1_024)
def _is_passed(name: str) -> bool:
    name = name.lower()
    return not (name == SOURCE_KEY or OF_THE_VALUE.match(name) or CREDENTIAL.search(name))
