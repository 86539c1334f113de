"""A Parquet file, or a folder of them as Spark, Hive and pandas write."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import parquet

from driftline.cells import Cells
from driftline.errors import DriftlineError
from driftline.producers.files.arrow import arrow_table, explained
from driftline.producers.table import SAMPLE_ROWS, Roles, Table, note

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path, format: str = "Parquet") -> Table:
    def batches() -> Iterator[pa.RecordBatch]:
        with parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            yield from file.iter_batches(SAMPLE_ROWS, use_threads=False)

    with explained(format), parquet.ParquetFile(path) as file:
        return arrow_table(file.schema_arrow, batches, file.metadata.num_rows, format)


def read_parts(folder: Path) -> Table:
    """Each part keeps its own schema, so columns may come, go or change their type."""
    if (folder / "_delta_log").exists() or (folder / ".hoodie").exists():
        raise DriftlineError(
            "It is a Delta or Hudi table, whose folder also holds outdated rows. Export the table."
        )
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    shown = [name for name in files if not any(map(_is_hidden, name.parts))]
    read: dict[str, Any] = {"format": "Parquet"}
    parts, columns, total = list[Path](), list[str](), 0

    def read_part(name: Path) -> Table:
        return read_parquet(folder / name, f"Parquet in {name}")

    for name in sorted(shown, key=_in_natural_order):
        if not _is_parquet(folder / name):
            note(read, "skipped_files", str(name), 5)
        elif (part := read_part(name)).total:
            names, known = dict.fromkeys([*_partitions(name), *part.columns]), set(columns)
            columns[:0] = [new for new in names if new not in known]  # The last is the label.
            total += part.total
            parts.append(name)
    if not parts:
        raise DriftlineError("It is a folder with no rows in Parquet files. Name a file.")

    def chunks(roles: Roles) -> Iterator[Cells]:
        for name in parts:
            for chunk in read_part(name).chunks(roles):
                for column, value in _partitions(name).items():
                    chunk = chunk.with_column(column, [value] * len(chunk))
                yield chunk

    read["parts"] = f"{len(parts):,}, from {parts[0]} to {parts[-1]}"
    return Table(columns, chunks, total, read)


def _is_hidden(name: str) -> bool:
    """As `_SUCCESS`, `_temporary` and `.part-0.crc` are."""
    return name.startswith(("_", ".")) and "=" not in name


def _is_parquet(path: Path) -> bool:
    """By its name too, so that a damaged part is refused and not skipped."""
    with path.open("rb") as file:
        return file.read(4) == b"PAR1" or path.suffix == ".parquet"


def _in_natural_order(name: Path) -> list[str | int]:
    """part-2 comes before part-10, and month=9 before month=10."""
    pieces = re.split(r"([0-9]+)", unquote(name.as_posix()))
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]


def _partitions(name: Path) -> dict[str, str | None]:
    """The columns that Hive's folders stand for, as in `year=2024/part-0.parquet`."""
    pairs = (folder.split("=", 1) for folder in name.parent.parts if "=" in folder)
    return {unquote(k): None if value == NULL_PARTITION else unquote(value) for k, value in pairs}
