"""Joins rows to labels that come later, earlier or never."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from itertools import chain
from math import isnan

from pipeline.core import snapshot
from pipeline.core.examples import Example, Examples
from pipeline.settings.model import ModelSettings

SEGMENT = 256
EARLY_LABELS = 100_000
DAY = 86_400_000
LONGEST_KEY = 64


@dataclass
class Queue:
    """The saved part of a waiting room. Rows have consecutive tickets, and are kept in segments.

    Tickets and segments' numbers are text where they are keys, as JSON would make them.
    """

    oldest: int = 0
    issued: int = 0
    size: int = 0
    newest: Examples = field(default_factory=Examples)
    """The rows that are not yet in a segment."""
    segments: dict[str, list[str]] = field(default_factory=dict)
    """Each segment's pieces on the shelf."""
    gone: dict[str, int] = field(default_factory=dict)
    """For each segment, a bit for each row that has left."""
    held: dict[str, float] = field(default_factory=dict)
    """Labels of rows that must mature all the same, by ticket."""
    early: dict[str, float] = field(default_factory=dict)
    """Labels with no row, by the key of their id."""
    first_time: int | None = None
    last_time: int | None = None
    expired: int = 0
    dropped_labels: int = 0


class WaitingRoom:
    """With a default label, every row waits until it expires, and so they train in order."""

    def __init__(
        self, queue: Queue, shelf: snapshot.Shelf, settings: ModelSettings, default: float | None
    ) -> None:
        self.queue, self.shelf, self.settings, self.default = queue, shelf, settings, default
        self._segment = lru_cache(8)(
            lambda number: Examples.unpack(snapshot.get(shelf, queue.segments[number]))
        )
        queue.early = {_key(id): label for id, label in queue.early.items()}  # Format 1 has ids.
        self._tickets = {
            _key(example.id): ticket
            for ticket in range(queue.oldest, queue.issued)
            if not self._has_left(ticket) and str(ticket) not in queue.held
            if isnan((example := self._example(ticket)).label) and example.id is not None
        }

    def __len__(self) -> int:
        """How many ids it holds in memory."""
        return len(self._tickets) + len(self.queue.early)

    def admit(self, example: Example) -> Iterable[Example]:
        """Take a new row, and give the rows that are now ready to train."""
        queue, now, ready = self.queue, self._tick(example), []
        if example.id is not None and isnan(example.label):
            example.label = queue.early.pop(_key(example.id), example.label)
        if self.default is None and not isnan(example.label):
            ready.append(example)
        elif self.default is not None or example.id is not None:
            self._enqueue(example)
        return chain(ready, self._expire(now)) if queue.oldest < queue.issued else ready

    def label(self, id: str, label: float) -> Iterator[Example]:
        """Take a late label, and yield its row if that is now ready. A row's first label counts."""
        queue, key = self.queue, _key(id)
        if (ticket := self._tickets.pop(key, None)) is None:
            queue.dropped_labels += key in queue.early
            queue.early.setdefault(key, label)
            if len(queue.early) > EARLY_LABELS:
                del queue.early[next(iter(queue.early))]
                queue.dropped_labels += 1
        elif self.default is None:
            example = self._release(ticket)
            example.label = label
            yield example
        else:
            queue.held[str(ticket)] = label

    def seal(self) -> None:
        """Move full segments to the shelf. Their rows must have been predicted."""
        queue = self.queue
        while len(queue.newest) >= SEGMENT:
            number = str((queue.issued - len(queue.newest)) // SEGMENT)
            if number in queue.gone:
                rows = Examples(queue.newest[:SEGMENT]).pack()
                queue.segments[number] = snapshot.put(self.shelf, f"waiting{number}", rows)
            del queue.newest[:SEGMENT]

    def rewrite(
        self, rows: Callable[[Examples], Examples], label: Callable[[float], float]
    ) -> None:
        """Change all that waits. This room must not be used afterwards."""
        queue = self.queue
        queue.newest = rows(queue.newest)
        for number in queue.segments:
            rewritten = rows(self._segment(number)).pack()
            queue.segments[number] = snapshot.put(self.shelf, f"waiting{number}", rewritten)
        for labels in queue.held, queue.early:
            labels.update({key: label(value) for key, value in labels.items()})

    def pieces(self) -> list[str]:
        return [name for names in self.queue.segments.values() for name in names]

    def _enqueue(self, example: Example) -> None:
        queue = self.queue
        if example.id is not None and isnan(example.label):
            key = _key(example.id)
            if (namesake := self._tickets.get(key)) is not None:  # The label is the newer's.
                queue.expired += 1
                if self.default is None:
                    self._release(namesake)
                else:
                    queue.held[str(namesake)] = self.default
            self._tickets[key] = queue.issued
        queue.gone.setdefault(str(queue.issued // SEGMENT), 0)
        queue.newest.append(example)
        queue.issued += 1
        queue.size += 1

    def _tick(self, example: Example) -> int | None:
        """The event time now. Two rows must agree on it, or one wrong date would expire all."""
        queue, before = self.queue, self.queue.last_time
        if example.time is None:
            example.time = before
            return None
        queue.last_time = example.time
        if before is None:
            queue.first_time = example.time
            return None
        return min(before, example.time)

    def _expire(self, now: int | None) -> Iterator[Example]:
        queue = self.queue
        while (ticket := queue.oldest) < queue.issued:
            if not self._has_left(ticket):
                if not self._is_due(ticket, now):
                    return
                example = self._release(ticket)
                example.label = queue.held.pop(str(ticket), example.label)
                if isnan(example.label):
                    queue.expired += 1
                    if example.id is not None:
                        del self._tickets[_key(example.id)]
                if self.default is not None:
                    example.label = self.default if isnan(example.label) else example.label
                    yield example
            queue.oldest += 1

    def _is_due(self, ticket: int, now: int | None) -> bool:
        if self.queue.issued - ticket > self.settings.max_waiting:
            return True
        if now is None:
            return False
        # A row dated in the future goes by the next one, or it would hold up all behind it.
        if self._time(ticket) > now and ticket + 1 < self.queue.issued:
            ticket += not self._has_left(ticket + 1)
        return now - self._time(ticket) > self.settings.wait_days * DAY

    def _time(self, ticket: int) -> int:
        time = self._example(ticket).time
        return (self.queue.first_time or 0) if time is None else time

    def _has_left(self, ticket: int) -> bool:
        return bool(self.queue.gone.get(str(ticket // SEGMENT), -1) >> ticket % SEGMENT & 1)

    def _example(self, ticket: int) -> Example:
        if (back := self.queue.issued - ticket) <= len(self.queue.newest):
            return self.queue.newest[-back]
        return self._segment(str(ticket // SEGMENT))[ticket % SEGMENT]

    def _release(self, ticket: int) -> Example:
        queue, example, number = self.queue, self._example(ticket), str(ticket // SEGMENT)
        queue.size -= 1
        queue.gone[number] |= 1 << ticket % SEGMENT
        if queue.gone[number].bit_count() == SEGMENT:
            del queue.gone[number]
            for name in set(queue.segments.pop(number, ())):
                del self.shelf[name]
        return example


def _key(id: str) -> str:
    """What is kept in memory of an id, however long that is."""
    return id if len(id) <= LONGEST_KEY else sha256(id.encode()).hexdigest()
