"""The streams that requests ask for, each built as a worker's recovery would build it.

A stream starts from its snapshot, and replays its committed rows from then on. One that nobody asks
for costs only disk, so a server need not repeat the work of all the workers.
"""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from itertools import count

import numpy as np

from driftline.kafka.codec import Codec
from driftline.serving.mirror import Commit, Mirror
from driftline.serving.source import RefusedError, Turns
from driftline.settings.source import DEFAULT_STREAM
from driftline.settings.worker import WorkerSettings
from driftline.storage.snapshot import StreamStateError
from driftline.stream import Stream
from driftline.training.faults import describe, is_the_streams
from driftline.training.steps import Steps
from driftline.worker.admission import rows_of
from driftline.worker.commands import REPLAYED
from driftline.worker.memory_budget import process_budget
from driftline.worker.store import DiskChunkStore, Store
from driftline.worker.streams import read_stream
from driftline.worker.uploads import origin_of

log = logging.getLogger(__name__)

BUSY_STEP_ROWS, STEP_ROWS = 50, 500
"""A request waits for a step to end, so steps are short while requests come."""
MOST_BEHIND = 10_000
"""A stream that is this many rows behind its snapshot starts again from there."""
REFRESH_SECONDS, REFRESH_COSTS = 60, 100
"""So does any that has a newer snapshot, after this long and this many times what loading it took.
That ends any difference from the worker's, as on another kind of processor."""


@dataclass
class Copy:
    stream: Stream
    number: int
    """Under it, it has chunks of its own: later snapshots drop some that it may still read."""
    loaded_from: int
    position: int
    """These two are offsets of rows."""
    size: int = 0
    refresh_at: float = 0
    used_at: float = field(default_factory=time.monotonic)


class Replica:
    """One thread uses it. Another may look at its attributes, and score in its turn."""

    def __init__(
        self, mirror: Mirror, steps: Steps, codec: Codec, settings: WorkerSettings, turns: Turns
    ) -> None:
        self.mirror, self.steps = mirror, steps
        self._codec, self._settings, self._turns = codec, settings, turns
        self._store, self._numbers = Store(), count()
        self._budget, self._held = process_budget(settings.memory_mb), 0
        self.copies: dict[str, Copy] = {}
        self.commits: dict[int, Commit] = dict(mirror.commits)
        """Those that every copy has reached."""
        self.newcomer = self._newcomer()
        """What a stream that the pipeline lacks would be at its first row."""

    def open(self, name: str) -> Stream:
        """Raises RefusedError."""
        if reason := self.mirror.quarantined.get(name):
            raise RefusedError(HTTPStatus.CONFLICT, f"The stream is quarantined. {reason}")
        if name not in self.mirror.cursors:
            return self.newcomer
        try:
            return (self.copies.get(name) or self._load(name)).stream
        except Exception as error:
            raise RefusedError(HTTPStatus.CONFLICT, self._give_up(name, error)) from None

    def catch_up(self) -> Iterator[None]:
        """Bring each copy to the last commit. Between steps, the caller may open others."""
        mirror, active = self.mirror, set[str]()
        broken, mirror.broken = mirror.broken, set()
        for number, commit in mirror.commits.items():
            reached = self.commits[number].end if number in self.commits else 0
            active |= mirror.active(number, reached) if commit.end > reached else set()
        if mirror.has_new_templates:
            self.newcomer, mirror.has_new_templates = self._newcomer(), False
        for name in (broken | active) & self.copies.keys():
            try:
                if name not in mirror.cursors or name in mirror.quarantined:
                    self._drop(name)
                elif name in self.copies:
                    yield from self._advance(name, self.copies[name], name in broken)
            except Exception as error:
                self._give_up(name, error)
        self.commits = dict(mirror.commits)
        mirror.prune()

    def close(self) -> None:
        self._store.close()
        self.mirror.close()

    def _advance(self, name: str, copy: Copy, is_broken: bool) -> Iterator[None]:
        has_newer = self.mirror.cursors[name].offset != copy.loaded_from
        is_due = has_newer and time.monotonic() > copy.refresh_at
        goes_on = not (
            is_broken or is_due or self.mirror.count_saved(name, copy.position) > MOST_BEHIND
        )
        while goes_on and (rows := self._next_rows(name, copy)):
            goes_on = self._step(name, copy, rows)
            yield
            if self.copies.get(name) is not copy:
                return
        if goes_on:
            self._measure(copy)
        else:
            self._load(name)

    def _load(self, name: str) -> Copy:
        """Requests get any earlier copy until this one has caught up."""
        started, (number, offset) = time.monotonic(), self.mirror.cursors[name]
        chunks = DiskChunkStore(self._store, own := next(self._numbers), name)
        try:
            chunks.update(self.mirror.chunks(number, name))
            stream = read_stream(name, self.steps, chunks, self.mirror.chunks(number, ""))
            copy = Copy(stream, own, offset, offset)
            while rows := self._next_rows(name, copy):
                self._step(name, copy, rows)
        except Exception:
            self._erase(own)
            raise
        copy.refresh_at = started + max(
            REFRESH_SECONDS, REFRESH_COSTS * (time.monotonic() - started)
        )
        earlier, self.copies[name] = self.copies.get(name), copy
        if earlier:
            copy.used_at = earlier.used_at
            self._release(earlier)
        self._measure(copy)
        return copy

    def _next_rows(self, name: str, copy: Copy) -> list[tuple[int, bytes | None]]:
        most = BUSY_STEP_ROWS if self._turns.is_busy() else STEP_ROWS
        return self.mirror.rows(name, copy.position, most)

    def _step(self, name: str, copy: Copy, rows: list[tuple[int, bytes | None]]) -> bool:
        """False, with nothing done, at a command whose effect can only be had from the snapshot."""
        offsets, values = zip(*rows, strict=True)
        batch, unreadable = rows_of(list(values), self._codec, self._settings.max_record_bytes)
        places = []
        for at, command in enumerate(batch.commands.tolist()):
            if at in unreadable:
                continue
            if command is None or command in REPLAYED:
                places.append(at)
            elif offsets[at] < self.mirror.cursors[name].offset:
                return False
        if places:
            self._turns.step(partial(copy.stream.consume, batch[np.array(places)]))
        copy.position = offsets[-1] + 1
        return True

    def _measure(self, copy: Copy) -> None:
        """Drop the least recently used others if memory is short."""
        size = copy.stream.size()
        self._held, copy.size = self._held + size - copy.size, size
        if self._held > (room := self._budget.room(self._held)):
            for name, other in sorted(self.copies.items(), key=lambda item: item[1].used_at):
                if other is not copy and self._held > 0.9 * room:
                    self._drop(name)

    def _drop(self, name: str) -> None:
        if copy := self.copies.pop(name, None):
            self._release(copy)

    def _release(self, copy: Copy) -> None:
        self._held -= copy.size
        self._erase(copy.number)

    def _erase(self, number: int) -> None:
        self._store.db.execute("DELETE FROM chunks WHERE partition = ?", [number])

    def _give_up(self, name: str, error: Exception) -> str:
        """Raises what is not the stream's fault."""
        if not isinstance(error, StreamStateError) and not is_the_streams(error):
            raise error
        self._drop(name)
        log.error("%r: %s", name, reason := f"The stream cannot be loaded: {describe(error)}.")
        return reason

    def _newcomer(self) -> Stream:
        template, own = self.steps.settings.template, self.mirror.chunks(0, "")
        origin = template and origin_of(template, own)
        return read_stream(DEFAULT_STREAM, self.steps, {origin: b"1"} if origin else {}, own)
