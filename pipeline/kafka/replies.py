"""A worker's answers to commands. They share one key of the changelog, so compaction clears them.

An answer is some parts of a file, if it has one, and then a verdict in JSON.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from driftline.kafka.dead_letters import Headers

KEY = b"/@reply"
PART_BYTES = 512 * 1024


@dataclass
class Reply:
    refusal: str | None = None
    summary: dict[str, Any] | None = None
    """The stream as the command left it."""
    file: bytes = b""


def records(request: str, reply: Reply) -> Iterator[tuple[bytes, Headers]]:
    for at in range(0, len(reply.file), PART_BYTES):
        yield reply.file[at : at + PART_BYTES], [("part", request.encode())]
    verdict = {"refusal": reply.refusal, "summary": reply.summary, "bytes": len(reply.file)}
    yield json.dumps(verdict).encode(), [("verdict", request.encode())]


class Awaited:
    """Picks the replies to some requests out of the changelog's messages."""

    def __init__(self, requests: list[str]) -> None:
        self.replies: dict[str, Reply] = {}
        self._parts: dict[bytes, list[bytes]] = {request.encode(): [] for request in requests}

    def take(self, message: Any) -> None:
        if message.key() != KEY:
            return
        ((kind, request),) = message.headers()
        if (parts := self._parts.get(request)) is None:
            return
        if kind == "part":
            parts.append(message.value())
            return
        verdict, file = json.loads(message.value()), b"".join(parts)
        reply = Reply(verdict["refusal"], verdict["summary"], file)
        if len(file) != verdict["bytes"]:
            reply = Reply("Kafka compacted the answer before it was read. Try again.")
        self.replies[request.decode()] = reply
