"""The HTTP endpoints."""

import hmac
import logging
import time
from functools import cache, lru_cache
from http import HTTPStatus
from math import nan
from typing import Any

from aiohttp import web
from msgspec.json import encode
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from driftline.reading.json_text import parse_json
from driftline.serving.openapi import AGE, description
from driftline.serving.scoring import Scorer
from driftline.serving.source import RefusedError, Source
from driftline.settings.serving import ServingSettings
from driftline.settings.source import SourceSettings
from driftline.web import is_our_host

log = logging.getLogger(__name__)

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)


class Endpoints:
    def __init__(
        self, source: Source, settings: ServingSettings, reading: SourceSettings, host: str
    ) -> None:
        self._source, self._settings, self._scorer = source, settings, Scorer(source, reading)
        self._is_ours = lru_cache(16)(lambda name: is_our_host(name, {"localhost", host.lower()}))
        ProcessCollector(registry=(registry := CollectorRegistry()))
        own: dict[str, Any] = {"namespace": "driftline_serve", "registry": registry}
        self._registry = registry
        self._answers = cache(Counter("requests", "To /predict.", ["status"], **own).labels)
        self._events = Counter("events", "Events scored.", **own)
        self._seconds = Histogram("request_seconds", "Of /predict.", buckets=BUCKETS, **own)
        age = Gauge("model_age_seconds", "Of the model.", **own)
        age.set_function(lambda: _age(source.made_at()) if source.settings else nan)
        trouble = Gauge("trouble", "1 while the models are not kept up to date.", **own)
        trouble.set_function(lambda: source.trouble is not None)

    def app(self) -> web.Application:
        app = web.Application(client_max_size=self._settings.max_request_bytes)
        app.router.add_post("/predict", self._predict)
        app.router.add_get("/healthz", self._health)
        app.router.add_get("/readyz", self._readiness)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_get("/openapi.json", self._description)
        return app

    async def _predict(self, request: web.Request) -> web.Response:
        started = time.perf_counter()
        try:
            response = await self._score(request)
        except RefusedError as refusal:
            place = {} if refusal.event is None else {"event": refusal.event}
            response = _json({"error": str(refusal), **place}, refusal.status)
            if refusal.status == HTTPStatus.UNAUTHORIZED:
                response.headers["WWW-Authenticate"] = "Bearer"
        except Exception:
            log.exception("A request failed.")
            response = _json({"error": "See the server's log."}, HTTPStatus.INTERNAL_SERVER_ERROR)
        self._answers(response.status).inc()
        self._seconds.observe(time.perf_counter() - started)
        return response

    async def _score(self, request: web.Request) -> web.Response:
        self._admit(request)
        body = await self._read(request)
        events = body if isinstance(body, list) else [body]
        if len(events) > (most := self._settings.max_request_events):
            message = f"The request has {len(events)} events; max_request_events is {most}."
            raise RefusedError(HTTPStatus.CONTENT_TOO_LARGE, message)
        named = request.query.get("stream") if request.query_string else None
        predictions, made_at = await self._scorer.score(events, named)
        self._events.inc(len(events))
        response = _json(predictions if events is body else predictions[0])
        response.headers[AGE] = f"{_age(made_at):.3f}"
        return response

    def _admit(self, request: web.Request) -> None:
        if token := self._settings.serve_token:
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            is_right = hmac.compare_digest(given.encode(errors="replace"), token.encode())
            if not is_right or scheme.lower() != "bearer":
                message = "Send the header Authorization: Bearer, with the server's serve_token."
                raise RefusedError(HTTPStatus.UNAUTHORIZED, message)
        elif not self._is_ours(request.headers.get("Host", "localhost")):
            message = "To reach the server by another name than localhost, set serve_token."
            raise RefusedError(HTTPStatus.FORBIDDEN, message)

    async def _read(self, request: web.Request) -> Any:
        try:
            return parse_json(await request.read())
        except web.HTTPRequestEntityTooLarge:
            message = f"The body is past max_request_bytes, {self._settings.max_request_bytes}."
            raise RefusedError(HTTPStatus.CONTENT_TOO_LARGE, message) from None
        except (ValueError, RecursionError, ConnectionError, web.RequestPayloadError) as error:
            raise RefusedError(HTTPStatus.BAD_REQUEST, f"The body is not JSON: {error}.") from None

    async def _health(self, _: web.Request) -> web.Response:
        return web.Response()

    async def _readiness(self, _: web.Request) -> web.Response:
        source = self._source
        age = _age(source.made_at()) if source.settings else None
        status = HTTPStatus.SERVICE_UNAVAILABLE if age is None else HTTPStatus.OK
        return _json({"model_age_seconds": age, "trouble": source.trouble}, status)

    async def _metrics(self, _: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_LATEST}
        return web.Response(body=generate_latest(self._registry), headers=headers)

    async def _description(self, _: web.Request) -> web.Response:
        return _json(description(bool(self._settings.serve_token)))


def _json(content: object, status: int = 200) -> web.Response:
    return web.Response(body=encode(content), status=int(status), content_type="application/json")


def _age(made_at: float) -> float:
    return round(max(time.time() - made_at, 0), 3)
