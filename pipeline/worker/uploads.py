"""Files on their way to an import, and the templates from which new streams start.

Both go straight to the changelog, in the commit of the message that brought them, so a replay
passes over those messages.
"""

import json
import re
from base64 import b64decode
from collections.abc import Callable, Iterable

from driftline.errors import RejectedError
from driftline.kafka.replies import PART_BYTES
from driftline.records import Features
from driftline.storage.snapshot import DamagedError, checksum
from driftline.worker.outbox import Outbox
from driftline.worker.store import DiskChunkStore

UPLOAD, TEMPLATE, INDEX = "@upload-", "@template-", "@templates"
ORIGIN = "origin-"
"""With a template's checksum, the only chunk of a stream that has no snapshot yet."""
REQUEST = re.compile(r"[0-9A-Za-z]{1,64}")
MOST_UPLOADS = 8
MOST_PARTS = 4096


class Uploads:
    def __init__(self, own: DiskChunkStore, outbox: Outbox) -> None:
        """`own` is the partition's store, which belongs to no stream."""
        self._own, self._outbox = own, outbox

    def add(self, request: str | None, arguments: Features) -> None:
        match request, arguments:
            case str(id), {"part": float(part), "data": str(data)} if (
                REQUEST.fullmatch(id) and 0 <= part < MOST_PARTS
            ):
                self._make_room(id)
                self._outbox.put("", f"{UPLOAD}{id}-{int(part):04}", _decoded(data))
            case _:
                raise RejectedError("An upload needs an id of letters and digits, a part and data.")

    def take(self, request: str | None, check_size: Callable[[int], None]) -> bytes:
        """The file that a request uploaded. Its own checksum shows whether it is whole."""
        if not (names := self._own.starting(f"{UPLOAD}{request}-")):
            raise RejectedError("The file did not arrive. See the dead letters for a reason.")
        try:
            check_size(sum(len(self._own[name]) for name in names))
            return b"".join(self._own[name] for name in names)
        finally:
            self._delete(names)

    def origin(self, template: str) -> str | None:
        """The chunk that makes a new stream start from a template, if there is one so named."""
        return origin_of(template, self._own)

    def has_templates(self) -> bool:
        return INDEX in self._own

    def templates(self) -> list[bytes]:
        return [template_of(ORIGIN + found, self._own) for found in self._index().values()]

    def set_template(self, template: str, file: bytes, chunks_in_use: Iterable[str]) -> None:
        """One that is replaced stays while a stream that began from it has no snapshot."""
        index = self._index() | {template: checksum(file)}
        for part, at in enumerate(range(0, len(file), PART_BYTES)):
            name = f"{TEMPLATE}{index[template]}-{part:04}"
            self._outbox.put("", name, file[at : at + PART_BYTES])
        self._outbox.put("", INDEX, json.dumps(index).encode())
        needed = {*index.values(), *(chunk.removeprefix(ORIGIN) for chunk in chunks_in_use)}
        self._delete(n for n in self._own.starting(TEMPLATE) if n.split("-")[1] not in needed)

    def _index(self) -> dict[str, str]:
        return json.loads(self._own.get(INDEX, b"{}"))

    def _make_room(self, request: str) -> None:
        """A sender that was interrupted leaves its parts behind."""
        others = {name.split("-")[1] for name in self._own.starting(UPLOAD)} - {request}
        for abandoned in sorted(others, reverse=True)[MOST_UPLOADS - 1 :]:
            self._delete(self._own.starting(f"{UPLOAD}{abandoned}-"))

    def _delete(self, names: Iterable[str]) -> None:
        for name in names:
            self._outbox.put("", name, None)


def origin_of(template: str, own: DiskChunkStore) -> str | None:
    found = json.loads(own.get(INDEX, b"{}")).get(template)
    return found and ORIGIN + found


def template_of(origin: str, own: DiskChunkStore) -> bytes:
    wanted = origin.removeprefix(ORIGIN)
    file = b"".join(own[name] for name in own.starting(f"{TEMPLATE}{wanted}-"))
    if checksum(file) != wanted:
        raise DamagedError("The template from which it starts is damaged.")
    return file


def _decoded(data: str) -> bytes:
    try:
        return b64decode(data, validate=True)
    except ValueError:
        raise RejectedError("An upload's data must be base64.") from None
