"""Serves the dashboard's page, and the state that it asks for."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from ipaddress import ip_address
from threading import Thread
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from driftline.errors import DriftlineError
from driftline.report.board import Board
from driftline.report.page import render

HEADERS = {
    # The page carries the rest of its policy. This part works only as a header.
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
LONGEST_URL = 2**16
"""It holds a stream's name, percent-encoded."""


@contextmanager
def serving(board: Board, host: str, port: int, names: Iterable[str]) -> Iterator[str]:
    """Serve from another thread, and yield the page's URL. `names` are further host names."""
    app = _app(board, {name.lower() for name in ("localhost", host, *names)})
    with closing(asyncio.new_event_loop()) as loop:
        runner = web.AppRunner(app, access_log=None, max_line_size=LONGEST_URL, shutdown_timeout=1)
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


def _app(board: Board, names: set[str]) -> web.Application:
    html = render(None)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not _is_ours(request.headers.get("Host", ""), names):
            raise web.HTTPForbidden(text="Unknown host name. Name it with --allow-host.")
        response = await handler(request)
        response.headers.update(HEADERS)
        return response

    async def page(_: web.Request) -> web.Response:
        return web.Response(body=html, content_type="text/html", charset="utf-8")

    async def state(request: web.Request) -> web.Response:
        query = request.query
        return web.json_response(text=board.state(query.get("stream"), "latest" in query))

    app = web.Application(middlewares=[guard])
    app.add_routes([web.get("/", page), web.get("/state", state)])
    return app


def _is_ours(header: str, names: set[str]) -> bool:
    """A web site can point its own name at this machine, but its pages never send an address."""
    with suppress(ValueError):
        host = urlsplit(f"//{header}").hostname or ""
        return host in names or bool(ip_address(host))
    return False
