"""The quick way through a delimited file gives just what the careful way does."""

import pytest

from pipeline.errors import DriftlineError
from producers import delimited

TABLES = {
    "numbers": ("a,b,label", "{n},-{n}.25e1,1"),
    "mixed": ("name,b,skip,label", "n{n},{n}.5,x,yes"),
    "numbered": ("0,1,2", "{n},{n}.5,1"),
}
ODD_CELLS = ["", " 7 ", "nan", "-inf", "NA", "1_0", "#", "Total", " Total", '"2\n3"', "$4", "1,2"]


def odd_lines(header, row):
    cells = row.format(n=1).split(",")
    for at in range(len(cells)):
        yield from (",".join([*cells[:at], odd, *cells[at + 1 :]]) for odd in ODD_CELLS)
    yield from ("", " ", "# A note", "," * (len(cells) - 1), header, ",".join(cells[1:]))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("table", TABLES)
def test_an_odd_line_anywhere_is_read_the_same(read, monkeypatch, table, end):
    header, row = TABLES[table]
    lines = [header, *(row.format(n=n) for n in range(24))]
    monkeypatch.setattr(delimited, "BLOCK_LINES", 5)
    monkeypatch.setattr(delimited, "SAMPLE_ROWS", 10)
    plain_columns, blocks = delimited.plain_columns, []

    def counted(*arguments):
        blocks.append(rows := plain_columns(*arguments))
        return rows

    def outcome(text, way):
        monkeypatch.setattr(delimited, "plain_columns", way)
        try:
            source = read(text, ignore=["skip"] * (table == "mixed"))
        except DriftlineError as error:
            return str(error)
        return repr(source.pairs), source.read

    for odd in odd_lines(header, row):
        for at in (1, 18, len(lines)):
            text = end.join([*lines[:at], odd, *lines[at:], ""])
            assert outcome(text, counted) == outcome(text, lambda *_: None), text
    assert any(blocks) == (table != "numbered")
