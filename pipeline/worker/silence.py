"""Finds the streams that have gone silent, by their messages' timestamps."""

import time
from collections.abc import Iterator
from heapq import heapify, heappop, heappush

from pipeline.labels.join import DAY
from pipeline.worker.ledger import Ledger


class Silence:
    def __init__(self, days: float, ledger: Ledger) -> None:
        self._limit, self._ledger = days * DAY, ledger
        self._queue = [(heard, stream) for stream, heard in ledger.heard.items()]
        """Each stream once, at a time no later than its last row's."""
        heapify(self._queue)

    def hear(self, stream: str, timestamp: int) -> None:
        heard, now = self._ledger.heard, _believed(timestamp)
        if stream not in heard:
            heappush(self._queue, (now, stream))
        heard[stream] = max(now, heard.get(stream, 0))

    def expired(self, timestamp: int) -> Iterator[str]:
        """The streams that are too old for a message with this timestamp."""
        ledger, now = self._ledger, _believed(timestamp)
        ledger.watched_since = ledger.watched_since or now
        cutoff = now - self._limit
        while ledger.watched_since < cutoff and self._queue and self._queue[0][0] < cutoff:
            _, stream = heappop(self._queue)
            if ledger.heard[stream] < cutoff:
                del ledger.heard[stream]
                yield stream
            else:
                heappush(self._queue, (ledger.heard[stream], stream))


def _believed(timestamp: int) -> int:
    """One message dated in the future must not expire every stream."""
    return max(0, min(timestamp, time.time_ns() // 1_000_000))
