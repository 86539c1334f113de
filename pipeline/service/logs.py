"""The worker's log on standard error, as text or as one JSON object a line."""

import json
import logging
from datetime import UTC, datetime

from driftline.settings.worker import WorkerSettings

STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def start_logging(pipeline: str, settings: WorkerSettings) -> None:
    handler = logging.StreamHandler()
    if settings.log_format == "json":
        handler.setFormatter(JsonFormatter({"pipeline": pipeline, "worker": settings.worker_id}))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("driftline").setLevel(logging.INFO)


class JsonFormatter(logging.Formatter):
    """A record's `extra` becomes fields of its own."""

    def __init__(self, origin: dict[str, str | None]) -> None:
        super().__init__()
        self._origin = origin

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            **self._origin,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in STANDARD},
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)
