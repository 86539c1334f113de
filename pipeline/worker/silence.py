"""Finds the streams that have gone silent, by their messages' timestamps."""

import time
from collections.abc import Iterator
from heapq import heapify, heappop, heappush

from driftline.labels.join import DAY
from driftline.worker.checkpoints import Checkpoints


class Silence:
    def __init__(self, days: float, checkpoints: Checkpoints) -> None:
        self._limit, self._checkpoints = days * DAY, checkpoints
        self._queue = [(heard, stream) for stream, heard in checkpoints.heard.items()]
        """Each stream once, at a time no later than its last row's."""
        heapify(self._queue)

    def hear(self, stream: str, timestamp: int) -> None:
        heard, now = self._checkpoints.heard, _believed(timestamp)
        if stream not in heard:
            heappush(self._queue, (now, stream))
        heard[stream] = max(now, heard.get(stream, 0))

    def expired(self, timestamp: int) -> Iterator[str]:
        """The streams that are too old for a message with this timestamp."""
        checkpoints, now = self._checkpoints, _believed(timestamp)
        checkpoints.watched_since = checkpoints.watched_since or now
        cutoff = now - self._limit
        while checkpoints.watched_since < cutoff and self._queue and self._queue[0][0] < cutoff:
            _, stream = heappop(self._queue)
            if checkpoints.heard[stream] < cutoff:
                del checkpoints.heard[stream]
                yield stream
            else:
                heappush(self._queue, (checkpoints.heard[stream], stream))


def _believed(timestamp: int) -> int:
    """One message dated in the future must not expire every stream."""
    return max(0, min(timestamp, time.time_ns() // 1_000_000))
