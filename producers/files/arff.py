"""ARFF, the format of Weka and MOA."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import arff

from driftline.errors import DriftlineError
from driftline.producers.files.compressed import about_how_many_lines
from driftline.producers.files.text_lines import MOST_CHARACTERS, open_lines
from driftline.producers.files.typed_files import typed_chunks
from driftline.producers.table import Record, Table
from driftline.reading.dates import date_readings
from driftline.settings.source import SourceSettings

ATTRIBUTE = re.compile(
    r"""\s*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\w*)(.*)""", re.IGNORECASE | re.DOTALL
)


class Lines:
    """A file's lines, with what liac-arff lacks put into words that it has."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.number, self.last = 0, ""
        self.date_orders: dict[str, str] = {}
        self.in_header = True
        self._lines = self._read(path, encoding)

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def _read(self, path: Path, encoding: str) -> Iterator[str]:
        header_size = 0
        with open_lines(path, encoding) as file:
            for self.number, line in enumerate(file, 1):
                if self.in_header and (header_size := header_size + len(line)) > MOST_CHARACTERS:
                    raise DriftlineError(
                        f"There is no @data in its first {MOST_CHARACTERS:,} characters."
                    )
                self.last = line.strip()
                if self.last.startswith("@"):
                    yield self._declaration(self.last.replace("\t", " "))
                else:
                    yield self.last.removesuffix(",")  # MOA ends each row with a comma.

    def _declaration(self, line: str) -> str:
        if not (match := ATTRIBUTE.fullmatch(line)):
            return "@relation data" if line.lower().startswith("@relation") else line
        name, kind, rest = match.groups()
        if kind.lower() == "date":
            day_first = rest.find("d") < rest.find("M")
            self.date_orders[name.strip("'\"")] = "day-first" if day_first else "month-first"
            return f"@attribute {name} string"
        if kind.lower() in ("integer", "real", "numeric"):  # To Weka, all three are the same.
            return f"@attribute {name} numeric"
        return f"@attribute {name} {kind}{rest}"

    def refusal(self, error: arff.ArffException) -> DriftlineError:
        reasons = {
            arff.BadDataFormat: "does not have one value for each @attribute",
            arff.BadNominalValue: "has a value that its @attribute does not list",
            arff.BadNumericalValue: "has text where its @attribute is numeric",
            arff.BadAttributeName: "repeats the name of an @attribute",
            arff.BadAttributeType: "has a type other than numeric, string, date or {a,list}",
        }
        reason = reasons.get(type(error), "is not valid ARFF")
        return DriftlineError(f"Line {self.number} {reason}: {self.last!r:.100}.")


def read_arff(path: Path, reading: SourceSettings) -> Table:
    lines = Lines(path, reading.encoding)
    try:
        decoded = arff.load(lines, return_type=arff.DENSE_GEN)
    except arff.ArffException as error:
        raise lines.refusal(error) from None
    lines.in_header = False
    columns = [name for name, _ in decoded["attributes"]]

    def records() -> Iterator[Record]:
        try:
            for values in decoded["data"]:
                record = dict(zip(columns, values, strict=True))
                for name, order in lines.date_orders.items():
                    record[name] = date_readings(record[name] or "").get(order, record[name])
                yield record
        except arff.ArffException as error:
            raise lines.refusal(error) from None

    total = about_how_many_lines(path) - lines.number
    nominal = {name for name, kind in decoded["attributes"] if isinstance(kind, list)}
    chunks = partial(typed_chunks, records(), categories=nominal)
    return Table(columns, chunks, total, {"format": "ARFF"})
