"""Opens a file's bytes or its text, compressed or not."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from driftline.errors import DriftlineError

BZIP2 = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)")
"""The level, and then the mark of the first block or, if there is none, of the end."""
COUNTED_BYTES = 1 << 20
GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
NOT_DATA = re.compile(r"(^|/)(\.[^./]|__MACOSX/|(readme|licen[cs]e)\b[^/]*$)|/$", re.IGNORECASE)
"""What a zip archive holds beside its data: hidden files, notes and folders."""

File = Path | bytes
"""A file, or its content."""


@contextmanager
def open_bytes(path: File) -> Iterator[IO[bytes]]:
    with _raw(path) as raw, _decompressed(raw) as file:
        yield file


@contextmanager
def open_text(path: File, encoding: str) -> Iterator[IO[str]]:
    with open_bytes(path) as file:
        try:
            text = io.TextIOWrapper(file, encoding, newline="")
        except LookupError:
            raise DriftlineError(f"There is no text encoding named {encoding!r}.") from None
        with text:
            yield text


def about_how_many_lines(path: File) -> int:
    """Exact for a small file. A large one is judged by its start."""
    with _raw(path) as raw, _decompressed(raw) as file:
        start = file.read(COUNTED_BYTES)
        lines = max(start.count(b"\n"), start.count(b"\r")) + (start[-1:] not in b"\r\n")
        share = raw.tell() / raw.seek(0, io.SEEK_END) if len(start) == COUNTED_BYTES else 1
        return round(lines / share)


def _raw(path: File) -> io.BufferedReader:
    return io.BufferedReader(io.BytesIO(path)) if isinstance(path, bytes) else path.open("rb")


def _decompressed(raw: io.BufferedReader) -> Any:
    start = raw.peek(10)
    if start.startswith(GZIP):
        return gzip.open(raw)
    if BZIP2.match(start):
        return io.BufferedReader(_JoinedParts(raw, bz2.BZ2Decompressor))
    if start.startswith(b"\xfd7zXZ"):
        return io.BufferedReader(_JoinedParts(raw, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ)))
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        return zstd.open(raw)
    return _only_member(ZipFile(raw)) if start.startswith(ZIP) else raw


def _only_member(archive: ZipFile) -> IO[bytes]:
    names = [name for name in archive.namelist() if not NOT_DATA.search(name)]
    if len(names) != 1:
        raise DriftlineError(
            f"It is a zip archive of {len(names)} files, {names!r:.200}. Unpack it, and name one."
        )
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # It is encrypted, or packed in a way that Python lacks.
        raise DriftlineError(f"It cannot be unpacked ({error}). Unpack it yourself.") from None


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
