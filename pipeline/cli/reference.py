"""The list of settings, made from their declarations."""

import json
from dataclasses import MISSING, fields
from typing import Any

import click

from driftline.cli.options import GROUPS, flag


@click.command()
def settings() -> None:
    """List every setting, as Markdown."""
    click.echo("\n\n".join(map(_table, GROUPS)))


def _table(group: Any) -> str:
    lines = [f"## {group.__name__.removesuffix('Settings')}", ""]
    lines += ["| setting | default | meaning |", "|---|---|---|"]
    earlier = {f.name for other in GROUPS[: GROUPS.index(group)] for f in fields(other)}
    for setting in (f for f in fields(group) if f.name not in earlier):
        option = f" or `{flag(setting)}`" if setting.metadata["flag"] else ""
        default = "" if setting.default in (None, MISSING) else f"`{json.dumps(setting.default)}`"
        lines.append(
            f"| `{setting.name}`{option} | {default} | {setting.metadata['description']} |"
        )
    return "\n".join(lines)
