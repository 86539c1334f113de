"""The schema registry: waits out an outage, and keeps credentials out of what it says."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

import httpx2
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from driftline.errors import DriftlineError, RejectedError
from driftline.settings.kafka import KafkaSettings

SchemaId = int | UUID
REQUEST_SECONDS = 5
LONGEST_PAUSE = 10.0
SCHEMA_NOT_FOUND = 40403
AVRO, PROTOBUF = "AVRO", "PROTOBUF"
SERIALIZED = "serialized"

log = logging.getLogger(__name__)


class Registered(NamedTuple):
    type: str
    text: str
    references: list[tuple[str, str]]
    """The name and text of all that it refers to, each after those that it needs itself."""


class StoppedError(Exception):
    """The process was told to stop while it waited for the registry."""


class Registry:
    """During an outage its calls block, until the registry is back or `stop` is set."""

    def __init__(self, kafka: KafkaSettings, stop: threading.Event | None = None) -> None:
        self._stop = stop or threading.Event()
        self._schemas: dict[SchemaId, Registered] = {}
        try:
            self._client = SchemaRegistryClient(_client_settings(kafka))
        except OSError as error:
            raise DriftlineError(
                f"Cannot load schema_registry_ca_file or ssl_cert_file: {error}."
            ) from None

    def register(self, subject: str, schema: str) -> int:
        """The id of an Avro schema, given as JSON text."""
        try:
            return self._ask(lambda: self._client.register_schema(subject, Schema(schema, AVRO)))
        except SchemaRegistryError as error:
            self._check_address()
            raise DriftlineError(f"The registry refused the schema of {subject}: {error}") from None

    def schema(self, id: SchemaId) -> Registered:
        """RejectedError if there is none, which is asked again since it may yet be registered."""
        if id not in self._schemas:
            try:
                # Confluent's deserializer too asks for Protobuf as a serialized descriptor.
                if (schema := self._fetch(id)).schema_type == PROTOBUF:
                    self._client.clear_caches()  # They do not tell formats apart.
                    schema = self._fetch(id, SERIALIZED)
                references = self._references(schema, set())
            except (SchemaRegistryError, RecursionError) as error:
                if getattr(error, "error_code", None) != SCHEMA_NOT_FOUND:
                    self._check_address()
                raise RejectedError(
                    f"The registry has no schema {id}, or lacks one that it refers to."
                ) from None
            text = schema.schema_str or ""
            self._schemas[id] = Registered(schema.schema_type or AVRO, text, references)
        return self._schemas[id]

    def _fetch(self, id: SchemaId, format: str | None = None) -> Schema:
        if isinstance(id, UUID):
            return self._ask(lambda: self._client.get_schema_by_guid(str(id), fmt=format))
        return self._ask(lambda: self._client.get_schema(id, fmt=format))

    def _references(self, schema: Schema, seen: set[Any]) -> list[tuple[str, str]]:
        found, format = [], SERIALIZED if schema.schema_type == PROTOBUF else None
        for reference in schema.references or ():
            name, subject, version = key = reference.name, reference.subject, reference.version
            if name and subject and version and key not in seen:
                seen.add(key)
                request = partial(self._client.get_version, subject, version, True, format)
                referred = self._ask(request).schema
                found += [*self._references(referred, seen), (name, referred.schema_str or "")]
        return found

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
