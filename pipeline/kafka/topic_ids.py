"""Knows topics by their ids. One that is deleted and made anew has its old name, but a new id."""

import time
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient

from driftline.kafka.clients import connect
from driftline.settings.kafka import KafkaSettings

SECONDS = 10
PAUSE_SECONDS = 1


class TopicIds:
    """Raises KafkaException once one of the topics is no longer the one that it was."""

    def __init__(self, kafka: KafkaSettings, names: Iterable[str]) -> None:
        self._admin, self._names = connect(kafka), TopicCollection(list(names))
        self._asked, self._asked_at = self._ask(), time.monotonic()
        self.ids = _ids(self._asked)

    def check(self) -> None:
        """Wait for Kafka's answer."""
        self._compare(_ids(self._ask()))

    def watch(self) -> None:
        """Call often. It asks Kafka now and then, and waits for nothing."""
        answered = all(answer.done() for answer in self._asked.values())
        if answered and time.monotonic() > self._asked_at + PAUSE_SECONDS:
            ids = self.ids
            with suppress(KafkaException):  # The other clients notice an outage.
                ids = _ids(self._asked)
            self._compare(ids)
            self._asked, self._asked_at = self._ask(), time.monotonic()

    def _ask(self) -> dict[str, Future[Any]]:
        self._admin.poll(0)  # This renews OAuth tokens.
        return self._admin.describe_topics(self._names, request_timeout=SECONDS)

    def _compare(self, ids: dict[str, str]) -> None:
        for name in ids:
            if ids[name] != self.ids[name]:
                reason = f"The topic {name} was deleted and made anew"
                raise KafkaException(KafkaError(KafkaError._UNKNOWN_TOPIC, reason))


def ids_of(admin: AdminClient, names: Iterable[str], seconds: float) -> dict[str, str]:
    return _ids(admin.describe_topics(TopicCollection(list(names)), request_timeout=seconds))


def made_anew(stored: dict[str, str], present: dict[str, str], home: str) -> set[str]:
    """The topics whose ids have changed. The old ids were stored in the topic `home`.

    If its own id has changed too, then all were copied to another cluster, with their offsets.
    """
    changed = {name for name, id in present.items() if stored.get(name, id) != id}
    return set() if home in changed else changed


def _ids(asked: dict[str, Future[Any]]) -> dict[str, str]:
    return {name: str(answer.result().topic_id) for name, answer in asked.items()}
