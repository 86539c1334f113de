"""Opens a file's bytes or its text, compressed or not."""

import bz2
import gzip
import io
import lzma
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from pipeline.errors import DriftlineError

DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
COUNTED_BYTES = 1 << 20


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as raw, _decompressed(raw) as file:
        yield file


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    with open_bytes(path) as file:
        try:
            text = io.TextIOWrapper(file, encoding, newline="")
        except LookupError:
            raise DriftlineError(f"There is no text encoding named {encoding!r}.") from None
        with text:
            yield text


def about_how_many_lines(path: Path) -> int:
    """Exact for a small file. A large one is judged by its start."""
    with path.open("rb") as raw, _decompressed(raw) as file:
        start = file.read(COUNTED_BYTES)
        lines = max(start.count(b"\n"), start.count(b"\r")) + (start[-1:] not in b"\r\n")
        return round(lines * path.stat().st_size / max(raw.tell(), 1))


def _decompressed(raw: io.BufferedReader) -> IO[bytes]:
    start = raw.peek(8)
    return next((how(raw) for magic, how in DECOMPRESSORS.items() if start.startswith(magic)), raw)
