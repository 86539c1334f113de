"""The settings of `driftline serve`."""

from dataclasses import dataclass

from driftline.settings import setting
from driftline.settings.kafka import secret


@dataclass(frozen=True)
class ServingSettings:
    serve_token: str | None = secret(
        "The bearer token that /predict asks for. Required on any address but loopback."
    )
    max_request_bytes: int = setting(2**20, "The largest body that /predict takes.", ge=1)
    max_request_events: int = setting(1_000, "The most events in one request.", ge=1)
