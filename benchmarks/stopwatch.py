"""Times a learner without the cost of preparing its rows."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from benchmarks.data import CHUNK


class Stopwatch:
    """CPU time since it was made, over all of the process's threads."""

    def __init__(self) -> None:
        self._started = time.process_time()

    def seconds(self) -> float:
        return time.process_time() - self._started

    @contextmanager
    def paused(self) -> Iterator[None]:
        since = time.process_time()
        yield
        self._started += time.process_time() - since

    def untimed[Item](self, items: Iterable[Item], at_once: int = CHUNK) -> Iterator[Item]:
        items = iter(items)
        while True:
            with self.paused():
                chunk = list(islice(items, at_once))
            if not chunk:
                return
            yield from chunk
