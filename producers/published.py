"""Reads each dataset in its publisher's layout, as a header and rows with the label last."""

import csv
import gzip
import io
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from driftline.producers.files.text_lines import limited_lines

Cells = Iterator[list[Any]]

KDDCUP_COLUMNS = """
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root
    num_file_creations num_shells num_access_files num_outbound_cmds is_host_login is_guest_login
    count srv_count serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate
    diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate
    dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
    dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate
"""


def label_last(file: IO[bytes]) -> Cells:
    rows = _rows(file)
    yield [*next(rows)[:-1], "label"]
    yield from rows


def electricity(file: IO[bytes]) -> Cells:
    with zipfile.ZipFile(file) as archive:
        rows = label_last(archive.open("electricity.csv"))
        yield next(rows)
        yield from ([*row[:-1], {"UP": 0, "DOWN": 1}[row[-1]]] for row in rows)


def occupancy(file: IO[bytes]) -> Cells:
    """Three files, taken in time order. Their rows start with a number that has no name."""
    with zipfile.ZipFile(file) as archive:
        for part in ("datatest.txt", "datatraining.txt", "datatest2.txt"):
            rows = label_last(archive.open(part))
            header = next(rows)
            if part == "datatest.txt":
                yield header
            yield from (row[1:] for row in rows)


def kddcup(file: IO[bytes]) -> Cells:
    yield [*KDDCUP_COLUMNS.split(), "label"]
    yield from _unzipped_rows(file)


def susy(file: IO[bytes]) -> Cells:
    yield _numbered(18)
    yield from ([*row[1:], row[0]] for row in _unzipped_rows(file))


def hepmass(file: IO[bytes]) -> Cells:
    rows = _unzipped_rows(file)
    yield [*next(rows)[1:], "label"]
    yield from ([*row[1:], row[0]] for row in rows)


def matlab(file: IO[bytes]) -> Cells:
    """One matrix, whose last two columns are the label, one-hot."""
    from scipy.io import loadmat

    variables = (value for name, value in loadmat(file).items() if not name.startswith("__"))
    matrix = max(variables, key=lambda value: value.size)
    yield _numbered(matrix.shape[1] - 2)
    yield from ([*row[:-2], int(row[-1] > row[-2])] for row in matrix.tolist())


def _numbered(features: int) -> list[str]:
    return [*(f"f{n + 1}" for n in range(features)), "label"]


def _unzipped_rows(file: IO[bytes]) -> Cells:
    return _rows(gzip.GzipFile(fileobj=file, mode="rb"))


def _rows(file: Any) -> Cells:
    return filter(None, csv.reader(limited_lines(io.TextIOWrapper(file, "utf-8-sig", newline=""))))
