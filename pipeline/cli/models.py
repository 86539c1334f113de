"""`driftline models`: commands to a running pipeline's streams."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from driftline.cli.options import with_settings
from driftline.errors import DriftlineError
from driftline.records import (
    ACKNOWLEDGE,
    DELETE,
    FREEZE,
    RESET,
    RESUME,
    ROLLBACK,
    ROLLBACK_ONCE,
    Features,
)
from driftline.settings.kafka import KafkaSettings
lazy from driftline.operations.models import (
    Outcome,
    command,
    import_files,
    import_template,
    listing,
    prune,
)
lazy from driftline.operations.models import export as export_streams
lazy from driftline.operations.requests import Requests

models = click.Group(
    "models", help="List, export, import, reset, roll back, freeze or delete models."
)


def _at_most_one(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> str | None:
    if len(names) > 1:
        raise click.UsageError("Give at most one STREAM, and one PATH.")
    return names[0] if names else None


# Only with nargs=-1 may an argument before a required one be left out.
optional_stream = click.argument("stream", nargs=-1, metavar="[STREAM]", callback=_at_most_one)
wait_option = click.option(
    "--wait",
    type=click.FloatRange(min=0, min_open=True),
    default=60,
    show_default=True,
    help="Seconds to wait for a worker's answer.",
)


@with_settings
@models.command("list")
@click.option("--json", "as_json", is_flag=True, help="One JSON line for each stream.")
@wait_option
def list_(as_json: bool, wait: float, kafka: KafkaSettings) -> None:
    """Show each stream's rows, version, state and kept versions."""
    streams = listing(_requests(kafka, wait))
    for summary in streams:
        click.echo(json.dumps(summary) if as_json else _describe(summary["stream"], summary))
    if not streams:
        click.echo("The pipeline has no streams.", err=True)


@with_settings
@models.command()
@optional_stream
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--all", "everything", is_flag=True, help="Every stream, into the folder PATH.")
@wait_option
def export(
    stream: str | None, path: Path, everything: bool, wait: float, kafka: KafkaSettings
) -> None:
    """Write a stream's model to a safetensors file. It holds some of the stream's rows."""
    if (stream is not None) == everything:
        raise click.UsageError("Give STREAM and a file, or --all and a folder.")
    _tell("Exported", export_streams(_requests(kafka, wait), stream, path))


@with_settings
@models.command("import")
@optional_stream
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--create", is_flag=True, help="Create STREAM if it does not exist.")
@click.option(
    "--continue",
    "whole",
    is_flag=True,
    help="Create the stream with the file's row numbers, waiting rows and metrics too.",
)
@click.option("--template", metavar="NAME", help="Store it for new streams to start from.")
@wait_option
def import_(
    stream: str | None,
    path: Path,
    create: bool,
    whole: bool,
    template: str | None,
    wait: float,
    kafka: KafkaSettings,
) -> None:
    """Give a stream the model in a file.

    Without STREAM, the file goes to the stream that it came from, and PATH can be a folder.
    """
    if template is not None and (stream is not None or create or whole):
        raise click.UsageError("--template cannot be used with STREAM, --create or --continue.")
    requests = _requests(kafka, wait)
    if template is None:
        _tell("Imported", import_files(requests, stream, path, create, whole))
    else:
        import_template(requests, template, path)
        click.echo(f"Imported the template {template!r}. Workers use it with --set template=NAME.")


@with_settings
@models.command()
@click.argument("stream")
@click.option("--to", "version", type=click.IntRange(1), help="A kept version: see `models list`.")
@click.option(
    "--before-row", type=click.IntRange(0), help="The newest version trained before this row came."
)
@wait_option
def rollback(
    stream: str, version: int | None, before_row: int | None, wait: float, kafka: KafkaSettings
) -> None:
    """Return a stream to a kept version: by default, the one before its present one."""
    given = {"version": version, "before_row": before_row}
    arguments: Features = {name: float(n) for name, n in given.items() if n is not None}
    if len(arguments) > 1:
        raise click.UsageError("Give --to or --before-row, not both.")
    requests = _requests(kafka, wait)
    if arguments:
        _tell("Rolled back", command(requests, stream, ROLLBACK, arguments))
    else:  # Until it is acknowledged, the workers take another such rollback for a repeat.
        _tell("Rolled back", command(requests, stream, ROLLBACK_ONCE, {}))
        requests.tell(stream, ACKNOWLEDGE)


@with_settings
@models.command()
@click.argument("streams", nargs=-1, metavar="[STREAM]...")
@click.option(
    "--max-rows", type=click.IntRange(0), help="Every untrained stream of at most this many rows."
)
@wait_option
def delete(
    streams: tuple[str, ...], max_rows: int | None, wait: float, kafka: KafkaSettings
) -> None:
    """Remove streams, with their kept versions and waiting rows. This cannot be undone."""
    if bool(streams) == (max_rows is not None):
        raise click.UsageError("Give one STREAM or more, or --max-rows.")
    requests = _requests(kafka, wait)
    if max_rows is None:
        _tell("Deleted", (done for name in streams for done in command(requests, name, DELETE, {})))
    else:
        deleted, kept = prune(requests, max_rows)
        click.echo(f"Deleted {deleted:,} streams.")
        if kept:
            click.echo(f"Kept {kept:,} that have models of their own. Delete those by name.")


def _add_plain_command(name: str, done: str, help: str) -> None:
    @with_settings
    @models.command(name, help=help)
    @click.argument("stream")
    @wait_option
    def run(stream: str, wait: float, kafka: KafkaSettings) -> None:

        _tell(done, command(_requests(kafka, wait), stream, name, {}))


_add_plain_command(RESET, "Reset", "Start a stream's model anew. A rollback can undo it.")
_add_plain_command(FREEZE, "Froze", "Stop a stream's learning. It still predicts and scores.")
_add_plain_command(RESUME, "Resumed", "Let a frozen, halted or quarantined stream go on.")


def _requests(kafka: KafkaSettings, wait: float) -> Requests:
    return Requests(kafka, wait)


def _tell(done: str, outcomes: Iterable[Outcome]) -> None:
    refusals = []
    for stream, reply in outcomes:
        if reply.summary is None:
            refusals.append(f"Nothing was done for {stream!r}. {reply.refusal}")
        else:
            click.echo(f"{done} {_describe(stream, reply.summary)}")
            if note := reply.summary.get("note"):
                click.echo(note)
    if refusals:
        raise DriftlineError("\n".join(refusals))


def _describe(stream: str, summary: dict[str, Any]) -> str:
    kept = ", ".join(f"{version} (row {row})" for version, row in summary["kept"])
    reason = f" ({summary['reason']!r})" if summary["reason"] else ""
    return (
        f"{stream!r}: {summary['state']}{reason}, {summary['rows']:,} rows, "
        f"{summary['waiting']:,} waiting, version {summary['version']}, kept: {kept or 'none'}"
    )
