"""The commands that use Kafka."""

import click

COMMANDS: list[click.Command] = []
