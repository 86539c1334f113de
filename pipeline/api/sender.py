"""Sends a service's rows and late labels to a running pipeline."""

import logging
import weakref
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from threading import Event, Lock
from typing import Any, Self

from confluent_kafka import KafkaException

from driftline.api.keywords import AnyPath, settings_of
from driftline.api.values import features_of, leaves_of, name_of, single, time_of
from driftline.errors import DriftlineError
from driftline.kafka.clients import explained
from driftline.kafka.topics import ROWS, ensure_topics, topic_name
from driftline.producers.kafka import DELIVERY_SECONDS, RowProducer
from driftline.producers.table import SAMPLE_ROWS
from driftline.reading.flatten import label_of
from driftline.reading.kept import KEPT, exact
from driftline.reading.kinds import CATEGORICAL, is_named, marked, told_kind, told_names
from driftline.records import Features, Label, Row
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import KindSettings
from driftline.settings.source import DEFAULT_STREAM

LINGER_MS = 5

log = logging.getLogger(__name__)


class Sender:
    """Queues rows, which go out in order in the background. Threads may share one.

    A row that Kafka does not confirm within `timeout` seconds makes every later call raise
    DriftlineError, so leaving the `with` block without an error means that Kafka has every row.
    """

    def __init__(
        self, *, timeout: float = DELIVERY_SECONDS, config: AnyPath | None = None, **settings: Any
    ) -> None:
        if not 0.1 <= timeout <= 86_400:
            raise DriftlineError("timeout must be between 0.1 and 86,400 seconds.")
        kafka, kinds = settings_of("Sender", [KafkaSettings, KindSettings], settings, config)
        ensure_topics(kafka)
        self._topic, self._told = topic_name(kafka, ROWS), told_names(kinds)
        self._unseen, self._rows = {*kinds.keep, *(name for _, name in self._told)}, 0
        self._keep = tuple(kinds.keep)
        self._is_exact = told_kind("label", self._told) == CATEGORICAL
        self._producer, self._lock = RowProducer(kafka, Event(), LINGER_MS, timeout), Lock()
        # It also runs if the sender is dropped, or Python exits, without a close.
        self._finish = weakref.finalize(self, _finish, self._producer, self._topic)

    def send(
        self,
        features: Mapping[str, Any],
        *,
        label: object = None,
        id: object = None,
        stream: object = DEFAULT_STREAM,
        time: object = None,
        kept: Mapping[str, Any] | None = None,
    ) -> None:
        """Queue a row. With an `id` and no `label`, it waits for `send_label`.

        The fields in `kept` come back in its prediction, and the model never sees them.
        """
        found = features_of(features, self._told, self._keep)
        if kept:
            found = {**found, **{KEPT + name: exact(v) for name, v in leaves_of(kept).items()}}
        if self._unseen:
            self._look_for_names(found)
        self._queue(stream, Row(name_of(id, "id"), found, self._label(label), time_of(time)))

    def send_label(
        self, id: object, label: object, *, stream: object = DEFAULT_STREAM, time: object = None
    ) -> None:
        """Queue the label of the row that has this `id` in this `stream`."""
        row = Row(name_of(id, "id"), None, self._label(label), time_of(time))
        if row.id is None or row.label is None:
            raise DriftlineError("A late label needs both an id and a label.")
        self._queue(stream, row)

    def flush(self) -> None:
        """Return once Kafka has all that was queued."""
        with _reporting(self._producer, self._topic):
            self._producer.flush()

    def close(self) -> None:
        """Flush, and take no more rows."""
        with self._lock:
            self._finish()
        self._warn_of_unseen()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _label(self, value: object) -> Label | None:
        found = label_of(single(value, "label"))
        return marked(found, CATEGORICAL) if self._is_exact else found

    def _look_for_names(self, features: Features) -> None:
        columns, self._rows = (
            [*(name.removeprefix(KEPT) for name in features), "label"],
            self._rows + 1,
        )
        self._unseen = {n for n in self._unseen if not any(is_named(c, n) for c in columns)}
        if self._rows >= SAMPLE_ROWS:
            self._warn_of_unseen()

    def _warn_of_unseen(self) -> None:
        if self._unseen and self._rows:
            names, self._unseen = sorted(self._unseen), set()
            log.warning("The Sender's settings list %s, which no row so far has had.", names)

    def _queue(self, stream: object, row: Row) -> None:
        if (name := name_of(stream, "stream")) is None:
            raise DriftlineError(f"A stream needs a name, not {stream!r}.")
        with self._lock, _reporting(self._producer, self._topic):
            if not self._finish.alive:
                raise DriftlineError("The sender is closed.")
            self._producer.check()
            try:
                self._producer.send(name, self._producer.codec.encode(vars(row)))
            except UnicodeEncodeError:
                raise DriftlineError("The row has half of a Unicode surrogate pair.") from None


def _finish(producer: RowProducer, topic: str) -> None:
    with _reporting(producer, topic), closing(producer):
        producer.flush()


@contextmanager
def _reporting(producer: RowProducer, topic: str) -> Iterator[None]:
    try:
        yield
    except KafkaException:
        lost = f"Kafka did not confirm {len(producer.failures):,} of the messages for {topic}"
        with explained(lost if producer.failures else f"Cannot send the row to {topic}"):
            raise
