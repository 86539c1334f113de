"""An exported stream: one safetensors file whose metadata has its format and its SHA-256."""

import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import safetensors

from driftline.errors import RejectedError
from driftline.storage import snapshot

KEY = "driftline"
UNSEALED = b"0" * 64
MOST_HEADER_BYTES = 100_000_000
"""The limit of the safetensors format itself."""
BLOCK_BYTES = 1 << 20
MALFORMED = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    RecursionError,
    safetensors.SafetensorError,
)


def write(tree: dict[str, Any]) -> bytes:
    """The checksum is that of the whole file, with zeros in its own place."""
    file = snapshot.encode(tree, {KEY: f"{snapshot.FORMAT} {UNSEALED.decode()}"})
    return file.replace(UNSEALED, hashlib.sha256(file).hexdigest().encode(), 1)


def read(file: bytes) -> dict[str, Any]:
    check(io.BytesIO(file))
    with _refusing():
        return snapshot.decode(file)


def check(file: IO[bytes]) -> None:
    """Refuse anything but a whole model. Only its header is held in memory."""
    size = file.seek(0, io.SEEK_END)
    start, format, checksum, body_size = read_header(file)
    if format > snapshot.FORMAT:
        raise RejectedError(
            f"The file has format {format}, and this release reads {snapshot.FORMAT}. "
            "Upgrade Driftline."
        )
    if size != len(start) + body_size:
        raise RejectedError(
            f"The file is damaged: it has {size:,} bytes, and its header says "
            f"{len(start) + body_size:,}."
        )
    digest = hashlib.sha256(start.replace(checksum.encode(), UNSEALED, 1))
    while block := file.read(BLOCK_BYTES):
        digest.update(block)
    if digest.hexdigest() != checksum:
        raise RejectedError("The file is damaged: its checksum is wrong.")


def read_header(file: IO[bytes]) -> tuple[bytes, int, str, int]:
    """The bytes before the tensors, the format, the checksum, and the size of the tensors."""
    file.seek(0)
    with _refusing():
        length = file.read(8)
        if (header_size := int.from_bytes(length, "little")) > MOST_HEADER_BYTES:
            raise ValueError
        tensors = json.loads(text := file.read(header_size))
        format, _, checksum = tensors.pop("__metadata__")[KEY].partition(" ")
        body_size = max(int(tensor["data_offsets"][1]) for tensor in tensors.values())
        return length + text, int(format), checksum, body_size


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except MALFORMED:
        raise RejectedError("The file is damaged, or is not an exported model.") from None
