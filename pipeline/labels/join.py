"""Joins rows to labels that come later, earlier or never."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from math import isnan

import numpy as np

from driftline.batch import NO_TIME
from driftline.examples import MOST_HELD_VALUES, NO_EXAMPLES, NO_LESSONS, Examples, Lessons
from driftline.labels.records import Records
from driftline.labels.segments import SEGMENT, SegmentIndex, Segments
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored
from driftline.storage.snapshot import ChunkStore

EARLY_LABELS = 100_000
DAY = 86_400_000
LONGEST_KEY = 64


@dataclass
class JoinState:
    index: SegmentIndex = stored("index", SegmentIndex)
    oldest: int = stored("oldest", 0)
    """No row with an earlier ticket still waits."""
    held: dict[str, float] = stored("held", dict)
    """Labels of rows that must mature all the same, by ticket."""
    early: dict[str, float] = stored("early", dict)
    """Labels with no row, by the key of their id."""
    first_time: int | None = stored("first_time")
    last_time: int | None = stored("last_time")
    expired: int = stored("expired", 0)
    dropped_labels: int = stored("dropped_labels", 0)

    def counts(self) -> dict[str, int]:
        """Its fields of `Metrics`."""
        unmatched = len(self.early) + self.dropped_labels
        return {"waiting": self.index.size, "expired": self.expired, "unmatched_labels": unmatched}


class LabelJoin:
    """A `LabelSource`. With a default label, every row waits until it expires, and so they train
    in order."""

    def __init__(
        self, state: JoinState, store: ChunkStore, settings: ModelSettings, views: int
    ) -> None:
        self.state, self._settings = state, settings
        self.segments = Segments(state.index, store, views)
        self.default: float | None = None
        """The setting default_label, as a class's index or a number."""
        self._tickets: dict[str, int] = {}
        """Of the rows that a label can still find, by the key of their id."""
        for ticket in range(state.oldest, state.index.issued):
            if not self.segments.has_left(ticket) and str(ticket) not in state.held:
                id, _, label = self.segments.row(ticket)
                if id is not None and isnan(label):
                    self._tickets[id_key(id)] = ticket
        self._waiting: list[int] = []
        """The places, among the last scan's arrivals, of those that began to wait."""
        self._arrivals = 0
        """How many the last scan has taken."""
        self._ready: list[int] = []
        """The tickets of the rows that it found labels for. An arrival that came with its label
        has no ticket, and -1 less its place stands for one."""
        self._labels: list[float] = []
        self._after: list[int] = []
        self._taught = 0
        """How many of those have been given as lessons."""

    def ids_in_memory(self) -> int:
        return len(self._tickets) + len(self.state.early)

    def scan(self, records: Records, start: int, stop: int, wanted: float) -> int:
        is_arrival, ids, times, labels = records
        self._ready, self._labels, self._after = [], [], []
        self._arrivals = self._taught = 0
        for at in range(start, stop):
            if is_arrival[at]:
                self._arrive(ids[at], times[at], labels[at])
            else:
                self._find_row(id_key(ids[at] or ""), labels[at])
            if len(self._ready) >= wanted:
                return at + 1
        return stop

    def lessons(self, most: int) -> Lessons:
        now = slice(self._taught, self._taught + most)  # Millions of rows can expire at once.
        if not len(tickets := np.array(self._ready[now], np.int64)):
            return NO_LESSONS
        self._taught += len(tickets)
        first_new = self.state.index.issued - len(self._waiting)
        places, earlier = -1 - tickets, NO_EXAMPLES
        if tickets.max() >= 0:
            is_new, is_old = tickets >= first_new, (tickets >= 0) & (tickets < first_new)
            earlier = self._fetch(old := np.sort(tickets[is_old]))
            places[is_new] = np.array(self._waiting, np.int64)[tickets[is_new] - first_new]
            places = np.where(is_old, old.searchsorted(tickets), places + len(earlier))
        self._sweep()
        after = np.minimum(self._after[now], self._arrivals)
        return Lessons(np.array(self._labels[now], float), after, places, earlier)

    def keep(self, arrivals: Examples) -> None:
        waiting, self._waiting, self._arrivals = self._waiting, [], 0
        if waiting:
            everyone = len(waiting) == len(arrivals)
            self.segments.complete(arrivals if everyone else arrivals[np.array(waiting)])
            if self.segments.in_memory() * arrivals.width() > MOST_HELD_VALUES:
                self.segments.seal()
        self._sweep()

    def rewrite(
        self, rows: Callable[[Examples], Examples], labels: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        """Change all that waits."""
        self.segments.rewrite(rows)
        for kept in self.state.held, self.state.early:
            kept.update(
                zip(list(kept), labels(np.array([*kept.values()], float)).tolist(), strict=True)
            )

    def _sweep(self) -> None:
        """A segment that all rows have left is needed until the scan's rows are all dealt with."""
        if not self._waiting and self._taught == len(self._ready):
            self.segments.sweep()

    def _fetch(self, tickets: np.ndarray) -> Examples:
        """The tickets must be in order, so that each segment is read only once."""
        parts = []
        while len(tickets):
            start = int(tickets[0]) // SEGMENT * SEGMENT
            count = tickets.searchsorted(start + SEGMENT)
            parts.append(self.segments.fetch(start // SEGMENT)[tickets[:count] - start])
            tickets = tickets[count:]
        return Examples.join(parts)

    def _arrive(self, id: str | None, time: int, label: float) -> None:
        state, place = self.state, self._arrivals
        self._arrivals += 1
        now = None if time == NO_TIME else self._tick(time)
        if id is not None and isnan(label):
            label = state.early.pop(id_key(id), label)
        if self.default is None and not isnan(label):
            self._learn(-1 - place, label)
        elif self.default is not None or id is not None:
            self._waiting.append(place)
            self._wait(id, label)
        if state.oldest < state.index.issued:
            self._expire(now)

    def _find_row(self, key: str, label: float) -> None:
        """A row's first label counts."""
        state = self.state
        if (ticket := self._tickets.pop(key, None)) is None:
            state.dropped_labels += key in state.early
            state.early.setdefault(key, label)
            if len(state.early) > EARLY_LABELS:
                del state.early[next(iter(state.early))]
                state.dropped_labels += 1
        elif self.default is None:
            self._learn(ticket, label)
        else:
            state.held[str(ticket)] = label

    def _wait(self, id: str | None, label: float) -> None:
        ticket = self.segments.add(id, self.state.last_time, label)
        if id is not None and isnan(label):
            if (namesake := self._tickets.get(key := id_key(id))) is not None:
                self.state.expired += 1  # The label will be the newer row's.
                if self.default is None:
                    self.segments.remove(namesake)
                else:
                    self.state.held[str(namesake)] = self.default
            self._tickets[key] = ticket

    def _learn(self, ticket: int, label: float) -> None:
        if ticket >= 0:
            self.segments.remove(ticket)
        self._ready.append(ticket)
        self._labels.append(label)
        self._after.append(self._arrivals)

    def _tick(self, time: int) -> int | None:
        """The event time now. Two rows must agree on it, or one wrong date would expire all."""
        before, self.state.last_time = self.state.last_time, time
        if before is None:
            self.state.first_time = time
            return None
        return min(before, time)

    def _expire(self, now: int | None) -> None:
        state, segments = self.state, self.segments
        while (ticket := state.oldest) < state.index.issued:
            if not segments.has_left(ticket):
                if not self._is_due(ticket, now):
                    return
                id, _, label = segments.row(ticket)
                if isnan(label := state.held.pop(str(ticket), label)):
                    state.expired += 1
                    if id is not None:
                        del self._tickets[id_key(id)]
                if self.default is None:
                    segments.remove(ticket)
                else:
                    self._learn(ticket, self.default if isnan(label) else label)
            state.oldest += 1

    def _is_due(self, ticket: int, now: int | None) -> bool:
        issued = self.state.index.issued
        if issued - ticket > self._settings.max_waiting:
            return True
        if now is None:
            return False
        # A row dated in the future goes by the next one, or it would hold up all behind it.
        if self._time(ticket) > now and ticket + 1 < issued:
            ticket += not self.segments.has_left(ticket + 1)
        return now - self._time(ticket) > self._settings.wait_days * DAY

    def _time(self, ticket: int) -> int:
        _, time, _ = self.segments.row(ticket)
        return (self.state.first_time or 0) if time is None else time


def id_key(id: str) -> str:
    """What is kept in memory of an id, however long that is."""
    return id if len(id) <= LONGEST_KEY else sha256(id.encode()).hexdigest()
