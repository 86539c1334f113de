"""Files that are no models are refused without being read into memory."""

import json
import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

from driftline.errors import DriftlineError
from driftline.kafka.replies import Reply
from driftline.operations import models
from driftline.storage import model_files, portable
from driftline.worker import uploads

TRY_EACH = """
import json, resource, sys
from pathlib import Path
import psutil
from driftline import DriftlineError, evaluate, load
from driftline.operations import models

ways = {
    "import": lambda path: list(models.import_files(None, None, path, False, False)),
    "folder": lambda path: list(models.import_files(None, None, path.parent, False, False)),
    "template": lambda path: models.import_template(None, "name", path),
    "start": lambda path: evaluate("sea", start=path, limit=1, model="aoil"),
    "load": load,
}
evaluate("sea", limit=1, model="aoil")  # So that the libraries are loaded before the cap is set.
cap = psutil.Process().memory_info().vms + 200 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
answers = {}
for name in sys.argv[1:]:
    for way, call in ways.items():
        try:
            call(Path(name, "m.safetensors"))
        except (DriftlineError, MemoryError) as error:
            answers[f"{name} {way}"] = repr(error)
print(json.dumps(answers))
"""
MODEL = portable.write({"stream": "s"})
NO_MODEL, TOO_LARGE = "is not an exported model", "an import can carry 805,306,368"


def header(body_bytes, metadata):
    tensor = {"dtype": "U8", "shape": [body_bytes], "data_offsets": [0, body_bytes]}
    text = json.dumps({"__metadata__": metadata, "json": tensor}).encode()
    return len(text).to_bytes(8, "little") + text


def sparse(start, more):
    def make(path):
        path.write_bytes(start)
        os.truncate(path, len(start) + more)

    return make


FILES = {
    # How it is made, what an import says, and what a local reader says.
    "zeros": (sparse(b"", 2**33), TOO_LARGE, NO_MODEL),
    "text": (sparse(b"x,label\n", 2**29), NO_MODEL, NO_MODEL),
    "trailing": (sparse(MODEL, 2**33), TOO_LARGE, "its header says"),
    "weights": (sparse(header(2**33, {"format": "pt"}), 2**33), TOO_LARGE, NO_MODEL),
    "body": (sparse(header(2**28, {"driftline": "1 " + "a" * 64}), 2**28), "checksum", "checksum"),
    "pipe": (os.mkfifo, "not a regular file", "not a regular file"),
    "device": (lambda path: path.symlink_to("/dev/zero"), "not a regular", "not a regular"),
}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, (make, _, _) in FILES.items():
        (folder / name).mkdir()
        make(folder / name / "m.safetensors")
    command = [sys.executable, "-c", TRY_EACH, *FILES]
    return json.loads(subprocess.check_output(command, cwd=folder, timeout=120))


@pytest.mark.parametrize("name", FILES)
def test_every_reader_refuses_it_under_a_memory_cap(answers, name):
    _, importing, local = FILES[name]
    for way in ("import", "folder", "template"):
        assert importing in answers[f"{name} {way}"]
    for way in ("start", "load"):
        assert local in answers[f"{name} {way}"]


def test_a_model_too_large_to_import_can_still_be_read(tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_PARTS", 0)
    model_files.write(path := tmp_path / "m.safetensors", MODEL)
    with pytest.raises(DriftlineError, match="an import can carry"):
        models.import_template(None, "name", path)
    assert model_files.read(path) == MODEL


def test_an_export_replaces_only_a_model_or_an_empty_file(tmp_path):
    def export_over(content):
        path.write_bytes(content)
        reply = Mock(Reply, refusal=None, file=MODEL)
        list(models.export(Mock(ask=lambda asked: [(one, reply) for one in asked]), "s", path))

    path = tmp_path / "driftline.toml"
    for content in (b"", portable.write({"stream": "older"})):
        export_over(content)
        assert path.read_bytes() == MODEL
    with pytest.raises(DriftlineError, match="not an exported model"):
        export_over(b"name = 'orders'")
    assert path.read_bytes() == b"name = 'orders'"
