"""The server's description of itself."""

from importlib.metadata import version
from typing import Any

from msgspec.json import schema_components

from driftline.records import Prediction

AGE = "Driftline-Model-Age"
SCHEMA = "#/components/schemas/{name}"
REFUSALS = {
    400: "The body is not JSON, or `stream` does not apply.",
    401: "The bearer token is missing or wrong.",
    403: "The server has no token, and the Host header is not localhost or an address.",
    404: "There is no such stream.",
    409: "The stream is quarantined, or cannot be loaded.",
    413: "The body is past max_request_bytes or max_request_events.",
    422: "An event cannot be used.",
    500: "The model raised an exception.",
    503: "There is no model yet.",
}


def description(needs_token: bool) -> dict[str, Any]:
    (prediction,), schemas = schema_components([Prediction], ref_template=SCHEMA)
    event = {"type": "object", "description": "An event, as it would appear in the topic."}
    refusal = {
        "type": "object",
        "required": ["error"],
        "properties": {
            "error": {"type": "string"},
            "event": {"type": "integer", "description": "The position of the one at fault."},
        },
    }
    age = {"schema": {"type": "number"}, "description": "The model's age, in seconds."}
    answers = {
        200: {
            "description": "A prediction for an event, or a list for a list, in its order.",
            "headers": {AGE: age},
            **_json(_one_or_many(prediction)),
        },
        **{status: {"description": why, **_json(refusal)} for status, why in REFUSALS.items()},
    }
    stream = {
        "name": "stream",
        "in": "query",
        "description": "The events' stream, where they have no field for it.",
        "schema": {"type": "string"},
    }
    predict = {
        "operationId": "predict",
        "summary": "Score events. Nothing is recorded or learned.",
        "parameters": [stream],
        "requestBody": {"required": True, **_json(_one_or_many(event))},
        "responses": answers,
        "security": [{"token": []}] if needs_token else [],
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Driftline", "version": version("driftline")},
        "paths": {
            "/predict": {"post": predict},
            "/healthz": _get({200: "The server runs."}),
            "/readyz": _get({200: "It can score.", 503: "It cannot yet."}),
            "/metrics": _get({200: "Prometheus's text format."}),
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _one_or_many(schema: dict[str, Any]) -> dict[str, Any]:
    return {"oneOf": [schema, {"type": "array", "items": schema}]}


def _get(answers: dict[int, str]) -> dict[str, Any]:
    return {"get": {"responses": {status: {"description": s} for status, s in answers.items()}}}
