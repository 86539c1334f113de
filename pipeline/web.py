"""What the dashboard's server and that of `driftline serve` have in common."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from ipaddress import ip_address
from threading import Thread
from typing import Any
from urllib.parse import urlsplit

from aiohttp import web

from driftline.errors import DriftlineError


@contextmanager
def listening(app: web.Application, host: str, port: int, **options: Any) -> Iterator[str]:
    """Serve from another thread, and yield the URL. `options` are those of aiohttp's runner."""
    with closing(asyncio.new_event_loop()) as loop:
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, **options)
        loop.run_until_complete(runner.setup())
        try:
            loop.run_until_complete(web.TCPSite(runner, host, port).start())
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise DriftlineError(
                f"Cannot listen on {host}:{port}: {reason}. Check --host and --port."
            ) from None
        (thread := Thread(target=loop.run_forever, daemon=True)).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/"
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.run_until_complete(runner.cleanup())


def is_our_host(header: str, names: set[str]) -> bool:
    """A web site can point its own name at this machine, but its pages never send an address."""
    with suppress(ValueError):
        host = urlsplit(f"//{header}").hostname or ""
        return host in names or bool(ip_address(host))
    return False
