"""What a partition writes to its changelog, and what a recovery makes of it."""

import json
from collections import defaultdict
from types import SimpleNamespace

import pytest

from driftline.errors import StateError
from driftline.kafka.codec import SCHEMA_FILES, Codec
from driftline.settings.kafka import KafkaSettings
from driftline.settings.worker import WorkerSettings
from driftline.training.steps import Steps
from driftline.worker.checkpoints import Checkpoints
from driftline.worker.partition import Partition, Shared
from driftline.worker.store import Store
from driftline.worker.streams import Streams
from tests.worker.outside import LINEAR, encode, make_rows

MESSAGES = [
    SimpleNamespace(offset=offset, key=stream.encode(), value=encode(vars(row)), headers=())
    for offset, (stream, row) in enumerate(make_rows(3000, streams=3, late=1500))
]


def recover(changelog, **changed):
    store, settings = Store(), WorkerSettings(**changed)
    store.apply((0, key, value) for key, value in changelog.items())
    codecs = {kind: Codec(KafkaSettings(), kind) for kind in SCHEMA_FILES}
    streams = Streams(Steps(LINEAR), store, settings.memory_mb)
    shared = Shared(settings, 1, {"rows": "rows"}, codecs, store, streams)
    return Partition(0, shared, Checkpoints(store, 0, {}), earliest=0)


def run(partition, end, changelog, snapshots=()):
    """Take the messages up to `end`, and return the output by topic and key."""
    partition.take(MESSAGES[partition.position : end], end)
    for stream in snapshots:
        partition.snapshot(stream)
    made = defaultdict(list)
    for kind, key, value, _ in partition.drain():
        if kind == "changelog":
            assert value is None or "-" not in key.decode() or key not in changelog
            changelog[key] = value
            if value is None:
                del changelog[key]
        else:
            made[kind, key].append(value)
    return made


@pytest.mark.parametrize("memory_mb", [1, 100_000])
def test_a_replay_from_cursors_that_all_differ_continues_unchanged(memory_mb):
    changelog = {}
    first = recover(changelog, memory_mb=memory_mb)
    run(first, 1000, changelog, ["s0", "s1", "s2"])
    run(first, 2000, changelog, ["s0", "s1"])
    run(first, 3000, changelog, ["s0"])
    run(first, 3500, changelog)
    second = recover(changelog, memory_mb=memory_mb)
    uninterrupted = recover({})
    run(uninterrupted, 3500, {})

    assert 1000 <= second.position < 1020
    assert run(second, len(MESSAGES), {}) == run(uninterrupted, len(MESSAGES), {})


def test_the_changelog_keeps_no_chunk_that_its_stream_has_dropped():
    often, once = {}, {}
    partition = recover(often)
    for end in range(500, 4001, 500):
        run(partition, end, often, ["s0", "s1", "s2"])
    run(recover(once), 4000, once, ["s0", "s1", "s2"])

    assert sorted(key.split(b"-")[0] for key in often) == sorted(k.split(b"-")[0] for k in once)


def test_a_stream_refused_for_the_limit_stays_out_of_the_replay_when_the_limit_rises():
    changelog = {}
    first = run(recover(changelog, max_streams=2), 300, changelog)
    (refused,) = {key for kind, key in first if kind == "dead-letters"}

    later = run(recover(changelog), 600, changelog)["predictions", refused]

    assert Codec(KafkaSettings(), "predictions").decode(later[0])["row"] == 0


def test_the_loss_or_change_of_any_one_record_is_noticed():
    changelog = {}
    run(recover(changelog), 1000, changelog, ["s0", "s1"])
    for key, value in changelog.items():
        changed = value.replace(b"1", b"2").replace(b"0", b"1") + b"0"
        for damaged in [None] if b"-" in key else [None, changed]:  # The core checks the chunks.
            if b"@" in key:
                with pytest.raises(StateError):
                    recover(changelog | {key: damaged})
            else:
                quarantined = recover(changelog | {key: damaged}).quarantine.reasons
                assert list(quarantined) == [key.decode().split("/")[0]]


def test_a_newer_format_is_refused():
    with pytest.raises(StateError, match="Upgrade"):
        recover({b"/@progress": json.dumps({"format": 2}).encode()})
