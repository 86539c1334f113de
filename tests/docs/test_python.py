"""A page's Python blocks run in order, as one script."""

import re
import sys
import types
from pathlib import Path

import pytest

from driftline.kafka.topics import ensure_topics
from driftline.operations.tail import tail
from tests.docs.pages import ROOT, blocks
from tests.docs.samples import write_samples

pytestmark = pytest.mark.usefixtures("no_settings")

BLOCKS = blocks("python")
BROKER = re.compile(r"[\w.-]+:909\d")
PIPELINE = re.compile(r'(?<=name=")\w+|driftline(?=\.rows)')


@pytest.mark.parametrize("page", sorted({b.page for b in BLOCKS}), ids=lambda page: page.name)
def test_the_examples_run(page, request, monkeypatch):
    # Blank lines keep a traceback's line numbers those of the page.
    script = ""
    for block in (block for block in BLOCKS if block.page == page):
        script += "\n" * (block.line - 1 - script.count("\n")) + block.text
    script = script.replace("package.module:Class", "example:Linear")
    kafka = request.getfixturevalue("kafka") if BROKER.search(script) else None
    if kafka:
        ensure_topics(kafka)
        monkeypatch.setenv("DRIFTLINE_NAME", kafka.name)
        script = PIPELINE.sub(kafka.name, BROKER.sub(kafka.bootstrap, script))
    write_samples(script)
    Path("schemas").symlink_to(ROOT / "schemas")
    monkeypatch.setitem(sys.modules, "example", module := types.ModuleType("example"))

    exec(compile(script, page, "exec"), vars(module))

    if kafka:
        rows = b"".join(tail(kafka, "rows", follow=False))
        assert b'"features":{' in rows and b'"error"' not in rows
