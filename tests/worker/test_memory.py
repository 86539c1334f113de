"""How many streams a worker keeps in memory, as its process grows and shrinks."""

from types import SimpleNamespace

import psutil
import pytest

from driftline.training.steps import Steps
from driftline.worker.memory_budget import process_budget
from driftline.worker.store import Store
from driftline.worker.streams import Streams
from tests.worker.outside import LINEAR

MEMORY_MB = 30


@pytest.fixture
def process(monkeypatch):
    process_budget.cache_clear()
    size = SimpleNamespace(rss=0)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: size)
    return size


def new_streams():
    return Streams(Steps(LINEAR), Store(), MEMORY_MB)


def loaded_after(streams, count):
    for number in range(count):
        streams.open((0, str(number)))
    return len(streams)


def test_streams_move_to_disk_while_memory_is_short_and_no_longer(process):
    streams = new_streams()
    assert loaded_after(streams, 200) == 200
    process.rss = (MEMORY_MB + 1) * 2**20
    assert loaded_after(streams, 400) < 200
    process.rss = MEMORY_MB // 2 * 2**20
    assert loaded_after(streams, 400) == 400


def test_after_a_retry_as_many_streams_fit_as_before(process):
    loaded_after(streams := new_streams(), 300)
    process.rss = (MEMORY_MB + 1) * 2**20
    before = loaded_after(streams, 400)
    assert loaded_after(new_streams(), 400) == before > 250


def test_a_process_that_something_else_has_swollen_still_keeps_many_streams(process):
    process.rss = 10 * MEMORY_MB * 2**20
    assert 50 < loaded_after(new_streams(), 400) < 200
