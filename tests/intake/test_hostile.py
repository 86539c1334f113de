"""Each record of a user's topic, tombstones apart, ends as a prediction or a dead letter."""

import json
import random

from tests.intake.topics import Output, Topic, intake
from tests.worker.hostile import VALUES
from tests.worker.outside import decode, messages, wait_until_processed
from tests.worker.workers import worker_thread

NESTED = [[], {}, [[1, None], {"a": "b"}], {"a.b": 1, "a": {"b": 2}}, [0] * 5_000, 10**400, True]
JUNK = [
    *(None, b"", b"null", b"[1]", b'"text"', b"\xff\xfe{\0}\0", b'{"x": 1', b'{"x": 1}{"x": 2}'),
    b'{"shop": "\\ud800", "at": 1, "\\udc00": "\\ud800", "y": "\\ud800"}',
    b'{"shop": "a", "at": 1, "x": 1e999, "x": ' + b"9" * 5_000 + b"}",
    b'{"x":' * 20_000 + b"1" + b"}" * 20_000,
]


def event(rng, number):
    record = {"shop": "a", "at": 1_700_000_000 + number, "x": rng.random(), "y": rng.random() < 0.5}
    if number < 200 or (luck := rng.random()) < 0.6:  # The first records show the fields' names.
        return json.dumps(record).encode()
    if luck < 0.65:
        return rng.choice(JUNK)
    if luck < 0.67:
        record |= {f"{number}-{n}": "2024-01-31" for n in range(rng.choice([300, 1_998]))}
    else:
        record[rng.choice([*record, "other", "", "x" * 2_000])] = rng.choice([*VALUES, *NESTED])
    return json.dumps(record).encode()


def test_each_record_ends_as_a_prediction_or_a_dead_letter(kafka):
    rng, topic, count = random.Random(0), Topic(kafka, f"{kafka.name}-events"), 2_000
    values = [event(rng, number) for number in (*range(count), 0)]
    for value in values:
        topic.send(value)
    topic.flush()
    last, rows = f"{topic.name}:0:{count}".encode(), Output(kafka, "rows")
    fields = {"label": "y", "stream_by": "shop", "event_time": "at"}
    with intake(kafka, source_topic=topic.name, **fields), worker_thread(kafka) as check:
        rows.until(lambda found: any(last in message.value() for message in found))
        wait_until_processed(kafka, check)

    ids = [decode(m.value(), "predictions")["id"] for m in messages(kafka, "predictions")]
    assert len(ids) > count / 2
    for letter in messages(kafka, "dead-letters"):
        headers = dict(letter.headers())
        if headers["topic"].decode() == topic.name:
            ids.append(f"{topic.name}:0:{int(headers['offset'])}")
        else:
            ids.append(decode(letter.value(), "rows")["id"])
    offsets = [offset for offset, value in enumerate(values) if value not in (None, b"null")]
    assert sorted(ids) == sorted(f"{topic.name}:0:{offset}" for offset in offsets)
