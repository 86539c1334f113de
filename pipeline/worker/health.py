"""What a worker is doing, and the HTTP endpoints that tell an orchestrator and Prometheus."""

import json
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from driftline.errors import DriftlineError
from driftline.settings.worker import WorkerSettings
from driftline.worker.telemetry import Telemetry

STUCK_SECONDS = 600
READY = ("running", "standing by")
STATES = (*READY, "starting", "recovering", "leaving", "waiting for Kafka", "blocked", "stuck")


class Health:
    def __init__(self) -> None:
        self.state = "starting"
        self.beat()
        self.telemetry = Telemetry()
        for state in STATES:
            self.telemetry.state.labels(state).set_function(partial(self._is, state))

    def beat(self) -> None:
        """Note that the work goes on. Waiting for Kafka counts: a restart would not help it."""
        self._beat_at = time.monotonic()

    def report(self) -> str:
        return "stuck" if time.monotonic() - self._beat_at > STUCK_SECONDS else self.state

    def _is(self, state: str) -> bool:
        return self.report() == state


@contextmanager
def endpoints(settings: WorkerSettings, health: Health) -> Iterator[None]:
    """Serve /healthz, /readyz and /metrics, if a port is set."""
    host, port = settings.health_host, settings.health_port
    if port is None:
        yield
        return

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            state = health.report()
            passes = {"/healthz": state != "stuck", "/readyz": state in READY}.get(self.path)
            if self.path == "/metrics":
                self._answer(True, CONTENT_TYPE_LATEST, generate_latest(health.telemetry.registry))
            elif passes is None:
                self.send_error(HTTPStatus.NOT_FOUND)
            else:
                self._answer(passes, "application/json", json.dumps({"state": state}).encode())

        def _answer(self, passes: bool, content_type: str, body: bytes) -> None:
            self.send_response(HTTPStatus.OK if passes else HTTPStatus.SERVICE_UNAVAILABLE)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """A probe comes every few seconds."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: object) -> None:
            """A prober that hangs up early is no fault of the worker's."""

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise DriftlineError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Check health_host and health_port."
        ) from None
    with server:
        Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
