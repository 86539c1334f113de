from dataclasses import fields, replace

import pytest

from driftline.batch import in_rows
from driftline.cells import Cells
from driftline.producers import datasets
from driftline.producers.sources import open_source
from driftline.reading.stage import ValueStage, ValueState
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """No test sees the user's cache, or a dataset's real address."""
    monkeypatch.setattr(datasets, "user_cache_path", lambda _: tmp_path / "cache")
    for name, dataset in datasets.DATASETS.items():
        nowhere = (tmp_path / "nowhere" / dataset.url.rpartition("/")[2]).as_uri()
        monkeypatch.setitem(datasets.DATASETS, name, replace(dataset, url=nowhere))


@pytest.fixture(scope="session")
def opened():
    """Opens a source, with settings of either group. Its rows are in `.pairs` and `.all`.

    What a stream takes them to mean is in `.meant`, and with their labels in `.values`.
    """

    def opened(name, **settings):
        names = {field.name for field in fields(SourceSettings)}
        source = open_source(
            str(name),
            SourceSettings(**{k: v for k, v in settings.items() if k in names}),
            ModelSettings(**{k: v for k, v in settings.items() if k not in names}),
        )
        source.pairs = list(in_rows(source.batches))
        source.all = [row for _, row in source.pairs]
        cells = Cells.of_records([row.features or {} for row in source.all])
        source.meant = list(ValueStage(ValueState(), ModelSettings()).read(cells, 0).records())
        pairs = zip(source.meant, source.all, strict=True)
        source.values = [[*features.values(), row.label] for features, row in pairs]
        return source

    return opened


@pytest.fixture(scope="session")
def read(opened, tmp_path_factory):
    """Opens text or bytes as a file."""
    folder = tmp_path_factory.mktemp("files")

    def read(content, name="data.csv", **settings):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return opened(folder / name, **settings)

    return read
