"""An exported stream: one safetensors file whose metadata has its format and its SHA-256."""

import hashlib
import json
from typing import Any

import safetensors

from pipeline.core import snapshot
from pipeline.errors import RejectedError

KEY = "driftline"
UNSEALED = b"0" * 64


def write(tree: dict[str, Any]) -> bytes:
    """The checksum is that of the whole file, with zeros in its own place."""
    file = snapshot.encode(tree, {KEY: f"{snapshot.FORMAT} {UNSEALED.decode()}"})
    return file.replace(UNSEALED, hashlib.sha256(file).hexdigest().encode(), 1)


def read(file: bytes) -> dict[str, Any]:
    try:
        header = json.loads(file[8 : 8 + int.from_bytes(file[:8], "little")])
        format, _, checksum = header["__metadata__"][KEY].partition(" ")
        if int(format) > snapshot.FORMAT:
            raise RejectedError(
                f"The file has format {int(format)}, and this release reads {snapshot.FORMAT}. "
                "Upgrade Driftline."
            )
        if hashlib.sha256(file.replace(checksum.encode(), UNSEALED, 1)).hexdigest() != checksum:
            raise RejectedError("The file is damaged: its checksum is wrong.")
        return snapshot.decode(file)
    except (KeyError, TypeError, ValueError, AttributeError, safetensors.SafetensorError):
        raise RejectedError("The file is damaged, or is not an exported model.") from None
