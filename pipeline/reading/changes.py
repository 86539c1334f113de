"""Decides what a record is: a row, or in change data capture a row's label, or nothing to learn.

A row is predicted as it was created. All that an update can add is the label, since its other
fields may already reflect that.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from driftline.errors import RejectedError
from driftline.reading import envelopes
from driftline.reading.envelopes import CREATE, UPDATE, UPSERT, Envelope, Record, Unwrapper
from driftline.reading.field_names import FieldNames
from driftline.reading.flatten import Leaves, leaves, text
from driftline.reading.words import BOOLEANS
from driftline.records import is_missing

SKIPPED = {
    envelopes.DELETE: "deletes",
    envelopes.TRUNCATE: "truncates",
    envelopes.TOMBSTONE: "tombstones",
    envelopes.MESSAGE: "log_messages",
    UPDATE: "updates_without_a_new_label",
}
"""What each kind of record that is passed over is counted as."""
MOST_IDS = 500_000
"""How many ids are remembered, where events do not say whether they are updates."""

CHANGED_LABELS = (
    "Updates change labels that rows already had, but a row's first label is the one that is "
    "learned. If the label starts as a placeholder, such as false, set default_label to that."
)
NO_OPERATION = (
    "The change events do not say which are updates, so an update is known only by an id among "
    f"the last {MOST_IDS // 2:,} read since the start. Add add.fields=op to the connector."
)
NO_ID = "An update brings a label, but not its row's id. Set id to the table's primary key."


class Event(NamedTuple):
    values: Leaves
    skipped: str | None = None
    """What to count it as, if it is neither a row nor a label."""
    is_label: bool = False
    id: str | None = None
    """The table's primary key, where no id is set."""
    key_fields: Sequence[str] = ()
    metadata: Sequence[str] = ()
    """These two name the values that are the key's and the envelope's, and so are no features."""


class Changes:
    def __init__(
        self,
        names: FieldNames,
        *,
        id: str | None,
        label: str | None,
        default_label: str | None = None,
        only_labels: bool = False,
    ) -> None:
        """Without `label`, updates bring nothing. `only_labels` is for a table of labels."""
        self._names, self._id, self._label, self._only_labels = names, id, label, only_labels
        self._default = None if default_label is None else _class(default_label)
        self._unwrapper = Unwrapper()
        self._places: dict[str, object] = {}
        self._first_labels: set[object] = set()
        self.advice: dict[str, None] = {}
        """What the user should be told, in the order in which it came up."""

    def read(
        self, record: Record, place: object, key: Callable[[], Record] = dict, op: str | None = None
    ) -> Event:
        """`place` tells a record that is read again from another. The rest are the message's."""
        if (envelope := self._unwrapper.unwrap(record, op)) is None:
            return Event(leaves(record))
        if envelope.op in SKIPPED and envelope.op != UPDATE:
            return Event({}, SKIPPED[envelope.op])
        values = self._names.values(envelope.row, envelope.prefix)
        metadata, unused = self._names.metadata(envelope)
        if unused or metadata:  # A name that has no field would be taken for a misspelling.
            values = dict.fromkeys(unused) | values | metadata
        if envelope.op is None:
            return Event(values)
        id, key_fields = (None, []) if self._id else self._primary_key(envelope, key())
        event = Event(values, id=id, key_fields=key_fields, metadata=list(metadata))
        if envelope.op == UPSERT:
            own_id = values.get(self._id) if self._id else id
            envelope = envelope._replace(op=self._operation(own_id, place))
        return self._update(event, envelope) if envelope.op == UPDATE else self._create(event)

    def rows_start_alike(self) -> bool:
        """Whether every row so far was created with one and the same label."""
        return len(self._first_labels) == 1 and None not in self._first_labels

    def _create(self, event: Event) -> Event:
        label = self._label_in(event.values)
        if len(self._first_labels) < 2:
            self._first_labels.add(label)
        if label is None and self._label in event.values:
            if self._only_labels:
                return event._replace(skipped="rows_without_a_label")
            event.values[self._label] = None  # So that it waits for the real one.
        return event

    def _update(self, event: Event, envelope: Envelope) -> Event:
        label, former = self._label_in(event.values), None
        if label is not None and envelope.before:
            former = self._label_in(self._names.values(envelope.before, envelope.prefix))
        if label in (None, former):
            return event._replace(skipped=SKIPPED[UPDATE])
        if not self._id and event.id is None:
            raise RejectedError(NO_ID)
        if former is not None or (self.rows_start_alike() and label not in self._first_labels):
            self.advice[CHANGED_LABELS] = None
        return event._replace(is_label=True)

    def _label_in(self, values: Leaves) -> object:
        """None for default_label too: the row may yet get another, and takes that one if not."""
        if is_missing(value := values.get(self._label or "")):
            return None
        return None if (label := _class(text(value))) == self._default else label

    def _primary_key(self, envelope: Envelope, key: Record) -> tuple[str | None, list[str]]:
        """As text, and its fields' names. Without a key, a field that is called id is taken."""
        key = key or {name: value for name, value in envelope.row.items() if name.lower() == "id"}
        parts = self._names.values(key, envelope.prefix)
        if all(map(is_missing, parts.values())):
            return None, []
        return ",".join(map(text, parts.values())), list(parts)

    def _operation(self, id: Any, place: object) -> str:
        self.advice[NO_OPERATION] = None
        if is_missing(id):
            return CREATE
        if len(self._places) >= MOST_IDS:  # The older half goes.
            self._places = dict(list(self._places.items())[MOST_IDS // 2 :])
        return CREATE if self._places.setdefault(text(id), place) == place else UPDATE


@lru_cache(64)
def _class(label: str) -> object:
    """Equal for the spellings of one label, such as false, "False", 0 and "0.00"."""
    name = label.strip().casefold()
    with suppress(ValueError):
        return BOOLEANS[name] if name in BOOLEANS else float(name)
    return name
