"""Sends each dead letter once more to the workers or the intake, never to a user's topic."""

import json
from collections import Counter
from contextlib import closing
from typing import Any

from confluent_kafka import Producer

from driftline.intake.topics import RESENT
from driftline.kafka.clients import explained, producer_config
from driftline.kafka.dead_letters import origin_of, original_headers
from driftline.kafka.reader import Reader
from driftline.kafka.topic_ids import TopicIds, made_anew
from driftline.kafka.topics import CHANGELOG, DEAD_LETTERS, ROWS, SECONDS, topic_name
from driftline.settings.kafka import KafkaSettings
from driftline.settings.source import DEFAULT_STREAM
from driftline.worker.store import changelog_key

MARK = changelog_key("", "@resent")
"""Holds the offset of a partition's first unsent letter, and the topics' ids.

A group's offsets would expire."""


def resend(kafka: KafkaSettings) -> Counter[str]:
    """Count the letters that were `sent`, and those `skipped` because they are not whole."""
    letters, changelog = topic_name(kafka, DEAD_LETTERS), topic_name(kafka, CHANGELOG)
    counts = Counter[str]()
    with explained("Cannot resend the dead letters"), closing(Reader(kafka, [letters])) as reader:
        ends = reader.ends()  # A letter that fails again lands after these, and waits its turn.
        producer = Producer(producer_config(kafka) | {"transactional.id": f"{kafka.name}.resend"})
        producer.init_transactions(SECONDS)  # Before reading the marks: it fences another resend.
        ids = TopicIds(kafka, [letters, changelog]).ids
        marks = _read_marks(kafka, changelog, ids)
        marks = {number: at for number, at in marks.items() if at <= ends[letters, number]}
        for batch in reader.until(ends):
            if unsent := [m for m in batch if m.offset() >= marks.get(m.partition(), 0)]:
                producer.begin_transaction()
                counts.update(_send(kafka, producer, m) for m in unsent)
                for partition, offset in {m.partition(): m.offset() for m in unsent}.items():
                    mark = f"{offset + 1} {json.dumps(ids)}".encode()
                    producer.produce(changelog, mark, MARK, partition)
                producer.commit_transaction(SECONDS)
    return counts


def _read_marks(kafka: KafkaSettings, changelog: str, ids: dict[str, str]) -> dict[int, int]:
    """But for those of a topic of letters that has since been made anew."""
    with closing(Reader(kafka, [changelog])) as reader:
        batches = reader.until(reader.ends(with_open_transactions=True))
        marks = {m.partition(): m.value() for b in batches for m in b if m.key() == MARK}
    parts = {number: mark.partition(b" ") for number, mark in marks.items()}
    return {
        number: int(offset)
        for number, (offset, _, stored) in parts.items()
        if not made_anew(json.loads(stored or "{}"), ids, home=changelog)
    }


def _send(kafka: KafkaSettings, producer: Producer, letter: Any) -> str:
    headers: Any = letter.headers() or []
    if (origin := origin_of(headers)) is None:
        return "skipped"
    if origin.topic == (rows := topic_name(kafka, ROWS)):
        key = DEFAULT_STREAM.encode() if letter.key() is None else letter.key()
        topic, headers = rows, original_headers(headers)
    else:  # Its headers tell the intake where it began.
        topic, key = topic_name(kafka, RESENT), letter.key()
    producer.produce(topic, letter.value(), key, headers=headers)  # This cures a wrong partition.
    return "sent"
