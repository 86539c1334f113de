"""Joins rows to labels that come later, earlier or never."""

from array import array
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from math import isnan, nan

import numpy as np

from driftline.examples import MOST_HELD_VALUES, Examples, Lessons
from driftline.labels.clock import DAY, FAR
from driftline.labels.found import Found
from driftline.labels.records import Records
from driftline.labels.repeats import AFTER_ITS_ROW, REPEAT
from driftline.labels.segments import SegmentIndex, Segments
from driftline.labels.traffic import Traffic
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored
from driftline.storage.snapshot import ChunkStore

EARLY_LABELS = 100_000
LONGEST_KEY = 64
SAMPLED_IDS = 50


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
    """The stamp of the rows that came before any had a time."""
    gap: list[int] = stored("gap", list)
    """The first ticket after the clock's last jump, and the least stamp of those from there on."""
    taught_from: int | None = stored("taught_from")
    """Rows from this ticket on have trained as default_label on their arrival."""
    expired: int = stored("expired", 0)
    dropped_labels: int = stored("dropped_labels", 0)
    repeated: int = stored("repeated", 0)
    traffic: Traffic = stored("traffic", Traffic)

    def counts(self) -> dict[str, int]:
        """Its fields of `Metrics`."""
        unmatched = len(self.early) + self.dropped_labels
        counts = {"waiting": self.index.size, "expired": self.expired, "repeated": self.repeated}
        return counts | {"unmatched_labels": unmatched}


class LabelJoin:
    """A `LabelSource`. With a default label, every row waits until it expires, and only then is it
    scored. A class trains sooner, as training/positives.py says."""

    def __init__(
        self, state: JoinState, store: ChunkStore, settings: ModelSettings, views: int
    ) -> None:
        self.state, self._settings = state, settings
        self.segments = Segments(state.index, store, views)
        self.default: float | None = None
        self._tickets: dict[str, int] = {}
        """Of the rows that a label can still find, by the key of their id."""
        self._stamps = array("d", [nan]) * (state.index.issued - state.oldest)
        """Of the latest tickets, so that a label's delay is known without reading its segment."""
        for ticket in range(state.oldest, state.index.issued):
            if not self.segments.has_left(ticket) and str(ticket) not in state.held:
                id, time, label = self.segments.row(ticket)
                self._stamps[ticket - state.oldest] = nan if time is None else time
                if id is not None and isnan(label):
                    self._tickets[id_key(id)] = ticket
        self._waiting: list[int] = []
        """The places, among the last scan's arrivals, of those that began to wait."""
        self._arrivals = 0
        """How many the last scan has taken."""
        self._to_learn, self._to_score = Found(), Found()
        """Without a default label, the first are scored too."""

    def set_default(self, default: float | None) -> None:
        """The setting default_label, as a class's index or a number."""
        self.default, state = default, self.state
        if default is None or self._settings.task == "regression":
            state.taught_from = None
        elif state.taught_from is None:
            state.taught_from = state.index.issued

    def fake_label(self) -> float | None:
        """The class that every row first trains as, if there is one."""
        return None if self.state.taught_from is None else self.default

    def ids_in_memory(self) -> int:
        return len(self._tickets) + len(self.state.early)

    def latest_ids(self) -> tuple[list[str], list[str]]:
        """Some of those of the labels that have no row, and of the rows that have no label."""
        labels, rows = reversed(self.state.early), reversed(self._tickets)
        return list(islice(labels, SAMPLED_IDS)), list(islice(rows, SAMPLED_IDS))

    def scan(self, records: Records, start: int, stop: int, wanted: float, room: int) -> int:
        is_arrival, ids, labels, kinds, stamps, nows, believed_late = records
        state, to_learn, to_score = self.state, self._to_learn.entries, self._to_score.entries
        traffic = state.traffic
        enough = traffic.late_labels + room
        for at in range(start, stop):
            self._arrivals += is_arrival[at]
            if kinds[at] == REPEAT:
                state.repeated += 1
            elif not is_arrival[at]:
                traffic.late_labels += 1
                if (ticket := self._tickets.pop(key := id_key(ids[at] or ""), None)) is None:
                    self._keep_label(key, labels[at], kinds[at] == AFTER_ITS_ROW)
                else:
                    self._match(ticket, labels[at], stamps[at], nows[at])
            else:
                self._arrive(ids[at], stamps[at], nows[at], labels[at])
                if believed_late[at]:
                    state.gap = [state.index.issued - int(believed_late[at]), int(nows[at])]
                if state.oldest < state.index.issued:
                    self._expire(nows[at])
            if len(to_learn) >= wanted or len(to_score) >= room or traffic.late_labels >= enough:
                stop = at + 1
                break
        traffic.now = None if isnan(nows[stop - 1]) else nows[stop - 1]
        return stop

    def lessons(self, most: int) -> Lessons:
        return self._take(self._to_learn, most)

    def matured(self, most: int) -> Lessons:
        """With a default label: the next of the rows that have expired, once `keep` is called."""
        return self._take(self._to_score, most)

    def keep(self, arrivals: Examples) -> None:
        waiting, self._waiting, self._arrivals = self._waiting, [], 0
        if waiting:
            everyone = len(waiting) == len(arrivals)
            self.segments.complete(arrivals if everyone else arrivals[np.array(waiting)])
            if self.segments.in_memory() * arrivals.width() > MOST_HELD_VALUES:
                self.segments.seal()

    def rewrite(
        self, rows: Callable[[Examples], Examples], labels: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        """Change all that waits."""
        self.segments.rewrite(rows)
        for kept in self.state.held, self.state.early:
            kept.update(
                zip(list(kept), labels(np.array([*kept.values()], float)).tolist(), strict=True)
            )

    def _take(self, found: Found, most: int) -> Lessons:
        lessons = found.take(most, self.segments, self._waiting, self._arrivals)
        # A segment that all rows have left is needed until the scan's rows are all dealt with.
        if not (self._waiting or self._to_learn.entries or self._to_score.entries):
            self.segments.sweep()
        return lessons

    def _arrive(self, id: str | None, stamp: float, now: float, label: float) -> None:
        state, place, traffic = self.state, self._arrivals - 1, self.state.traffic
        traffic.rows += 1
        if state.first_time is None and not isnan(stamp):
            state.first_time = int(stamp)
        if not isnan(label):
            traffic.labels += 1
        elif id is None:
            traffic.anonymous += 1
        elif state.early:
            label = state.early.pop(id_key(id), label)
            traffic.matched += not isnan(label)
        if self.default is None and not isnan(label):
            self._to_learn.entries.append((-1 - place, self._arrivals, label))
        elif self.default is not None or id is not None:
            self._waiting.append(place)
            ticket = self._wait(id, stamp, label)
            if self.default is not None and state.taught_from is not None:
                self._teach(ticket, self.default)
                traffic.add_to_cohort(now, ticket, self._settings.wait_days)
                if not isnan(label):
                    self._report(ticket, label, stamp, 0)

    def _match(self, ticket: int, label: float, time: float, now: float) -> None:
        state, longest = self.state, self._settings.wait_days * DAY
        stamp, lag = self._stamps[ticket - state.index.issued], state.index.issued - 1 - ticket
        delay = state.traffic.add_match(stamp, time, now, lag, longest)
        if self.default is None:
            self.segments.remove(ticket)
            self._teach(ticket, label)
        else:
            state.held[str(ticket)] = label
            self._report(ticket, label, stamp, delay)

    def _keep_label(self, key: str, label: float, has_come: bool) -> None:
        state = self.state
        if has_come or key in state.early:
            state.dropped_labels += 1
        else:
            state.early[key] = label
            if len(state.early) > EARLY_LABELS:
                del state.early[next(iter(state.early))]
                state.dropped_labels += 1

    def _wait(self, id: str | None, stamp: float, label: float) -> int:
        state, ticket = (
            self.state,
            self.segments.add(id, None if isnan(stamp) else int(stamp), label),
        )
        self._stamps.append(stamp if isnan(stamp) else int(stamp))
        if len(self._stamps) > 2 * (kept := state.index.issued - state.oldest):
            del self._stamps[:-kept]
        if id is not None and isnan(label):
            if (namesake := self._tickets.pop(key := id_key(id), None)) is not None:
                state.expired += 1  # The label will be the newer row's.
                if self.default is None:
                    self.segments.remove(namesake)
                else:
                    state.held[str(namesake)] = self.default
            self._tickets[key] = ticket
        return ticket

    def _teach(self, ticket: int, label: float) -> None:
        self._to_learn.entries.append((ticket, self._arrivals, label))

    def _is_taught(self, ticket: int) -> bool:
        return self.state.taught_from is not None and ticket >= self.state.taught_from

    def _report(self, ticket: int, label: float, stamp: float, delay: float) -> None:
        """A row that has trained as the default trains again if it turns out otherwise."""
        if self._is_taught(ticket) and label != self.default:
            self._teach(ticket, label)
            self.state.traffic.add_positive(stamp, delay, ticket)

    def _expire(self, now: float) -> None:
        state, segments = self.state, self.segments
        while (ticket := state.oldest) < state.index.issued:
            if not segments.has_left(ticket):
                id, time, label = segments.row(ticket)
                if not self._is_due(ticket, time, now):
                    return
                if isnan(label := state.held.pop(str(ticket), label)):
                    state.expired += 1
                    if id is not None:
                        del self._tickets[id_key(id)]
                segments.remove(ticket)
                if self.default is not None:
                    self._mature(ticket, self.default if isnan(label) else label)
            state.oldest += 1

    def _mature(self, ticket: int, label: float) -> None:
        self._to_score.entries.append((ticket, self._arrivals, label))
        if not self._is_taught(ticket):
            if (fake := self.fake_label()) not in (None, label):
                self._teach(ticket, fake)
            self._teach(ticket, label)

    def _is_due(self, ticket: int, time: int | None, now: float) -> bool:
        state, settings = self.state, self._settings
        if state.index.issued - ticket > settings.max_waiting:
            return True
        time = (state.first_time or 0) if time is None else time
        if state.gap and ticket >= state.gap[0]:
            time = max(time, state.gap[1])
        # A stamp can be far ahead only if it is from before the clock had a majority to go by.
        return now - time > settings.wait_days * DAY or time - now > FAR


def id_key(id: str) -> str:
    """What is kept in memory of an id, however long that is."""
    return id if len(id) <= LONGEST_KEY else sha256(id.encode()).hexdigest()
