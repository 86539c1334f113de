"""Where a server's streams come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from http import HTTPStatus
from math import inf
from threading import Event, Lock
from time import monotonic, sleep

from driftline.errors import DriftlineError
from driftline.output import Predictions
from driftline.records import Row
from driftline.settings.model import ModelSettings
from driftline.stream import Stream

BUSY_SECONDS = 2


class RefusedError(DriftlineError):
    """The answer to a request that cannot be scored."""

    def __init__(self, status: HTTPStatus, message: str, event: int | None = None) -> None:
        """`event` is its position in the request's list."""
        super().__init__(message)
        self.status, self.event = status, event


class Turns:
    """Requests and the steps of a stream take turns, so that no request sees half of a step."""

    def __init__(self) -> None:
        self._lock, self._scored_at = Lock(), -inf

    def score(self, stream: Stream, rows: list[Row]) -> Predictions:
        with self._lock:
            self._scored_at = monotonic()
            return stream.score(rows)

    def step(self, change: Callable[[], object]) -> None:
        """While requests come, it leaves them as much time as it has taken."""
        with self._lock:
            started = monotonic()
            change()
        if self.is_busy():
            sleep(monotonic() - started)

    def is_busy(self) -> bool:
        return monotonic() - self._scored_at < BUSY_SECONDS


class Source(ABC):
    """`run` has a thread to itself. The server's thread calls the rest, which must not block."""

    def __init__(self) -> None:
        self.turns = Turns()
        self.settings: ModelSettings | None = None
        """Of its streams. None until it can score."""
        self.trouble: str | None = None
        """Why it cannot score yet, or why its streams are not being kept up to date."""

    @abstractmethod
    def run(self, stop: Event) -> None:
        """Keep the streams up to date."""

    @abstractmethod
    async def find(self, name: str | None) -> Stream:
        """The stream to score with. None is for an event that names none. Raises RefusedError."""

    @abstractmethod
    def made_at(self, name: str | None = None) -> float:
        """When a stream's model was last brought up to date, in seconds since 1970."""
