"""Opens a file with the reader that suits it."""

import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

from driftline.errors import DriftlineError
from driftline.producers.files.arff import read_arff
from driftline.producers.files.compressed import GZIP, ZIP, open_bytes, open_text
from driftline.producers.files.delimited import read_delimited
from driftline.producers.files.typed_files import read_avro, read_json_array, read_json_lines
from driftline.producers.files.workbooks import OLD_WORKBOOK, is_workbook, read_workbook
from driftline.producers.table import Table
from driftline.settings.source import SourceSettings
lazy from driftline.producers.files.parquet import read_parquet, read_parts

OPENING = 4096
"""How many characters are looked at to tell a text file's format."""


def open_file(path: Path, reading: SourceSettings) -> Table:
    if not path.is_file() and not path.is_dir():
        raise DriftlineError(
            f"{path} is a pipe or a device, and cannot be read twice. Name a file."
        )
    with _explained(path, reading):
        table = _read(path, reading)

    def explained[T](items: Callable[..., Iterable[T]], *arguments: object) -> Iterator[T]:
        with _explained(path, reading):
            yield from items(*arguments)

    records = table.records and partial(explained, table.records)
    return replace(table, chunks=partial(explained, table.chunks), records=records)


def _read(path: Path, reading: SourceSettings) -> Table:
    if path.is_dir():
        return read_parts(path)
    if is_workbook(path):
        return read_workbook(path, reading)
    with open_bytes(path) as file:
        start = file.read(8)
    if start.startswith(b"PAR1"):
        return read_parquet(path)
    if start.startswith(b"Obj\x01"):
        return read_avro(path)
    if start.startswith(b"ARROW1"):
        raise DriftlineError("It is an Arrow file. Save it as Parquet.")
    if start.startswith((ZIP, OLD_WORKBOOK, GZIP)):
        raise DriftlineError("It holds a workbook or another packed file. Unpack it.")
    with open_text(path, reading.encoding) as text:
        if not (opening := text.read(OPENING).lstrip().lower()):
            blank = f"Its first {OPENING:,} characters are blank. Remove them."
            raise DriftlineError(blank if text.read(1) else "It is empty.")
    if opening.count("\0") > len(opening) / 4:
        raise UnicodeError
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if ".arff" in suffixes or opening.startswith("@relation"):
        return read_arff(path, reading)
    if re.match(r"\[\s*\{", opening) or (".json" in suffixes and opening.startswith("[")):
        return read_json_array(path, reading.encoding)
    if suffixes & {".jsonl", ".ndjson", ".json"} or opening.startswith("{"):
        return read_json_lines(path, reading.encoding)
    return read_delimited(path, reading)


@contextmanager
def _explained(path: Path, reading: SourceSettings) -> Iterator[None]:
    """Every failure to read names the file."""
    try:
        yield
    except DriftlineError as error:
        raise DriftlineError(f"{path}: {error}") from None
    except UnicodeError:
        raise DriftlineError(
            f"{path}: It is not text in the encoding {reading.encoding.removesuffix('-sig')}. Save "
            "it as UTF-8, or name its encoding, as in --set encoding=cp1252 or encoding=utf-16."
        ) from None
    except MemoryError:
        raise DriftlineError(
            f"{path}: Reading it takes more memory than there is. Look for huge values or blocks."
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, ZstdError, BadZipFile) as error:
        reason = getattr(error, "strerror", None) or f"It is damaged or cut short: {error}"
        raise DriftlineError(f"{path}: {reason}.") from None
