"""Turns the settings into those of librdkafka's clients, and makes the first contact."""

import logging
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from driftline.errors import DriftlineError
from driftline.kafka.security import check_security, fetch_token
from driftline.settings.kafka import KafkaSettings

Config = dict[str, Any]

MESSAGE_BYTES = 1_040_000
"""The most that Driftline puts in one message: a broker's default limit, less the framing."""

LASTING = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.INVALID_RECORD,
}
"""The protocol's errors that no retry cures."""

# librdkafka logs every failed attempt. What matters comes back as an error, and is said once.
_quiet = logging.getLogger("librdkafka")
_quiet.addHandler(logging.NullHandler())
_quiet.propagate = False


class UnavailableError(DriftlineError):
    """Kafka could not do something now, and may be able to later."""


def client_config(kafka: KafkaSettings) -> Config:
    """What every client needs. It holds secrets, so it must never be logged."""
    if not kafka.bootstrap:
        raise DriftlineError("Give --bootstrap HOST:PORT. `driftline broker` starts a local Kafka.")
    check_security(kafka)
    config: Config = {
        "bootstrap.servers": kafka.bootstrap,
        "client.id": "driftline",
        "logger": _quiet,
        "log_level": 0,
        "security.protocol": kafka.security_protocol,
        "socket.nagle.disable": True,
        "retry.backoff.ms": 10,
        "reconnect.backoff.max.ms": 1000,
        "allow.auto.create.topics": False,
    }
    if kafka.security_protocol.endswith("SSL"):
        config |= {
            "ssl.ca.location": kafka.ssl_ca_file or ssl.get_default_verify_paths().cafile,
            "ssl.certificate.location": kafka.ssl_cert_file,
            "ssl.key.location": kafka.ssl_key_file,
            "ssl.key.password": kafka.ssl_key_password,
        }
    if kafka.security_protocol.startswith("SASL"):
        config["sasl.mechanism"] = kafka.sasl_mechanism
        if kafka.sasl_mechanism == "OAUTHBEARER":
            config["oauth_cb"] = lambda _: fetch_token(kafka)
        else:
            config |= {"sasl.username": kafka.sasl_username, "sasl.password": kafka.sasl_password}
    return {name: value for name, value in config.items() if value is not None}


def producer_config(kafka: KafkaSettings) -> Config:
    """An idempotent producer that partitions keys as Java's clients do."""
    return client_config(kafka) | {
        "enable.idempotence": True,
        "partitioner": "murmur2",
        "compression.type": "lz4",
        "message.max.bytes": MESSAGE_BYTES + 4096,
        "batch.size": 512 * 1024,
    }


def consumer_config(kafka: KafkaSettings, group: str) -> Config:
    """A consumer of committed records, which commits nothing by itself."""
    return client_config(kafka) | {
        "group.id": group,
        "isolation.level": "read_committed",
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "fetch.wait.max.ms": 100,
        "fetch.queue.backoff.ms": 10,
    }


def connect(kafka: KafkaSettings) -> AdminClient:
    """A client that has reached the cluster and logged in, or an error that says why not."""
    problems: list[KafkaError] = []
    config: Config = client_config(kafka) | {"error_cb": problems.append}
    if "oauth_cb" in config:
        fetch_token(kafka)  # librdkafka would hide the reason for a failure.
    deadline = time.monotonic() + kafka.connect_seconds
    with explained(f"Cannot connect to Kafka at {kafka.bootstrap}"):
        admin = AdminClient(config)
        patience = 0.5  # Short at first, so that a refusal or Ctrl-C is seen soon.
        while True:
            try:
                admin.list_topics(timeout=patience)
                return admin
            except KafkaException:
                admin.poll(0)
                causes = [p for p in problems if p.code() != KafkaError._ALL_BROKERS_DOWN]
                refused = causes and causes[-1].code() in (
                    KafkaError._AUTHENTICATION,
                    KafkaError._SSL,
                )
                if refused or time.monotonic() > deadline:
                    if causes:
                        raise KafkaException(causes[-1]) from None
                    raise
                patience = min(2 * patience, 2)


@contextmanager
def explained(
    doing: str, permissions: str = "docs/kafka.md lists the permissions"
) -> Iterator[None]:
    """End the command with one line if Kafka fails, and say which permissions it needs."""
    try:
        yield
    except KafkaException as failure:
        error = failure.args[0]
        kind = DriftlineError if "AUTH" in error.name() else UnavailableError
        advice = f" {permissions}." if "AUTHORIZATION" in error.name() else ""
        raise kind(f"{doing}: {error.str().rstrip('.')}.{advice}") from None
