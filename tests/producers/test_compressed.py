import bz2
import gzip
import io
import lzma
import zipfile

import pytest
from compression import zstd

from driftline.errors import DriftlineError


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


FIRST, SECOND = b"x,label\n1,a\n2,b\n", b"3,a\n4,b\n"
WHOLE, PADDING = FIRST + SECOND, bytes(100_000)
FORMS = {
    "zip": zipped({"a.csv": WHOLE}),
    "zip from a Mac": zipped(
        {"d/": "", "d/README.md": "", "d/a.csv": WHOLE, "d/.DS_Store": "", "__MACOSX/d/._a.csv": ""}
    ),
    **{f"bzip2 -{level}": bz2.compress(WHOLE, level) for level in range(1, 10)},
    **{f"gzip -{level}": gzip.compress(WHOLE, level) for level in (0, 1, 9)},
    **{f"xz -{level}": lzma.compress(WHOLE, preset=level) for level in (0, 6)},
    "xz with SHA-256": lzma.compress(WHOLE, check=lzma.CHECK_SHA256),
    **{
        f"{how.__name__} joined": b"".join(map(how.compress, (b"", FIRST, b"", SECOND)))
        for how in (gzip, bz2, lzma, zstd)
    },
    **{
        f"{how.__name__} padded": how.compress(FIRST) + PADDING + how.compress(SECOND) + bytes(4)
        for how in (gzip, lzma)
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_compression_gives_every_row(read, form):
    assert read(FORMS[form]).values == [[1, "a"], [2, "b"], [3, "a"], [4, "b"]]


def test_text_that_starts_like_bzip2_is_text(read):
    assert read("BZh9,label\n1,a\n2,b\n").all[0].features == {"BZh9": 1}


@pytest.mark.parametrize("how", [gzip, bz2, lzma])
@pytest.mark.parametrize("fault", ["cut", "changed"])
def test_a_later_part_that_is_damaged_is_not_taken_for_the_end(read, how, fault):
    second = how.compress(SECOND)
    damaged = second[:-5] if fault == "cut" else second[:14] + bytes(8) + second[22:]
    with pytest.raises(DriftlineError, match="damaged or cut short"):
        read(how.compress(FIRST) + damaged)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a.csv": FIRST, "b.csv": SECOND}), r"2 files, \['a.csv', 'b.csv'\]"),
        (zipped({"a.zip": FORMS["zip"]}), "another packed file"),
        (FORMS["zip"][:40] + bytes(4) + FORMS["zip"][44:], "damaged or cut short"),
    ],
    ids=range(3),
)
def test_a_zip_archive_must_hold_one_whole_file(read, content, message):
    with pytest.raises(DriftlineError, match=message):
        read(content, "a.zip")
