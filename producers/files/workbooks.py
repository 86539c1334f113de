"""Excel and OpenDocument workbooks. One sheet is saved as CSV text, and read as any other."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

from driftline.errors import DriftlineError
from driftline.producers.files import sheet_text
from driftline.producers.files.compressed import ZIP
from driftline.producers.files.delimited import read_delimited
from driftline.producers.table import Table
from driftline.settings.source import SourceSettings

OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
"""The start of an xls file, and of an xlsx file that has a password."""


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        if (start := file.read(4)) == ZIP:
            return not {"[Content_Types].xml", "content.xml"}.isdisjoint(ZipFile(file).namelist())
    return start == OLD_WORKBOOK


def read_workbook(path: Path, reading: SourceSettings) -> Table:
    command = [sys.executable, "-P", sheet_text.__file__, str(path), reading.sheet or ""]
    done = subprocess.run(command, capture_output=True)
    if done.returncode == sheet_text.REFUSED:
        raise DriftlineError(done.stdout.decode())
    if done.returncode:
        raise DriftlineError(
            f"It is damaged, or takes over {sheet_text.MOST_BYTES >> 30} GiB of memory to read. "
            + sheet_text.ADVICE
        )
    about, _, text = done.stdout.partition(b"\n")
    table = read_delimited(text, replace(reading, separator=",", encoding="utf-8"))
    table.read |= {"format": "workbook", **json.loads(about)}
    return table
