"""The `driftline` command."""

import sys

import click

from driftline.cli import models, offline, online, reference, serving
from driftline.cli.secrets import hiding_secrets
from driftline.errors import DriftlineError

driftline = click.Group(
    "driftline",
    commands=[
        *offline.COMMANDS,
        *online.COMMANDS,
        serving.serve,
        models.models,
        reference.settings,
    ],
    help="Online learning on Kafka streams, exactly once.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def main() -> None:
    try:
        with hiding_secrets(sys.argv[1:]):
            sys.exit(driftline(standalone_mode=False))  # So that click leaves its errors to us.
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        click.echo("Aborted!", err=True)
        sys.exit(1)
    except DriftlineError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(1)
