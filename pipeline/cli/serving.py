"""The command that scores events on request."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from driftline.cli.options import GROUPS, address_options, with_settings
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings
from driftline.settings.serving import ServingSettings
from driftline.settings.source import SourceSettings
from driftline.settings.worker import WorkerSettings
lazy from driftline.cli.loading import load_settings
lazy from driftline.cli.unused_rules import FOR_SCORING
lazy from driftline.kafka.clients import client_config
lazy from driftline.service.logs import start_logging
lazy from driftline.service.main import stop_on_signals
lazy from driftline.serving.exported import with_own_settings
lazy from driftline.serving.following import Follower
lazy from driftline.serving.main import check_access, run_server, tune_process
lazy from driftline.serving.watching import WatchedFile
lazy from driftline.settings.changes import refuse_changes

log = logging.getLogger(__name__)


@with_settings
@click.command()
@click.argument("source", metavar="[MODEL_FILE]", required=False, type=click.Path(path_type=Path))
@address_options(8000, "Any but loopback needs DRIFTLINE_SERVE_TOKEN.")
def serve(
    source: Path | None,
    host: str,
    port: int,
    kafka: KafkaSettings,
    working: WorkerSettings,
    serving: ServingSettings,
    reading: SourceSettings,
    model: ModelSettings,
) -> None:
    """Score events over HTTP, until stopped.

    It follows the running pipeline, or else serves MODEL_FILE, and reloads it when it changes.
    """
    check_access(host, serving)
    start_logging(kafka.name, working)
    config = click.get_current_context().params["config"]
    resolve = _resolver(model, None if source else kafka.name, config)
    if source is None:
        client_config(kafka)  # Wrong settings end the command, but it waits for an absent Kafka.
    served = WatchedFile(source, resolve) if source else Follower(kafka, working, resolve)
    tune_process()
    run_server(served, serving, reading, (host, port), stop_on_signals(), _announce)


def _announce(url: str) -> None:
    click.echo(f"Send events to {url}predict")


def _resolver(
    model: ModelSettings, pipeline: str | None, config: Path | None
) -> Callable[[dict[str, Any]], ModelSettings]:
    """A server's own settings overrule a file's, but those of a pipeline only for scoring."""
    defaults = asdict(ModelSettings())
    own = {name: value for name, value in asdict(model).items() if value != defaults[name]}

    def resolve(stored: dict[str, Any]) -> ModelSettings:
        settings = with_own_settings(stored, own, "with --model")
        if pipeline:
            refuse_changes(pipeline, {"model": stored["model"]}, settings)
        for name in (own.keys() & stored.keys()) - {"model", *FOR_SCORING} if pipeline else ():
            if own[name] != stored[name] and name != "learner":
                log.warning("The workers have %s %s, so that is used.", name, stored[name])
            settings[name] = stored[name]
        return load_settings(GROUPS, [ModelSettings], settings, (), config)[0]

    return resolve
