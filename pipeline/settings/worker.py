"""The settings of the worker."""

from dataclasses import dataclass
from typing import Literal

from driftline.settings import setting


@dataclass(frozen=True)
class WorkerSettings:
    worker_id: str | None = setting(
        None,
        "Unique among live workers. One that restarts under its id takes over sooner.",
        pattern=r"^[A-Za-z0-9._-]{1,100}$",
    )
    max_record_bytes: int = setting(512 * 1024, "The largest value in NAME.rows.", ge=1)
    max_streams: int = setting(100_000, "The most streams in one partition.", ge=1)
    memory_mb: int = setting(
        1300, "Past this much memory, the least recently used streams move to disk.", ge=1
    )
    snapshot_seconds: float = setting(
        2.0, "The least time from a stream's change to its snapshot.", ge=0
    )
    snapshot_bytes: int = setting(
        8 * 2**20, "A commit takes no further snapshot once it holds this many bytes of them.", ge=1
    )
    replay_rows: int = setting(
        2_000_000, "The most offsets of a partition that a recovery reads again.", ge=0
    )
    session_seconds: float = setting(
        6.0, "How long the group waits for a silent worker.", ge=1, le=60
    )
    transaction_seconds: float = setting(
        10.0, "How long a commit may take, and so how long a dead one blocks readers.", ge=2, le=900
    )
    health_port: int | None = setting(
        None,
        "Serve /healthz, /readyz and /metrics on this port. Default: open no port.",
        ge=1,
        le=65535,
    )
    health_host: str = setting("127.0.0.1", "The address for health_port.", min_length=1)
    log_format: Literal["text", "json"] = setting("text", "`json` logs one object a line.")
    skip_deleted_rows: bool = setting(
        False, "Go on, with a warning, if Kafka has deleted rows that were still needed."
    )
