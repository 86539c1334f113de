import gzip
import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.io import savemat

from driftline.cli.offline import datasets as datasets_command
from driftline.errors import DriftlineError
from driftline.producers.datasets import DATASETS
from driftline.producers.generators import GENERATORS


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def matlab(rows):
    buffer = io.BytesIO()
    savemat(buffer, {"data": np.array(rows, float)})
    return buffer.getvalue()


def room(light):
    return f'"date","Light","Occupancy"\n"1","2015-02-02 14:19:00",{light},1\n'


def connection(label):
    return f"0,tcp,http,SF,{'1,' * 37}{label}\n"


WEATHER = b"feat_1,feat_2,target\n19.8,14.0,0\n26.8,22.2,1\n"
PUBLISHED = {
    "weather": (WEATHER, [[19.8, 14.0, 0.0], [26.8, 22.2, 1.0]]),
    "electricity": (
        zipped({"electricity.csv": "date,day,class\n0,2,UP\n0.5,3,DOWN\n"}),
        [[0.0, 2.0, 0.0], [0.5, 3.0, 1.0]],
    ),
    "occupancy": (
        zipped({"datatest.txt": room(1), "datatest2.txt": room(3), "datatraining.txt": room(2)}),
        [[1.0, 1.0], [2.0, 1.0], [3.0, 1.0]],
    ),
    "kddcup": (
        gzip.compress((connection("normal.") + connection("smurf.")).encode()),
        [[0.0, "tcp", "http", "SF", *[1.0] * 37, label] for label in ("normal.", "attack")],
    ),
    "sea_aoil": (
        matlab([[0.1, 0.2, 0.3, 1, 0], [0.4, 0.5, 0.6, 0, 1]]),
        [[0.1, 0.2, 0.3, 0.0], [0.4, 0.5, 0.6, 1.0]],
    ),
    "hyperplane_aoil": (matlab([[0.1, 0.2, 0.3, 0.4, 0, 1]]), [[0.1, 0.2, 0.3, 0.4, 1.0]]),
    "susy": (
        gzip.compress(
            (f"1.000000000000000000e+00{',2.500000000000000000e-01' * 18}\n" * 5).encode()
        ),
        [[*[0.25] * 18, 1.0]] * 2,
    ),
    "hepmass": (
        gzip.compress(b"# label,f0,mass\n" + b"0.000000000000000000e+00,-3.5e-01,1.0e+03\n" * 5),
        [[-0.35, 1000.0, 0.0]] * 2,
    ),
}


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        if self.server.length is not None:
            self.send_header("Content-Length", str(self.server.length))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def publish(monkeypatch):
    """Points a dataset at a local server, which has a small file in its published layout."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def publish(name):
            body, rows = PUBLISHED[name]
            server.body, server.length, server.status, server.requests = body, len(body), 200, 0
            dataset = DATASETS[name]
            url = f"http://127.0.0.1:{server.server_port}/{dataset.url.rpartition('/')[2]}"
            sha256 = dataset.sha256 and hashlib.sha256(body).hexdigest()
            monkeypatch.setitem(
                DATASETS, name, replace(dataset, url=url, sha256=sha256, rows=len(rows))
            )
            return server

        yield publish
        server.shutdown()


@pytest.mark.parametrize("name", DATASETS)
def test_each_published_layout_is_downloaded_once(opened, publish, capsys, name):
    server = publish(name)
    assert opened(name).values == opened(name).values == PUBLISHED[name][1]
    assert server.requests == 1
    assert f"Downloading {name}" in capsys.readouterr().err


def test_a_download_needs_no_stated_length(opened, publish):
    publish("weather").length = None
    assert len(opened("weather").all) == 2


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("weather", {"body": WEATHER.replace(b"19", b"91")}, "checksum"),
        ("weather", {"status": 404}, "404"),
        ("electricity", {"body": PUBLISHED["electricity"][0][:50]}, "zip"),
        ("susy", {"body": PUBLISHED["susy"][0][:20]}, "ended before"),
        ("hepmass", {"body": gzip.compress(b"# label,f0\n1,2\n")}, "1 rows instead of 2"),
    ],
)
def test_a_failed_download_leaves_nothing_behind(opened, publish, tmp_path, name, fault, message):
    vars(publish(name)).update(fault)
    with pytest.raises(DriftlineError, match=f"{message}.*DRIFTLINE_DATA_DIR"):
        opened(name)
    assert not list((tmp_path / "cache" / "datasets").iterdir())
    publish(name)
    assert opened(name).values == PUBLISHED[name][1]


def test_copies_in_the_data_folder_are_used(opened, tmp_path):
    for name in ("weather", "sea", "mine"):
        (tmp_path / f"{name}.csv.gz").write_bytes(gzip.compress(b"x,label\n5,1\n"))
    for name in ("weather", "mine"):
        assert opened(name, data_dir=str(tmp_path)).values == [[5.0, 1.0]]
    assert opened("sea", data_dir=str(tmp_path), limit=2).values == opened("sea", limit=2).values
    with pytest.raises(DriftlineError, match="not a folder"):
        opened("weather", data_dir=str(tmp_path / "typo"))


def test_the_published_file_serves_as_a_copy(opened, publish, tmp_path):
    server = publish("susy")
    (tmp_path / "SUSY.csv.gz").write_bytes(server.body)
    assert opened("susy", data_dir=str(tmp_path)).values == PUBLISHED["susy"][1]
    assert server.requests == 0


def test_the_command_lists_every_name_with_its_credit(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    listing = CliRunner().invoke(datasets_command).output
    for name, dataset in {**GENERATORS, **DATASETS}.items():
        assert name in listing and dataset.credit in listing
