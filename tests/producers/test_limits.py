"""Small files that unpack to 4 GB are refused by a process that may not use 1 GB."""

import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys
import zipfile

import fastavro
import pytest

from driftline.errors import DriftlineError
from driftline.producers.files import text_lines

OPEN_EACH = """
import resource, sys
from driftline.errors import DriftlineError
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings
from driftline.producers.sources import open_source

resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
for name in sys.argv[1:]:
    try:
        print(name, sum(map(len, open_source(name, SourceSettings(), ModelSettings()).batches)))
    except (DriftlineError, MemoryError) as error:
        print(name, repr(error))
"""
CSV = b"x,label\n" + b"1,a\n2,b\n" * 1000
ARFF = b"@relation r\n@attribute x numeric\n@attribute label {a,b}\n@data\n1,a\n"
JSON = b'{"x": 1, "label": "a"}\n'


def avro_up_to_a_block_of_4_gb():
    file = io.BytesIO()
    fastavro.writer(file, {"type": "record", "name": "R", "fields": []}, [])
    for number in (1, 2**32):
        fastavro.schemaless_writer(file, "long", number)
    return file.getvalue()


ENDLESS = {
    # A file's name: its start, what then repeats, and the message.
    "header.csv.gz": (b"", b"a", "Line 1 has over 4,000,000 characters"),
    "header.tsv.bz2": (b"", b"a\t", "Line 1 has over 4,000,000 characters"),
    "line.csv.xz": (CSV, b"1", "Line 2002 has over 4,000,000 characters"),
    "line.jsonl.gz": (JSON + b'{"x": "', b"a", "Line 2 has over 4,000,000 characters"),
    "line.arff.gz": (ARFF, b"1", "Line 6 has over 4,000,000 characters"),
    "quote.csv.gz": (CSV + b'"', b"1,a\n", "line 2002 cannot be read (field larger than"),
    "row.csv.gz": (CSV, b'"' + b"a" * 99 + b'\n",', "starts on line 2002 has over 4,000,000"),
    "wide.csv.gz": (b"", b"a" + b"," * 100_000 + b"\n", "over 100,000 cells"),
    "wide.tsv.gz": (b"", b"a" + b"\t" * 100_000 + b"\n", "over 100,000 cells"),
    "long.jsonl.gz": (b"", b'{"x": "' + b"a" * 2_000_000 + b'"}\n', "over 250,000,000 characters"),
    "item.json.gz": (b'[{"x": "', b"a", "has over 4,000,000 characters"),
    "items.json.gz": (b"[", b'{"x": "' + b"a" * 2_000_000 + b'"},', "over 250,000,000 characters"),
    "blank.csv.gz": (b"", b"\n", "first 4,096 characters are blank"),
    "blank-rows.csv.gz": (CSV, b" " * 50 + b"\n", "4,000,000 characters of blank lines"),
    "blank.jsonl.gz": (JSON, b"\r\n", "4,000,000 characters of blank lines"),
    "header.arff.gz": (b"@relation r\n", b"% " + b"a" * 50 + b"\n", "no @data"),
    "block.avro.gz": (avro_up_to_a_block_of_4_gb(), b"\0", "block of over 268,435,456 bytes"),
}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("endless")
    for name, (start, unit, _) in ENDLESS.items():
        compress = {"gz": gzip, "bz2": bz2, "xz": lzma}[name.rpartition(".")[2]].compress
        part = unit * (2**21 // len(unit))
        (folder / name).write_bytes(compress(start) + compress(part) * 2048)
    done = subprocess.run(
        [sys.executable, "-c", OPEN_EACH, *ENDLESS],
        cwd=folder,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Each thread reserves memory.
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=120,
    )
    return dict(line.split(" ", 1) for line in done.stdout.splitlines())


@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_file_is_refused_with_the_cause(answers, name):
    assert ENDLESS[name][2] in answers[name]


def test_the_limits_hold_inside_a_zip_archive(read):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", CSV + b"1" * 5_000_000)
    with pytest.raises(DriftlineError, match="Line 2002 has over"):
        read(file.getvalue(), "a.zip")


def test_a_line_may_be_as_long_as_the_limit(read):
    line = '{"x": 1, "label": "a"}'.ljust(text_lines.MOST_CHARACTERS - 1) + "\n"
    assert len(read(JSON + line.encode() + JSON, "rows.jsonl").all) == 3
    with pytest.raises(DriftlineError, match="Line 2 has over"):
        read(JSON + b" " + line.encode() + JSON, "rows.jsonl")


@pytest.mark.parametrize("size", range(1, 8))
def test_lines_do_not_depend_on_where_a_block_ends(monkeypatch, size):
    monkeypatch.setattr(text_lines, "BLOCK_CHARACTERS", size)
    lines = ["a\r\n", "\r\n", "b\x0c\u2028c\r", "d\n", "\n", "é\r", "\r\n", "last"]
    file = io.TextIOWrapper(io.BytesIO("".join(lines).encode()), "utf-8", newline="")
    assert list(text_lines.limited_lines(file)) == lines


def test_a_header_that_repeats_one_name_50_000_times_is_refused_for_its_width(read):
    with pytest.raises(DriftlineError, match="50,000 features"):
        read("a," * 50_000 + "label\n" + "1," * 50_000 + "b\n")
