"""The commands that use Kafka."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import click

from pipeline.cli.offline import out_option
from pipeline.cli.options import with_settings
from pipeline.settings.intake import IntakeSettings
from pipeline.settings.kafka import KafkaSettings
from pipeline.settings.model import ModelSettings
from pipeline.settings.source import SourceSettings
from pipeline.settings.worker import WorkerSettings


@with_settings
@click.command()
@click.argument("source")
@out_option
def replay(
    source: str,
    out: Path,
    kafka: KafkaSettings,
    working: WorkerSettings,
    model: ModelSettings,
    reading: SourceSettings,
) -> None:
    """Send a dataset or a file through Kafka and a worker.

    Without --bootstrap it starts a Kafka of its own.
    """
    from pipeline.cli.display import progress_bar, show_summary
    from pipeline.runs import replay
    from producers.sources import open_source

    opened = open_source(source, reading, model)
    with progress_bar("Replaying", opened.total) as progress:
        summary = replay.replay(opened, kafka, working, model, out, progress)
    show_summary(summary, out)


@with_settings
@click.command()
def worker(
    kafka: KafkaSettings,
    working: WorkerSettings,
    intake: IntakeSettings,
    reading: SourceSettings,
    model: ModelSettings,
) -> None:
    """Predict and learn until stopped. Start more to share the load."""
    from pipeline.runs.worker import serve

    serve(kafka, working, intake, reading, model)


@with_settings
@click.command()
@click.argument("source")
@click.option(
    "--rate",
    type=click.FloatRange(min=0, min_open=True),
    help="Rows a second.  [default: as fast as it can]",
)
def produce(
    source: str,
    rate: float | None,
    kafka: KafkaSettings,
    model: ModelSettings,
    reading: SourceSettings,
) -> None:
    """Send a dataset or a file to NAME.rows."""
    from pipeline.cli.display import progress_bar
    from pipeline.wire.topics import ROWS, ensure_topics, topic_name
    from producers.kafka import send_rows
    from producers.sources import open_source

    opened = open_source(source, reading, model)
    ensure_topics(kafka)
    with progress_bar("Sending", opened.total) as progress:
        sent = send_rows(kafka, opened.rows, rate, progress)
    click.echo(f"Sent {sent:,} rows to {topic_name(kafka, ROWS)}.")


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=9092, show_default=True)
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the topics here.  [default: they go when the broker stops]",
)
def broker(port: int, data_dir: Path | None) -> None:
    """Run Apache Kafka on loopback until stopped."""
    from pipeline.runs.broker import Broker

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Broker(port, data_dir) as running:
        running.wait_until_ready()
        click.echo(f"Kafka is ready: --bootstrap {running.bootstrap}")
        while True:
            running.check()
            time.sleep(0.5)


@with_settings
@click.command()
@click.argument("topic")
@click.option(
    "--follow/--no-follow",
    default=True,
    show_default=True,
    help="Wait for more records, or stop at the end.",
)
def tail(topic: str, follow: bool, kafka: KafkaSettings) -> None:
    """Print a topic's committed records as JSON lines.

    TOPIC is rows, predictions, metrics, alarms or dead-letters, with or without NAME. before it.
    """
    from pipeline.runs import tail

    with suppress(KeyboardInterrupt):
        for lines in tail.tail(kafka, topic, follow):
            sys.stdout.buffer.write(lines)
            sys.stdout.buffer.flush()


@with_settings
@click.command()
def resend(kafka: KafkaSettings) -> None:
    """Send the dead letters again, each once."""
    from pipeline.runs import resend

    counts = resend.resend(kafka)
    click.echo(f"Sent {counts['sent']:,} dead letters again.")
    if counts["skipped"]:
        click.echo(f"Skipped {counts['skipped']:,} that were too large to keep whole.")


COMMANDS = [replay, worker, produce, broker, tail, resend]
