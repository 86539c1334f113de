"""Whatever it is sent, a worker lives on, and gives each row a prediction or a dead letter."""

import random
from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

import pytest

from driftline.kafka.topics import ensure_topics
from driftline.records import Row
from tests.worker.hostile import STREAMS, Sent, assert_all_answered, ordinary, storm
from tests.worker.outside import LINEAR, decode, encode, messages, producer
from tests.worker.partitions import Bench
from tests.worker.workers import work_off

CASES = [
    {},
    {"model": "committee"},
    {"model": "committee", "task": "regression", "window": 20},
    {"window": 10, "default_label": "none", "max_classes": 5, "max_waiting": 20},
    {"window": 10, "task": "regression", "horizon": 3, "template": "t"},
    {"model": "aoil", "positive": "True", "keep_every": 100, "max_columns": 20},
]


def calm(settings):
    """Ordinary rows with a new field, for the busiest stream, which an operator has resumed."""
    rng = random.Random(0)
    rows = [ordinary(rng, f"calm{n}", settings.task) for n in range(250)]
    rows = [replace(row, features=row.features | {"new": 1.0}) for row in rows]
    return [Sent("a", encode(vars(row)), row) for row in [Row("r", command="resume"), *rows]]


def through_a_partition(sent, case, seed=None):
    """With a seed, it commits, saves and crashes at random."""
    bench, rng = Bench(**case), random.Random(seed)
    for offset, (stream, value, _) in enumerate(sent):
        message = {"key": stream.encode(), "value": value, "offset": offset}
        bench.messages.append(SimpleNamespace(headers=(), timestamp=1, **message))
        if seed is not None and rng.random() < 0.01:
            bench.commit(save=rng.random() < 0.5)
            if rng.random() < 0.4:
                bench.crash(**case)
    bench.commit(save=True)
    return bench


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)))
def test_no_record_or_command_stops_a_stream_or_escapes_a_replay(seed, case):
    settings = replace(LINEAR, **case)
    sent = storm(seed, 1_500, settings) + calm(settings)
    bench, crashed = through_a_partition(sent, case), through_a_partition(sent, case, seed)

    assert_all_answered(sent, bench.refused, {s: bench.column(s, "id") for s in STREAMS})
    assert 20 < len(bench.refused) < len(sent) / 5
    assert not bench.partition.quarantine.reasons
    assert sum(map(len, bench.changelog.values())) < 5_000_000
    if settings.max_classes > 5:  # Otherwise stray labels may have taken all the classes.
        assert max(bench.refused) < len(sent) - 250
        assert bench.column("a", "prediction")[-1] is not None
    assert crashed.letters == bench.letters
    assert repr(sorted(crashed.made.items())) == repr(sorted(bench.made.items()))


def test_a_worker_outlives_them_and_so_does_its_successor(kafka):
    kafka, settings = replace(kafka, partitions=1), replace(LINEAR, model="committee")
    ensure_topics(kafka)
    sent, client = storm(99, 3_000, settings) + calm(settings), producer(kafka)
    for part in sent[:1_500], sent[1_500:]:
        for stream, value, _ in part:
            client.produce(f"{kafka.name}.rows", value, stream.encode())
        assert not client.flush(60)
        work_off(kafka, settings, snapshot_seconds=0)

    refused = {int(dict(m.headers())["offset"]) for m in messages(kafka, "dead-letters")}
    predicted = defaultdict(list)
    for message in messages(kafka, "predictions"):
        last = decode(message.value(), "predictions")
        predicted[last["stream"]].append(last["id"])
    assert_all_answered(sent, refused, predicted)
    assert max(refused) < len(sent) - 250
    assert last["prediction"] in ("True", "False")
