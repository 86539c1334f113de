"""The settings that give a pipeline's models their meaning, and that all its workers must share.

They are a record in partition 0 of the changelog, which is written before the first stream is.
Two new workers may write one at the same time, so each has a key of its own, and the oldest counts.
"""

import json
import uuid
from dataclasses import asdict
from threading import Event
from typing import Any

from driftline.kafka.reader import read_table
from driftline.kafka.topics import CHANGELOG
from driftline.settings.changes import refuse_changes
from driftline.settings.kafka import KafkaSettings
from driftline.state.stream_state import FIXED_SETTINGS
from driftline.training.model import layout
from driftline.training.steps import Steps
from driftline.worker.store import changelog_key
from driftline.worker.transactions import Transactions

PREFIX = changelog_key("", "@identity-")
LOCAL = ("device", "compile", "compile_cache", "lanes", "formerly")
"""The model's settings that concern one process alone."""
MISFITS = "To go on, and quarantine each stream that does not fit until it is reset"


class Identity:
    def __init__(
        self, kafka: KafkaSettings, steps: Steps, partitions: int, confirmed: Event | None = None
    ) -> None:
        self.confirmed = confirmed or Event()
        """Set once the settings are known to fit: by the record, or else by the stored streams."""
        self._kafka, self._formerly, model = kafka, steps.settings.formerly, steps.settings
        fixed = {name: getattr(model, name) for name in FIXED_SETTINGS}
        self.fixed = fixed | {"partitions": partitions}
        """The settings that can never change."""
        options = asdict(steps.learner.options)
        own = {
            "fixed": {f"--{name}": value for name, value in self.fixed.items()},
            # Other labels come with their rows. The intake guards the fields that it reads.
            "target": {"label": model.label or "label"} if model.horizon else {},
            "options": {f"learner.{name}": value for name, value in options.items()},
            "layout": layout(steps),
            # `driftline serve` replays rows with these. They are not checked.
            "settings": {name: value for name, value in asdict(model).items() if name not in LOCAL},
        }
        self._own: dict[str, Any] = json.loads(json.dumps(own, default=str))
        self._is_stored = False
        self.has_record = False
        """Whether the pipeline had a record at the last check."""

    def check(self) -> list[bytes]:
        """Raise if the pipeline has other settings. Gives the keys of its records."""
        records = read_table(self._kafka, CHANGELOG, PREFIX, committed=False)
        self.has_record = bool(records)
        if records:
            name, own, stored = (
                self._kafka.name,
                self._own,
                json.loads(next(iter(records.values()))),
            )
            refuse_changes(name, stored["fixed"], own["fixed"])
            refuse_changes(name, stored["target"], own["target"], self._formerly)
            if stored["layout"] != own["layout"]:  # Other options, such as a rate, may change.
                refuse_changes(name, stored["options"], own["options"], self._formerly, MISFITS)
            self._is_stored = stored == own
            self.confirmed.set()
        return list(records)

    def store(self, transactions: Transactions) -> None:
        """Call before a stream is committed. Raises if a worker with other settings was first."""
        if self._is_stored:
            return
        outdated = self.check()
        if not self._is_stored:
            record = PREFIX + uuid.uuid4().hex.encode(), json.dumps(self._own).encode()
            transactions.write_plainly([(0, *record), *((0, key, None) for key in outdated)])
            self.check()
        self._is_stored = True
