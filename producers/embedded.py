"""Lets options name a field of JSON that a column holds as text, as in `--ignore meta.reason`.

A stream would open such JSON by itself, but by then the label and the id must be picked.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

from driftline.cells import Cells
from driftline.errors import DriftlineError
from driftline.producers.files.typed_files import value_reader
from driftline.producers.table import Roles, Table
from driftline.reading.flatten import open_inside, paths


def with_embedded(table: Table, names: Collection[str]) -> Table:
    """The table, with a column for each of these names that lies inside one of its own."""
    outers = {
        name: outer
        for name in names
        if not any(f"{column}.".startswith(f"{name}.") for column in table.columns)
        for outer in paths(name)
        if outer in table.columns
    }
    if not outers:
        return table

    def chunks(roles: Roles) -> Iterator[Cells]:
        unseen = outers
        for chunk in table.chunks(roles):
            records = [open_inside(record, outers.values()) for record in chunk.records()]
            columns = {name for record in records for name in record}
            for name in unseen.keys() - {path for column in columns for path in paths(column)}:
                raise DriftlineError(f"There is no column {name!r}, nor JSON that holds one.")
            readers = {name: value_reader(name, roles, False) for name in columns}
            yield Cells.of_records([{k: readers[k](v) for k, v in r.items()} for r in records])
            unseen = {}

    return replace(table, columns=[*outers, *table.columns], chunks=chunks)
