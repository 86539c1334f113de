"""The streams whose state cannot be used. It stays as it is, and their rows are dead-lettered."""

import logging

from driftline.storage.snapshot import DamagedError, StreamStateError
from driftline.training.faults import describe
from driftline.worker.checkpoints import Checkpoints
from driftline.worker.outbox import Outbox
from driftline.worker.store import Store

log = logging.getLogger(__name__)

RECORD = "@quarantine"


class Quarantine:
    def __init__(
        self, store: Store, partition: int, checkpoints: Checkpoints, outbox: Outbox
    ) -> None:
        self._checkpoints, self._outbox = checkpoints, outbox
        self.reasons: dict[str, str] = {}
        self.unannounced: set[str] = set()
        """A replay may yet show that more of these streams' rows were numbered."""
        for stream, value in store.named(partition, RECORD).items():
            rows, _, self.reasons[stream] = value.decode().partition(" ")
            checkpoints.rows[stream] = int(rows)
        for stream in sorted(checkpoints.damaged - self.reasons.keys()):
            self.add(stream, DamagedError("Its state is damaged: chunks are wrong or missing."))

    def add(self, stream: str, error: Exception) -> None:
        damaged = isinstance(error, StreamStateError)
        self.reasons[stream] = str(error) if damaged else f"It raised {describe(error)}."
        self.unannounced.add(stream)
        log.error("%r: %s", stream, self.refusal(stream), exc_info=None if damaged else error)

    def refusal(self, stream: str) -> str:
        return (
            f"The stream is quarantined. {self.reasons[stream]} Its rows are dead-lettered until "
            "`driftline models` resumes it, resets it, deletes it or imports a model."
        )

    def announce(self) -> None:
        for stream in sorted(self.unannounced):
            rows = self._checkpoints.rows[stream]
            self._outbox.put(stream, RECORD, f"{rows} {self.reasons[stream]}".encode())
            self._outbox.alarm(stream, rows, self.refusal(stream))
        self.unannounced.clear()

    def lift(self, stream: str) -> None:
        self.announce()
        if self.reasons.pop(stream, None) is not None:
            self._checkpoints.damaged.discard(stream)
            self._outbox.put(stream, RECORD, None)
