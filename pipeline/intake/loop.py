"""Copies the user's topics into NAME.rows, exactly once, riding out what passes by itself."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing
from difflib import get_close_matches
from functools import partial

from confluent_kafka import KafkaError, KafkaException

from driftline.errors import DriftlineError
from driftline.intake.meaning import Meaning
from driftline.intake.plan import plan_feeds, plan_merge
from driftline.intake.positions import SECONDS, read_stored
from driftline.intake.session import Session
from driftline.intake.topics import create_intake_topics
from driftline.kafka.clients import LASTING, UnavailableError, connect, explained
from driftline.kafka.codec import Codec
from driftline.kafka.registry import StoppedError
from driftline.kafka.topics import ROWS, ensure_topics
from driftline.settings.intake import IntakeSettings
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings

RETRY_SECONDS = 1

log = logging.getLogger(__name__)


def run_intake(
    kafka: KafkaSettings,
    intake: IntakeSettings,
    reading: SourceSettings,
    model: ModelSettings,
    stop: threading.Event,
    checked: Callable[[], object] = lambda: None,
) -> None:
    """Blocks until `stop` is set. Raises DriftlineError for what only the user can put right.

    It calls `checked` once the settings are known to fit the pipeline, and before it writes.
    """
    feeds = plan_feeds(kafka, intake, reading, model, stop)
    meaning, begun = Meaning(kafka, intake, reading, model, feeds), False
    codec, merging = Codec(kafka, ROWS, stop), partial(plan_merge, intake, reading, model)
    connect(kafka)  # Only at the start is an absent Kafka an error.
    while not stop.is_set():
        try:
            _prepare_topics(kafka, [feed.topic for feed in feeds], begun)
            if not begun:
                meaning.check(stored := read_stored(kafka, settled=False))
                if not stored.positions:
                    meaning.check_unused()
                checked()
                begun = True
            with closing(Session(kafka, intake, feeds, meaning, codec, merging)) as session:
                while not stop.is_set():
                    session.step()
        except StoppedError:
            return
        except UnavailableError as trouble:
            log.warning("%s The intake tries again.", trouble)
            stop.wait(RETRY_SECONDS)
        except KafkaException as failure:
            error: KafkaError = failure.args[0]
            if error.code() in LASTING:
                raise DriftlineError(f"Kafka refuses the intake: {error.str()}.") from None
            log.warning("The intake goes back to its last commit: %s.", error.str())
            stop.wait(RETRY_SECONDS)


def _prepare_topics(kafka: KafkaSettings, sources: list[str], begun: bool) -> None:
    admin = connect(kafka)
    with explained("Cannot set up the intake"):
        existing = admin.list_topics(timeout=SECONDS).topics
        if missing := [topic for topic in sources if topic not in existing]:
            if begun:  # It may be about to be made anew.
                raise UnavailableError(f"The topic {missing[0]} is gone.")
            close = get_close_matches(missing[0], existing, 1)
            hint = f"Did you mean {close[0]}?" if close else "Create your topics, then start again."
            raise DriftlineError(
                f"Kafka has no topic {' or '.join(missing)} that this user may see. {hint}"
            )
        create_intake_topics(kafka, admin)
    ensure_topics(kafka)
