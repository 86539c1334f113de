"""The schema registry: waits out an outage, and keeps credentials out of what it says."""

import json
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

import fastavro
import httpx2
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from driftline.errors import DriftlineError, RejectedError
from driftline.settings.kafka import KafkaSettings

SchemaId = int | UUID
REQUEST_SECONDS = 5
LONGEST_PAUSE = 10.0
SCHEMA_NOT_FOUND = 40403

log = logging.getLogger(__name__)


class StoppedError(Exception):
    """The process was told to stop while it waited for the registry."""


class Registry:
    """During an outage its calls block, until the registry is back or `stop` is set."""

    def __init__(self, kafka: KafkaSettings, stop: threading.Event | None = None) -> None:
        self._stop = stop or threading.Event()
        self._schemas: dict[SchemaId, Any] = {}
        try:
            self._client = SchemaRegistryClient(_client_settings(kafka))
        except OSError as error:
            raise DriftlineError(
                f"Cannot load schema_registry_ca_file or ssl_cert_file: {error}."
            ) from None

    def register(self, subject: str, schema: str) -> int:
        """The id of an Avro schema, given as JSON text."""
        try:
            return self._ask(lambda: self._client.register_schema(subject, Schema(schema, "AVRO")))
        except SchemaRegistryError as error:
            self._check_address()
            raise DriftlineError(f"The registry refused the schema of {subject}: {error}") from None

    def schema(self, id: SchemaId) -> Any:
        """The Avro schema with this id, as fastavro parses it. RejectedError if there is none."""
        if id not in self._schemas:
            try:
                self._schemas[id] = self._parse(self._fetch(id), {}, set())
            except SchemaRegistryError as error:
                if error.error_code != SCHEMA_NOT_FOUND:
                    self._check_address()
                raise RejectedError(
                    f"The registry has no schema {id}, or lacks one that it refers to."
                ) from None
        return self._schemas[id]

    def _fetch(self, id: SchemaId) -> Schema:
        if isinstance(id, UUID):
            return self._ask(lambda: self._client.get_schema_by_guid(str(id)))
        return self._ask(lambda: self._client.get_schema(id))

    def _parse(self, schema: Schema, named: dict[str, Any], seen: set[tuple[Any, Any]]) -> Any:
        if schema.schema_type not in (None, "AVRO"):
            raise RejectedError(f"The record's schema is {schema.schema_type}, not Avro.")
        for reference in schema.references or ():
            if (key := (reference.subject, reference.version)) not in seen:
                seen.add(key)
                self._parse(self._referred(*key), named, seen)
        try:
            return fastavro.parse_schema(json.loads(schema.schema_str or ""), named)
        except Exception as error:  # fastavro has no base class for what a bad schema raises.
            raise RejectedError(f"The record's schema is not valid Avro: {error!r:.200}") from None

    def _referred(self, subject: Any, version: Any) -> Schema:
        return self._ask(lambda: self._client.get_version(subject, version, deleted=True)).schema

    def _check_address(self) -> None:
        """A wrong path also answers "not found", which must not dead-letter a whole topic."""
        try:
            self._ask(self._client.get_schema_types)
        except SchemaRegistryError as error:
            raise _not_a_registry(f"HTTP {error.http_status_code}") from None

    def _ask[T](self, request: Callable[[], T]) -> T:
        pause = 0.25
        while True:
            try:
                return request()
            except SchemaRegistryError as error:
                status = error.http_status_code
                if status in (401, 403):
                    raise DriftlineError(
                        f"The schema registry refused access (HTTP {status}). "
                        "Check its credentials, and what they are allowed to do."
                    ) from None
                if status < 500 and status not in (408, 429):
                    raise
                trouble = f"HTTP {status}"
            except httpx2.TransportError as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise DriftlineError(
                        f"The schema registry's certificate is not trusted: {error}"
                    ) from None
                trouble = type(error).__name__  # Its text can quote a request.
            except ValueError:
                raise _not_a_registry("something other than JSON") from None
            log.warning("The schema registry is unavailable (%s). Retrying.", trouble)
            if self._stop.wait(pause):
                raise StoppedError
            pause = min(2 * pause, LONGEST_PAUSE)


def _not_a_registry(answer: str) -> DriftlineError:
    return DriftlineError(
        f"schema_registry is not the address of a Confluent-compatible registry: it gave {answer}."
    )


def _client_settings(kafka: KafkaSettings) -> dict[str, Any]:
    settings: dict[str, Any] = {"timeout": REQUEST_SECONDS, "max.retries": 0}
    user, password = kafka.schema_registry_username, kafka.schema_registry_password
    addresses = [_address(url) for url in (kafka.schema_registry or "").split(",")]
    if addresses[0].userinfo and not user:
        user, password = addresses[0].username, addresses[0].password
    # httpx logs each request's URL, so that must not hold the password.
    settings["url"] = ",".join(str(address.copy_with(userinfo=b"")) for address in addresses)
    if bool(user) != bool(password):
        raise DriftlineError("Set both schema_registry_username and schema_registry_password.")
    if user and kafka.schema_registry_token:
        raise DriftlineError("Give the schema registry a password or a token, not both.")
    if user:
        settings["basic.auth.user.info"] = f"{user}:{password}"
    if token := (kafka.schema_registry_token or "").strip():
        if not (token.isascii() and token.isprintable()):
            raise DriftlineError("schema_registry_token must be one line of ASCII.")
        settings["bearer.auth.credentials.source"] = "STATIC_TOKEN"
        settings |= {"bearer.auth.token": token, "bearer.auth.logical.cluster": ""}
    if kafka.schema_registry_ca_file:
        settings["ssl.ca.location"] = kafka.schema_registry_ca_file
    if kafka.ssl_cert_file:
        settings["ssl.certificate.location"] = kafka.ssl_cert_file
        settings["ssl.key.location"] = kafka.ssl_key_file
        settings["ssl.key.password"] = kafka.ssl_key_password
    return settings


def _address(url: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        if (address := httpx2.URL(url.strip())).scheme in ("http", "https") and address.host:
            return address
    raise DriftlineError("schema_registry must be a URL, such as http://localhost:8081.")
