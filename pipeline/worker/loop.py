"""Runs a worker until it is stopped. After any trouble that can pass, it starts over from Kafka."""

import asyncio
import logging
import sqlite3
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from threading import Event

from aiokafka import errors
from confluent_kafka import KafkaError, KafkaException

from driftline.errors import DriftlineError
from driftline.kafka.clients import LASTING, UnavailableError
from driftline.kafka.topics import ensure_topics, warn_of_weak_topics
from driftline.labels.classes import Classes, LabelEncoder
from driftline.settings.changes import check_formerly
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings
from driftline.settings.worker import WorkerSettings
from driftline.training.steps import Steps
from driftline.worker.engine import Engine
from driftline.worker.health import Health, endpoints
from driftline.worker.identity import Identity
from driftline.worker.membership import Membership
from driftline.worker.transactions import InterruptedWaitError, SharedIdError, Transactions

log = logging.getLogger(__name__)

PAUSE_SECONDS = 1
TROUBLE = (KafkaException, errors.KafkaError, ConnectionError, TimeoutError, UnavailableError)
LIMITS = {
    KafkaError.INVALID_SESSION_TIMEOUT: "Raise session_seconds to group.min.session.timeout.ms",
    KafkaError.INVALID_TRANSACTION_TIMEOUT: "Lower transaction_seconds",
    KafkaError.INCONSISTENT_GROUP_PROTOCOL: "Other clients use its group: choose another --name",
    KafkaError.MSG_SIZE_TOO_LARGE: "Raise max.message.bytes on its topics to 1048588",
    KafkaError.INVALID_RECORD: "Check that no output topic is compacted or validates its records",
}
"""What to do about the lasting errors that are not about permissions."""


def run_worker(
    kafka: KafkaSettings,
    settings: WorkerSettings,
    model: ModelSettings,
    stop: Event,
    checked: Callable[[], object] = lambda: None,
    confirmed: Event | None = None,
) -> None:
    """It calls `checked` once the settings fit those that are stored, and before it writes.

    It sets `confirmed` once it is sure of them: where none are stored, only after a recovery.
    """
    # These log each failed attempt, with a traceback. What matters is raised, and said once below.
    for library in ("faust", "mode", "aiokafka", "asyncio", "driftline.worker.internals"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    with endpoints(settings, health := Health()):
        _persist(kafka, settings, model, health, stop, checked, confirmed)


def _persist(
    kafka: KafkaSettings,
    settings: WorkerSettings,
    model: ModelSettings,
    health: Health,
    stop: Event,
    checked: Callable[[], object],
    confirmed: Event | None,
) -> None:
    LabelEncoder(Classes(), model).default()  # Refuse a bad one now, and not at the first row.
    check_formerly(model.formerly)
    steps, worker_id = Steps(model), settings.worker_id or uuid.uuid4().hex
    partitions: int | None = ensure_topics(kafka)  # Only at the start is an absent Kafka an error.
    identity = None
    while not stop.is_set():
        try:
            partitions = partitions or ensure_topics(kafka)
            if identity is None:
                warn_of_weak_topics(kafka)
                (candidate := Identity(kafka, steps, partitions, confirmed)).check()
                checked()
                identity = candidate
            transactions = Transactions(kafka, worker_id, settings.transaction_seconds)
            with closing(transactions), suppress(InterruptedWaitError):
                transactions.open(stop.is_set)
                engine = Engine(
                    kafka, settings, steps, identity, transactions, health.telemetry, stop
                )
                with closing(engine.store):
                    asyncio.run(_serve(kafka, settings, engine, health, stop))
        except TROUBLE as error:
            cause, health.state = _passing(error, kafka), "waiting for Kafka"
            health.beat()
            health.telemetry.retries.inc()
            log.warning(
                "%s. The work resumes from the last commit.", cause, extra={"event": "retry"}
            )
            if isinstance(error, SharedIdError):
                log.error(
                    "Another worker of %s has the worker_id %s, and the two cannot commit under "
                    "one id. Give each its own. This one goes on under a random id.",
                    *(kafka.name, worker_id),
                    extra={"event": "shared id"},
                )
                worker_id = uuid.uuid4().hex
            partitions = None
            stop.wait(PAUSE_SECONDS)
        except sqlite3.Error as error:
            raise DriftlineError(
                f"Cannot keep the models on disk: {error}. Set SQLITE_TMPDIR to a folder with room."
            ) from None


async def _serve(
    kafka: KafkaSettings, settings: WorkerSettings, engine: Engine, health: Health, stop: Event
) -> None:
    await Membership(kafka, settings, engine, health, stop).run()


def _passing(error: Exception, kafka: KafkaSettings) -> str:
    """What happened, if it can pass by itself."""
    if isinstance(error, KafkaException):
        code, text = error.args[0].code(), error.args[0].str()
    else:
        code, text = getattr(error, "errno", None), str(error) or type(error).__name__
    text = text.rstrip(".")
    if code in LASTING and not isinstance(error, OSError):
        if code in LIMITS:
            raise DriftlineError(f"Kafka refused the worker: {text}. {LIMITS[code]}.") from None
        raise DriftlineError(
            f"Kafka refused the worker: {text}. Allow it Read and Write on the topics "
            f"{kafka.name}.*, Read on the group {kafka.name}, and Write on the transactional ids "
            f"{kafka.name}.*."
        ) from None
    return text
