"""A message that cannot be used is set aside with its reason, and the rows after it go on."""

from dataclasses import replace

import pytest

from driftline.kafka.dead_letters import dead_letter
from driftline.kafka.topics import ensure_topics, partition_of
from driftline.operations.resend import resend
from driftline.records import Row
from tests.worker.outside import (
    assert_exactly_once,
    decode,
    delete_topic,
    encode,
    make_rows,
    messages,
    producer,
    send,
    with_reports,
)
from tests.worker.workers import work_off

GOOD = encode({"features": {"x": 1.0}, "label": "yes"})
BAD = [
    (b"s0", b'{"x": 1}', "not Avro"),
    (b"s0", b"", "not Avro"),
    (b"s0", None, "tombstone"),
    (b"s0", GOOD[:2] + bytes(8) + GOOD[10:], "fingerprint"),
    (b"s0", GOOD + b"\0", "trailing"),
    (b"s0", GOOD[:-4], "cut short"),
    (b"s0", GOOD[:10] + b"\x02" + b"\xfe" * 8 + b"\x7f", "cut short"),
    (b"s0", b"\0\0\0\0\1" + GOOD[10:], "schema_registry"),
    (b"s0", encode({"label": "yes"}), "needs features"),
    (b"s0", encode({"features": {}, "id": "i" * 400_000}), "The id has"),
    (b"s0", encode({"features": {"x": "v" * 1_030_000}}), "max_record_bytes"),
    (b"\xff", GOOD, "not UTF-8"),
    (b"k" * 900_000, GOOD, "The key has"),
]


def letters(kafka):
    return [(m.key(), m.value(), dict(m.headers())) for m in messages(kafka, "dead-letters")]


def test_each_bad_message_is_kept_with_its_reason_and_place(kafka):
    ensure_topics(kafka)
    rows, topic = make_rows(300, streams=1), f"{kafka.name}.rows"
    sender = producer(kafka, **{"message.max.bytes": 10**7, "compression.type": "zstd"})
    send(kafka, rows[:150], sender)
    for key, value, _ in BAD:
        sender.produce(topic, value, key, headers={"trace": b"t"})
    sender.produce(topic, bytes(5_000_000), b"s0")  # Kafka takes it because it compresses well.
    send(kafka, with_reports(rows)[150:], sender)
    work_off(kafka)

    assert_exactly_once(kafka, rows)
    *whole, (_, start, headers) = letters(kafka)
    assert headers["truncated"] and start == bytes(10_000)
    for offset, (letter, (key, value, reason)) in enumerate(zip(whole, BAD, strict=True), 150):
        assert letter[:2] == (key, value)
        assert reason in letter[2].pop("reason").decode()
        place = {"topic": topic.encode(), "partition": b"0", "offset": b"%d" % offset}
        assert letter[2] == place | {"trace": b"t"}


def test_with_one_partition_a_row_needs_no_key(kafka):
    ensure_topics(kafka)
    rows = [("default", row) for _, row in make_rows(120, streams=1)]
    send(kafka, [(None, row) for _, row in with_reports(rows)])
    work_off(kafka)

    assert_exactly_once(kafka, rows)


def test_misplaced_rows_and_streams_past_the_limit_can_be_sent_again_once(kafka):
    ensure_topics(replace(kafka, partitions=2))
    names = [name for n in range(20) if partition_of((name := f"s{n}").encode(), 2) == 0][:3]
    send(kafka, [(name, Row(name, {"x": 1.0})) for name in names])
    sender = producer(kafka)
    sender.produce(f"{kafka.name}.rows", encode({"id": "astray", "features": {}}), names[0], 1)
    sender.produce(f"{kafka.name}.rows", encode({"id": "keyless", "features": {}}), None, 1)
    sender.flush()
    work_off(kafka, max_streams=2)
    reasons = b" ".join(headers["reason"] for *_, headers in letters(kafka))
    assert all(word in reasons for word in (b"max_streams", b"murmur2", b"no key"))

    assert resend(kafka) == {"sent": 3}
    assert resend(kafka) == {}
    work_off(kafka)

    ids = [decode(m.value(), "predictions")["id"] for m in messages(kafka, "predictions")]
    assert sorted(ids) == sorted([*names, "astray", "keyless"])
    assert len(letters(kafka)) == 3


@pytest.mark.parametrize("later", [2, 30])
def test_resend_starts_again_on_a_topic_of_letters_that_was_made_anew(kafka, later):
    for count in 5, later:
        ensure_topics(kafka)
        sender = producer(kafka)
        for offset in range(count):
            key, value, headers = dead_letter("Junk.", f"{kafka.name}.rows", 0, offset, b"s", b"x")
            sender.produce(f"{kafka.name}.dead-letters", value, key, headers=headers)
        sender.flush()
        assert resend(kafka) == {"sent": count}
        delete_topic(kafka, f"{kafka.name}.dead-letters")
