import io
import random
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

import driftline
from driftline.errors import DriftlineError

TABLE = [["x", "label"], *([n + 0.5, "ab"[n % 2]] for n in range(20))]


def workbook(hidden=(), **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_a_workbook_gives_the_result_of_the_same_rows_in_a_csv_file(tmp_path):
    draw, rows = random.Random(0), [["at", "zip", "amount", "paid", "label"]]
    for n in range(300):
        at, amount = datetime(2024, 1, 1) + timedelta(hours=5 * n), draw.randrange(400_000) / 1000
        zip_code, label = draw.choice(["02134", "10001"]), "yes" if amount > 200 else "no"
        rows.append([at, zip_code, amount, n % 3 == 0, label])
    (tmp_path / "orders.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    titled = [[], [None, "Orders, 2024"], [], *([None, *row] for row in rows), [None, "Total"]]
    (tmp_path / "orders.xlsx").write_bytes(workbook(About=[["From the till"]], Orders=titled))
    sheet, text = (driftline.evaluate(tmp_path / f"orders.{kind}") for kind in ("xlsx", "csv"))
    assert sheet.predictions == text.predictions
    assert sheet.summary["accuracy"] > 0.8
    assert sheet.summary["read"]["sheet"] == "Orders"
    assert sheet.summary["read"]["skipped_lines"] == ["2 (Orders, 2024)", "305 (Total)"]


def test_typed_cells_keep_their_meaning_beside_typed_in_ones(read):
    header = ["day", "clock", "wait", "amount", "id", "y"]
    typed = [date(2024, 2, 1), time(18), timedelta(hours=26), 1.234, 7, "a"]
    typed_in = ["13/02/2024", "6:30", "#DIV/0!", "2,5", "007", "b"]
    content = workbook(S=[header, typed, typed_in, typed_in])
    text = "day;clock;wait;amount;id;y\n2024-02-01;18:00:00;93600;1,234;7;a\n"
    text += "13/02/2024;6:30;;2,5;007;b\n" * 2
    assert read(content, "a.xlsx", id="id").all == read(text, id="id").all


def test_of_several_tables_one_must_be_chosen(read):
    content = workbook(Jan=TABLE, Feb=TABLE[:15])
    with pytest.raises(DriftlineError, match=r"'Jan', 'Feb'.*--set 'sheet=Jan'"):
        read(content, "a.xlsx")
    assert len(read(content, "a.xlsx", sheet="feb").all) == 14
    with pytest.raises(DriftlineError, match=r"no sheet 'May', but \['Jan', 'Feb'\]"):
        read(content, "a.xlsx", sheet="May")
    assert len(read(workbook(["Jan"], Jan=TABLE, Feb=TABLE[:15]), "no-suffix").all) == 14


def test_an_opendocument_sheet_is_read(read):
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    word = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    number = '<table:table-cell office:value-type="float" office:value="1.5"/>'
    rows = row(word.format("x"), word.format("y")) + row(number, word.format("a"))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="S">{rows}</table:table>')
    assert read(file.getvalue(), "a.ods").values == [[1.5, "a"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (workbook(S=[]), "It is empty"),
        (workbook(S=TABLE)[:-100], "damaged or cut short"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "cannot be read as a workbook"),
    ],
    ids=range(3),
)
def test_a_broken_workbook_gets_its_cause_named(read, content, message):
    with pytest.raises(DriftlineError, match=rf"a\.xlsx: .*{message}"):
        read(content, "a.xlsx")


@pytest.mark.parametrize(("cell", "message"), [("XFD1048576", "limit"), ("CQ1000000", "2 GiB")])
def test_a_far_cell_is_refused_and_does_not_end_the_process(read, cell, message):
    book = openpyxl.load_workbook(io.BytesIO(workbook(S=TABLE)))
    book["S"][cell] = 1
    book.save(file := io.BytesIO())
    with pytest.raises(DriftlineError, match=f"{message}.*far outside the table"):
        read(file.getvalue(), "a.xlsx")
