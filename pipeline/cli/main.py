"""The `driftline` command."""

import sys

import click

from pipeline.cli import models, offline, online, reference
from pipeline.errors import DriftlineError

driftline = click.Group(
    "driftline",
    commands=[*offline.COMMANDS, *online.COMMANDS, models.models, reference.settings],
    help="Online learning on Kafka streams, exactly once.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def main() -> None:
    try:
        driftline()
    except (DriftlineError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(1)
