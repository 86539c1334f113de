"""The process of `driftline serve`."""

import logging
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from threading import Event

from driftline.errors import DriftlineError
from driftline.garbage import collect_seldom
from driftline.serving.server import Endpoints
from driftline.serving.source import Source
from driftline.settings.serving import ServingSettings
from driftline.settings.source import SourceSettings
from driftline.web import listening

SHORTEST_TOKEN = 16
SWITCH_SECONDS = 0.0002
"""By default, a request would wait 5 ms for the interpreter after each of its system calls."""


def check_access(host: str, settings: ServingSettings) -> None:
    token = settings.serve_token
    if token and not (len(token) >= SHORTEST_TOKEN and all("!" <= sign <= "~" for sign in token)):
        raise DriftlineError(
            f"serve_token needs {SHORTEST_TOKEN} or more ASCII characters, and no spaces."
        )
    if not token and not _is_loopback(host):
        raise DriftlineError(
            f"Others can reach --host {host!r}, so set DRIFTLINE_SERVE_TOKEN in the environment."
        )


def run_server(
    source: Source,
    settings: ServingSettings,
    reading: SourceSettings,
    address: tuple[str, int],
    stop: Event,
    announce: Callable[[str], object],
) -> None:
    """Until `stop` is set. `announce` gets the URL."""
    # It would log a malformed request's lines, and one of them may hold the token.
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL + 1)
    app = Endpoints(source, settings, reading, address[0]).app()
    with listening(app, *address, auto_decompress=False) as url:
        announce(url)
        source.run(stop)


def tune_process() -> None:
    collect_seldom()
    sys.setswitchinterval(SWITCH_SECONDS)


def _is_loopback(host: str) -> bool:
    with suppress(OSError, ValueError):
        return all(ip_address(found[4][0]).is_loopback for found in socket.getaddrinfo(host, 0))
    return False
