"""The commands that use Kafka."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from driftline.cli.options import address_options, out_option, with_settings
from driftline.settings.intake import IntakeSettings
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings
from driftline.settings.worker import WorkerSettings
lazy from driftline.cli.display import progress_bar, show_results
lazy from driftline.kafka.clients import connect
lazy from driftline.kafka.topics import ROWS, ensure_topics, topic_name
lazy from driftline.learners.device import choose_device
lazy from driftline.learners.registry import build_estimator, uses_pytorch
lazy from driftline.local import out_folder
lazy from driftline.local.broker import Broker
lazy from driftline.local.replay import replay as replay_source
lazy from driftline.operations.resend import resend as resend_letters
lazy from driftline.operations.tail import tail as tail_topic
lazy from driftline.producers.kafka import send_rows
lazy from driftline.producers.sources import open_source
lazy from driftline.report.board import Board
lazy from driftline.report.following import follow
lazy from driftline.report.server import serving
lazy from driftline.report.writing import write_report
lazy from driftline.service.main import serve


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
    _prepare_learner(model)
    inputs = [Path(source), click.get_current_context().params["config"]]
    inputs.append(Path(reading.labels) if reading.labels else None)
    with out_folder.replacing(out, inputs) as draft:
        opened = open_source(source, reading, model)
        with progress_bar("Replaying", opened.total) as progress:
            summary = replay_source(opened, kafka, working, model, draft, progress)
        write_report(draft)
    show_results([summary], out / out_folder.REPORT)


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
    opened = open_source(source, reading, model)
    ensure_topics(kafka)
    with progress_bar("Sending", opened.total) as progress:
        sent = send_rows(kafka, opened.batches, rate, progress)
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
    with _until_stopped(), Broker(port, data_dir) as running:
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
    with suppress(KeyboardInterrupt):
        for lines in tail_topic(kafka, topic, follow):
            sys.stdout.buffer.write(lines)
            sys.stdout.buffer.flush()


@with_settings
@click.command()
def resend(kafka: KafkaSettings) -> None:
    """Send the dead letters again, each once."""
    counts = resend_letters(kafka)
    click.echo(f"Sent {counts['sent']:,} dead letters again.")
    if counts["skipped"]:
        click.echo(f"Skipped {counts['skipped']:,} that were too large to keep whole.")


@with_settings
@click.command()
@address_options(8050, "There is no login: whoever reaches it sees the page.")
@click.option(
    "--allow-host",
    "names",
    multiple=True,
    metavar="NAME",
    help="A host name by which browsers reach it, beside localhost. Repeat for more.",
)
@click.option(
    "--streams",
    type=click.IntRange(1),
    default=2_000,
    show_default=True,
    help="The most streams to keep. Past it, those silent longest are forgotten.",
)
def dashboard(
    host: str, port: int, names: tuple[str, ...], streams: int, kafka: KafkaSettings
) -> None:
    """Show a running pipeline in the browser, until stopped."""
    if not host.strip():  # To a socket, that would mean every address.
        raise click.UsageError("--host needs an address.")
    connect(kafka)  # A wrong address or password ends the command. Later trouble is only shown.
    board = Board(kafka.name, streams)
    with _until_stopped(), serving(board, host, port, names) as url:
        click.echo(f"The dashboard of {kafka.name} is at {url}")
        follow(kafka, board)


@contextmanager
def _until_stopped() -> Iterator[None]:
    """Ctrl-C and SIGTERM leave the block, and are no failure."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def _prepare_learner(model: ModelSettings) -> None:
    """Tell of the device, and of compiling. The worker would, but replay does not show its log."""
    if uses_pytorch(model.model):
        choose_device(model.device)
    else:
        build_estimator(model)


COMMANDS = [replay, worker, produce, broker, tail, resend, dashboard]
