"""Serves the dashboard's page, and the state that it asks for."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

from aiohttp import web
from aiohttp.typedefs import Handler

from driftline.report.board import Board
from driftline.report.page import render
from driftline.web import is_our_host, listening

HEADERS = {
    # The page carries the rest of its policy. This part works only as a header.
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
LONGEST_URL = 2**16
"""It holds a stream's name, percent-encoded."""


def serving(
    board: Board, host: str, port: int, names: Iterable[str]
) -> AbstractContextManager[str]:
    """Serve from another thread, and give the page's URL. `names` are further host names."""
    app = _app(board, {name.lower() for name in ("localhost", host, *names)})
    return listening(app, host, port, max_line_size=LONGEST_URL)


def _app(board: Board, names: set[str]) -> web.Application:
    html = render(None)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not is_our_host(request.headers.get("Host", ""), names):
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
