import bz2
import csv
import gzip
import io
import lzma
import tracemalloc
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.batch import in_rows
from driftline.errors import DriftlineError
from driftline.producers.sources import open_source
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings

HEADER = "day,city,amount,paid,label\n"
BODY = (
    "2024-02-01,Köln,1234.5,true,good\n"
    "2024-02-13,New York,-0.25,false,bad\n"
    "2024-02-14,Köln,,true,good\n"
    "2024-03-02,Köln,7,false,good\n"
)
CLEAN = HEADER + BODY
VALUES = [
    ["2024-02-01", "Köln", 1234.5, 1.0, "good"],
    ["2024-02-13", "New York", -0.25, 0.0, "bad"],
    ["2024-02-14", "Köln", None, 1.0, "good"],
    ["2024-03-02", "Köln", 7.0, 0.0, "good"],
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def with_dates(spelling):
    rows = [f"{date.fromisoformat(row[:10]):{spelling}}{row[10:]}\n" for row in BODY.splitlines()]
    return HEADER + "".join(rows)


RESAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "decimal commas, no header": EUROPEAN.partition("\n")[2],
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "brackets": CLEAN.replace("-0.25", "(0.25)"),
    "minus sign": CLEAN.replace("-0.25", "\N{MINUS SIGN}0.25"),
    "currency": CLEAN.replace("1234", "$1234").replace("-0.25", "-$0.25").replace(",7", ",$7"),
    "no header": BODY,
    "no header, a title": "Sales\n" + BODY,
    "title": "Sales, by city,,,\n,,,,\n" + CLEAN,
    "export details": "Exported,2024-05-01\nRows,4\n\n" + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "group names": "when,where,money,,\n" + CLEAN,
    "units": HEADER + ",,EUR,,\n" + BODY,
    "no units": HEADER + "-,-,-,,\n" + BODY,
    "blank rows": "\n" + CLEAN.replace("bad\n", "bad\n\n  \n,,,,\n") + ",,,,\n",
    "comments": "# made by hand, in May\n" + CLEAN.replace("bad\n", "bad\n# checked\n"),
    "total and footer": CLEAN + "Total,,1241.25,,\nSource: the till\n",
    "joined files": CLEAN.replace("bad\n", "bad\n" + HEADER),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": HEADER + BODY.replace("\n", ",\n"),
    "padding": CLEAN.replace(",", " , "),
    "letter case": HEADER.upper()
    + BODY.replace("true", "TRUE").replace("false,good", "False,good"),
    "decomposed accent": CLEAN.replace("ö", "o\u0308").replace("o\u0308", "ö", 1),
    "missing marker": CLEAN.replace(",,", ",N/A,"),
    "pandas index": "," + HEADER + "".join(f"{n},{r}\n" for n, r in enumerate(BODY.splitlines())),
    "R row names": HEADER + "".join(f'"{n}",{r}\n' for n, r in enumerate(BODY.splitlines())),
    "serial dates": CLEAN.replace("2024-02-01", "45323")
    .replace("2024-02-13", "45335")
    .replace("2024-02-14", "45336")
    .replace("2024-03-02", "45353"),
    **{
        spelling: with_dates(spelling)
        for spelling in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", '"%B %d, %Y"')
    },
}


@pytest.mark.parametrize("way", RESAVED)
def test_a_resaved_file_gives_the_clean_rows(read, way):
    assert read(RESAVED[way]).values == VALUES


def test_the_summary_says_what_was_read(read):
    said = {"format": "CSV", "separator": ";", "skipped_lines": ["1 (Sales)"], "decimal": "comma"}
    assert said.items() <= read("Sales\n" + EUROPEAN).read.items()


@pytest.mark.parametrize(
    ("content", "message", "fix", "first"),
    [
        ("x,y\n01/02/2024,a\n", "Line 2, column 'x': '01/02", "date_order=day-first", "2024-02-01"),
        ("x;y\n1.234;a\n", "Line 2, column 'x': '1.234' could be", "decimal=comma", 1234.0),
        ('x,y\n"1,234",a\n', "Line 2, column 'x': '1,234' could be", "decimal=point", 1234.0),
        ("x,y\nKöln,a\n".encode("cp1252"), "not text", "encoding=cp1252", "Köln"),
        ("x\ty\nKöln\ta\n".encode("utf-16"), "not text", "encoding=utf-16", "Köln"),
    ],
)
def test_what_is_ambiguous_is_refused_with_a_fix_that_works(read, content, message, fix, first):
    with pytest.raises(DriftlineError, match=f"{message}.*{fix}"):
        read(content)
    assert read(content, **dict([fix.split("=")])).values == [[first, "a"]]


def test_a_value_far_down_the_file_settles_an_ambiguity(read):
    rows = "01/02/2024;1.234;a\n" * 1_500 + "01/13/2024;2,5;b\n"
    assert read("d;x;y\n" + rows).values[0] == ["2024-01-02", 1234.0, "a"]


@pytest.mark.parametrize("thousands", ["955", "1,234,567"])
def test_a_file_with_both_kinds_of_comma_does_not_guess_for_a_column(read, thousands):
    content = "a;b;c;y\n" + "2,6;1,360;1,692;a\n" * 10 + f"2,2;{thousands};1,559;b\n"
    with pytest.raises(DriftlineError, match=r"column 'c': '1,692' could be.*decimal=point"):
        read(content)
    assert read(content, decimal="point").values[0] == [2.6, 1360.0, 1692.0, "a"]
    assert read(content, ignore=["c"]).values[0] == [2.6, 1360.0, "a"]


def test_an_ignored_column_is_not_questioned(read):
    assert read("d,x,y\n01/02/2024,1,a\n", ignore=["d"]).values == [[1.0, "a"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "header but no rows"),
        (CLEAN.replace("1234.5", "1,234.5"), "Line 2 has 6 cells where the table has 5"),
        (CLEAN.replace("New York,", ""), "Line 3 has 4 cells"),
        (CLEAN.replace("bad", '"bad'), "line 3 cannot be read"),
        ("d,y\n13/01/2024,a\n14/01/2024,a\n01/15/2024,b\n", "Line 4.*is not day-first"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        ("id,x,y\n1,2,5,a\n2,1,75,b\n", "Line 2 has 4 cells"),
        ('x,y\n"1" ,a\n', "line 2 cannot be read"),
        (",\f\n", "no rows"),
        (b"PK\x03\x04....", "damaged or cut short"),
    ],
    ids=range(11),
)
def test_a_broken_file_gets_its_cause_named(read, content, message):
    with pytest.raises(DriftlineError, match=rf"data\.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["18.00.00", "10.11.12", "6:30 AM"], [64_800.0, 36_672.0, 23_400.0]),
        (
            ["1/31/2024 6:05 PM", "2/1/2024 12:00 AM"],
            ["2024-01-31 18:05:00", "2024-02-01 00:00:00"],
        ),
        (["EU", "NA", "US"], ["EU", "NA", "US"]),
        (["NA", "full", "none"], [None, "full", "none"]),
        (["10001", "02134", "12345678901234567"], [10_001.0, "02134", "12345678901234567"]),
        (["1", "None", "nan", "#DIV/0!", "-inf"], [1.0, None, None, None, float("-inf")]),
        (["12 kg", "3.5 kg", "300 g"], [12.0, 3.5, "300 g"]),
        (["4G", "5G", "1.2.10", "10.0.0.1"], ["4G", "5G", "1.2.10", "10.0.0.1"]),
        (['"1,360"'] * 10 + ["955"], [1360.0] * 10 + [955.0]),
        (["Total", "Part", "Total", "Total"], ["Total", "Part", "Total", "Total"]),
        ([""] * 1_200 + ["2", "x"], [None] * 1_200 + [2.0, "x"]),
    ],
)
def test_cells_get_their_columns_type(read, cells, values):
    source = read("x,n,y\n" + "".join(f"{cell},1,a\n" for cell in cells))
    assert [features["x"] for features in source.meant] == values


def test_a_column_that_is_set_as_text_keeps_its_digits(read):
    assert read("x,y\n1.50,007\n2.0,None\n", text=["x"]).values == [
        ["1.50", "007"],
        ["2.0", "None"],
    ]


def test_a_files_own_missing_marker_can_be_named(read):
    assert read("x;y\n-200,0;a\n-200;a\n1,5;b\n", missing=["-200"]).values == [
        [None, "a"],
        [None, "a"],
        [1.5, "b"],
    ]


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        ("cap,odor,kind\nx,p,e\nx,n,p\nb,n,e\n", ["cap", "odor"], 3),
        ("x,n,e\nx,n,p\nb,n,e\n", ["column_1", "column_2"], 3),
        ("0,1,2\n5.5,3,1\n2.5,7,0\n", ["0", "1"], 2),
        ("2019,2020,label\n5,3,1\n2,7,0\n", ["2019", "2020"], 2),
        ("1,,,,0\n1,2,3,4,1\n1,2,3,4,1\n", [f"column_{n}" for n in (1, 2, 3, 4)], 3),
        ("a,a,,y\n1,2,3,0\n1,2,3,1\n", ["a", "a (2)", "column_3"], 2),
        ("a b  y\n 1.5\t2 0\n 3  4 1\n", ["a", "b"], 2),
        ("a,tags,y\n1,p;q,0\n2,r;s,1\n", ["a", "tags"], 2),
        ("D;T;RH;;,,\r\nx;2,6;1;;\r\ny;2;0;;,\r\n", ["D", "T"], 2),
        ("a,b,y\n1,oops,0\n2,3,1\n2,3,1\n4,5,0\n", ["a", "b"], 4),
    ],
)
def test_the_header_and_the_separator_are_found(read, content, columns, rows):
    source = read(content)
    assert (list(source.all[0].features), len(source.all)) == (columns, rows)


def test_the_header_and_the_separator_can_be_given(read):
    assert read("5:7\n1:0\n", separator=":", header=True).all[0].features == {"5": 1.0}
    assert len(read("a,b\nc,d\n", header=False).all) == 2


def test_memory_does_not_grow_with_the_file(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("name,x,y\n" + "".join(f"u{n},{n},1\n" for n in range(40_000)))
    rows = in_rows(open_source(str(path), SourceSettings(), ModelSettings()).batches)
    for _ in range(15_000):
        next(rows)
    tracemalloc.start()
    try:
        assert sum(1 for _ in rows) == 25_000
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@SEEDED
@given(
    rows=st.lists(
        st.tuples(
            st.none() | st.floats(allow_nan=False),
            st.sampled_from(["plain", "a, b", "c; d", 'say "hi"', "two\nlines", "Köln"]),
            st.dates(date(1970, 1, 1), date(2060, 1, 1)),
            st.sampled_from(["good", "bad"]),
        ),
        min_size=1,
        max_size=12,
    ),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    spelling=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_written_table_is_read_back_or_called_ambiguous(
    read, rows, separator, mark, spelling, quoting
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow(["x", "note", "day", "y"])
    for x, words, day, y in rows:
        writer.writerow(
            ["" if x is None else repr(x).replace(".", mark), words, f"{day:{spelling}}", y]
        )
    try:
        values = read(text.getvalue()).values
    except DriftlineError as error:
        assert "other values do not settle which" in str(error)
    else:
        assert values == [[x, words, str(day), y] for x, words, day, y in rows]


@SEEDED
@given(st.text('01.,;"\n\t -/:eE#a(%\0', max_size=60) | st.binary(max_size=30))
def test_any_content_gives_plain_values_or_a_message(read, content):
    try:
        values = read(content).values
    except DriftlineError:
        return
    assert {type(value) for row in values for value in row} <= {float, str, type(None)}
