"""What a worker is doing, and the HTTP endpoints that tell an orchestrator."""

import json
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from pipeline.errors import DriftlineError
from pipeline.settings.worker import WorkerSettings

STUCK_SECONDS = 600
READY = ("running", "standing by")


class Health:
    def __init__(self) -> None:
        self.state = "starting"
        self.beat()

    def beat(self) -> None:
        """Note that the work goes on. Waiting for Kafka counts: a restart would not help it."""
        self._beat_at = time.monotonic()

    def report(self) -> str:
        return "stuck" if time.monotonic() - self._beat_at > STUCK_SECONDS else self.state


@contextmanager
def endpoints(settings: WorkerSettings, health: Health) -> Iterator[None]:
    """Serve /healthz and /readyz, if a port is set."""
    host, port = settings.health_host, settings.health_port
    if port is None:
        yield
        return

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            state = health.report()
            passes = {"/healthz": state != "stuck", "/readyz": state in READY}.get(self.path)
            if passes is None:
                self.send_error(HTTPStatus.NOT_FOUND)
                return
            self.send_response(HTTPStatus.OK if passes else HTTPStatus.SERVICE_UNAVAILABLE)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"state": state}).encode())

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
