"""The papers' real datasets. Each is downloaded once, and kept as NAME.csv.gz."""

import csv
import gzip
import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

from platformdirs import user_cache_path

from driftline.cells import Cells
from driftline.errors import DriftlineError
from driftline.producers import published
from driftline.producers.files.opening import open_file
from driftline.producers.table import Roles, Table, first_rows
from driftline.settings.source import SourceSettings

UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
PARSNET = (
    "https://raw.githubusercontent.com/ContinualAL/ParsNet/"
    "6fa78004cfb25643c6e71694fecde9dac968d5b7/dataset"
)
PARSNET_CREDIT = "Pratama, Ashfahani et al. (CC BY-NC-SA 4.0)"


@dataclass(frozen=True)
class Dataset:
    rows: int
    about: str
    credit: str
    url: str
    layout: Callable[[IO[bytes]], published.Cells]
    sha256: str | None = None
    is_excerpt: bool = False
    """The paper uses only the first `rows` of a far larger file."""
    drifts: tuple[int, ...] = ()
    """As for a generator, where they are known."""
    width: int = 0
    ignored: tuple[str, ...] = ()
    normal: str | None = None
    """The class that the paper sets against all the others, which become `attack`."""


DATASETS = {
    "sea_aoil": Dataset(
        100_000,
        "The AOIL paper's SEA: four concepts, twice",
        PARSNET_CREDIT,
        f"{PARSNET}/sea.mat",
        published.matlab,
        "45f53c92187c8bac95d045870c8298fdc427cbe94f7a0d0f19dafa7fc34f3fa1",
        drifts=tuple(range(12_500, 100_000, 12_500)),
    ),
    "hyperplane_aoil": Dataset(
        120_000,
        "The AOIL paper's hyperplane: one gradual drift",
        PARSNET_CREDIT,
        f"{PARSNET}/hyperplane.mat",
        published.matlab,
        "69941c9efea59231826811aa4719a7fc33a6ea024681756e0886d468d6390235",
        drifts=(50_000,),
        width=20_000,
    ),
    "weather": Dataset(
        18_159,
        "Rain, from 50 years of daily weather",
        "Elwell and Polikar 2011, from NOAA",
        "https://raw.githubusercontent.com/scikit-multiflow/streaming-datasets/master/weather.csv",
        published.label_last,
        "3c38f05bdc5c4cb115f122414c66976e3662c875d96d7199d9e47fc46aff150e",
    ),
    "electricity": Dataset(
        45_312,
        "Whether the price in New South Wales is up (0) or down (1)",
        "Harries 1999, as normalised for MOA",
        "https://maxhalford.github.io/files/datasets/electricity.zip",
        published.electricity,
    ),
    "occupancy": Dataset(
        20_560,
        "Whether a room is in use, without the date",
        "Candanedo and Feldheim 2016",
        f"{UCI}/00357/occupancy_data.zip",
        published.occupancy,
        ignored=("date",),
    ),
    "kddcup": Dataset(
        494_021,
        "Normal connections against attacks",
        "KDD Cup 1999, the 10% file",
        "https://ndownloader.figshare.com/files/5976042",
        published.kddcup,
        "8045aca0d84e70e622d1148d7df782496f6333bf6eb979a1b0837c42a9fd9561",
        normal="normal.",
    ),
    "hepmass": Dataset(
        200_000,
        "Exotic particles in simulated collisions; the first rows",
        "Baldi, Cranmer, Faucett, Sadowski and Whiteson 2016",
        f"{UCI}/00347/all_train.csv.gz",
        published.hepmass,
        is_excerpt=True,
    ),
    "susy": Dataset(
        500_000,
        "Supersymmetry in simulated collisions; the first rows",
        "Baldi, Sadowski and Whiteson 2014",
        f"{UCI}/00279/SUSY.csv.gz",
        published.susy,
        is_excerpt=True,
    ),
}


def open_dataset(name: str, reading: SourceSettings) -> Table:
    dataset = DATASETS[name]
    path = stored(name, reading) or _fetch(name, dataset, reading)
    table = open_file(path, SourceSettings())  # The user's file settings are not for this file.
    table.read = {"file": str(path), "credit": dataset.credit}

    def chunks(roles: Roles) -> Iterator[Cells]:
        for chunk in first_rows(table.chunks(roles), dataset.rows if dataset.is_excerpt else None):
            yield _against_the_rest(chunk, dataset.normal) if dataset.normal else chunk

    # A large file's length is a rough estimate, so it counts only if the copy is far shorter.
    total = table.total if table.total and table.total < dataset.rows / 4 else dataset.rows
    return Table(table.columns, chunks, total, table.read)


def _against_the_rest(chunk: Cells, normal: str) -> Cells:
    labels = [None if label in (None, normal) else "attack" for label in chunk.column("label")]
    return chunk.with_column("label", labels)


def stored(name: str, reading: SourceSettings) -> Path | None:
    """Where a dataset is, if it needs no download."""
    cached = _cached(name)
    return find_copy(f"{name}.csv.gz", reading) or (cached if cached.is_file() else None)


def find_copy(file_name: str, reading: SourceSettings) -> Path | None:
    if not reading.data_dir:
        return None
    folder = Path(reading.data_dir).expanduser()
    if not folder.is_dir():
        raise DriftlineError(f"data_dir (DRIFTLINE_DATA_DIR) is {folder}, which is not a folder.")
    # By its exact name: where letter case is ignored, UCI's SUSY.csv.gz would pass for susy.csv.gz.
    return next((path for path in folder.iterdir() if path.name == file_name), None)


def _cached(name: str) -> Path:
    return user_cache_path("driftline") / "datasets" / f"{name}.csv.gz"


def _fetch(name: str, dataset: Dataset, reading: SourceSettings) -> Path:
    from driftline.producers.download import download

    target, file_name = _cached(name), dataset.url.rpartition("/")[2]
    target.parent.mkdir(parents=True, exist_ok=True)
    copy = find_copy(file_name, reading)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        try:
            with copy.open("rb") if copy else download(dataset.url, name) as file:
                _convert(file, dataset, Path(scratch))
        except Exception as error:  # From the network, or from any of the layouts' libraries.
            raise DriftlineError(
                f"Could not get {name} from {copy or dataset.url}: {error}. "
                f"Try again, or put {name}.csv.gz or the published {file_name} in a folder, and "
                "name that in DRIFTLINE_DATA_DIR."
            ) from None
        return (Path(scratch) / "converted").replace(target)


def _convert(file: IO[bytes], dataset: Dataset, scratch: Path) -> None:
    with ExitStack() as stack:
        if not dataset.is_excerpt:
            whole = stack.enter_context((scratch / "published").open("w+b"))
            shutil.copyfileobj(file, whole)
            _check_sum(whole, dataset.sha256)
            file = whole
        out = stack.enter_context(gzip.open(scratch / "converted", "wt", 1, "utf-8", newline=""))
        writer, rows, count = csv.writer(out), dataset.layout(file), 0
        writer.writerow(header := next(rows))
        for count, row in enumerate(islice(rows, dataset.rows if dataset.is_excerpt else None), 1):
            if len(row) != len(header):
                raise ValueError(f"row {count} has {len(row)} values instead of {len(header)}")
            writer.writerow(row)
    if count != dataset.rows:
        raise ValueError(f"it has {count:,} rows instead of {dataset.rows:,}")


def _check_sum(file: IO[bytes], expected: str | None) -> None:
    file.seek(0)
    found = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    if expected not in (None, found):
        raise ValueError(f"its SHA-256 checksum is {found} instead of {expected}")
    file.seek(0)
