"""Opens a file's bytes or its text, compressed or not."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from driftline.errors import DriftlineError

BZIP2 = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)")
"""The level, and then the mark of the first block or, if there is none, of the end."""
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


def _decompressed(raw: io.BufferedReader) -> Any:
    start = raw.peek(10)
    if start.startswith(b"\x1f\x8b"):
        return gzip.open(raw)
    if BZIP2.match(start):
        return io.BufferedReader(_JoinedParts(raw, bz2.BZ2Decompressor))
    if start.startswith(b"\xfd7zXZ"):
        return io.BufferedReader(_JoinedParts(raw, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ)))
    return raw


class _JoinedParts(io.RawIOBase):
    """Unpacks a file of one or more compressed parts, such as `cat` and pbzip2 make.

    `bz2.open` and `lzma.open` would lose rows without a word: they take a damaged part, or the
    zeros that xz allows between parts, for the end of the file.
    """

    def __init__(self, raw: IO[bytes], new_decompressor: Callable[[], Any]) -> None:
        self._read_more = partial(raw.read, io.DEFAULT_BUFFER_SIZE)
        self._new_part, self._part = new_decompressor, new_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unpacked = b""
        while not unpacked:
            packed = b""
            if self._part.eof:
                packed = self._part.unused_data
                while not (packed := packed.lstrip(b"\0")):
                    if not (packed := self._read_more()):
                        return 0
                self._part = self._new_part()
            elif self._part.needs_input and not (packed := self._read_more()):
                raise EOFError("its last part has no end")
            unpacked = self._part.decompress(packed, len(buffer))
        buffer[: len(unpacked)] = unpacked
        return len(unpacked)
