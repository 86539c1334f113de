"""Serves an exported file, and loads it again when it changes."""

import logging
from http import HTTPStatus
from pathlib import Path
from threading import Event

from driftline.errors import DriftlineError
from driftline.serving.exported import Resolver, open_exported, set_recent_labels_aside
from driftline.serving.source import RefusedError, Source
from driftline.settings.source import DEFAULT_STREAM
from driftline.stream import Stream

log = logging.getLogger(__name__)

PAUSE_SECONDS = 0.5


class WatchedFile(Source):
    def __init__(self, path: Path, resolve: Resolver) -> None:
        """Raises if the file cannot be used. Later, the last one that could stays in use."""
        super().__init__()
        self._path, self._resolve = path, resolve
        self._seen = self._signature()
        self._load()

    def run(self, stop: Event) -> None:
        while not stop.wait(PAUSE_SECONDS):
            if (signature := self._signature()) != self._seen:
                self._seen = signature
                try:
                    self._load()
                except (DriftlineError, OSError) as error:
                    self.trouble = f"The file has changed, and cannot be used. {error}"
                    log.warning("%s The model before it stays in use.", self.trouble)

    async def find(self, name: str | None) -> Stream:
        if name is not None and (own := self._stream.name) not in (name, DEFAULT_STREAM):
            message = f"The file holds the stream {own!r}, and not {name!r:.100}."
            raise RefusedError(HTTPStatus.NOT_FOUND, message)
        return self._stream

    def made_at(self, name: str | None = None) -> float:
        return self._written_at

    def _load(self) -> None:
        written_at = self._path.stat().st_mtime
        set_recent_labels_aside(stream := open_exported(self._path, self._resolve))
        self._stream, self._written_at = stream, written_at
        self.settings, self.trouble = stream.settings, None
        log.info("Loaded %s, with version %d.", self._path, stream.state.training.model.version)

    def _signature(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
