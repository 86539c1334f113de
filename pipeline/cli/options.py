"""Gives a command the options of the settings groups that its function takes."""

from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import click

from driftline.cli.unused import Use, never_used
from driftline.settings.intake import IntakeSettings
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings
from driftline.settings.serving import ServingSettings
from driftline.settings.source import SourceSettings
from driftline.settings.worker import WorkerSettings
lazy from driftline.cli.loading import load_settings

GROUPS: tuple[Any, ...] = (
    KafkaSettings,
    WorkerSettings,
    IntakeSettings,
    ModelSettings,
    SourceSettings,
    ServingSettings,
)
EXTRA_ARGUMENTS = (
    "Got an extra argument. It is not shown, in case it is a secret. "
    "--set takes KEY=VALUE as one word, and a value with spaces needs quotes."
)

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="out",
    show_default=True,
    help="The folder for the results and the report.",
)


def address_options(
    port: int, caution: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """--host and --port, for a command that listens."""
    host_help, ports = f"The address to listen on. {caution}", click.IntRange(0, 65535)
    with_host = click.option("--host", default="127.0.0.1", show_default=True, help=host_help)
    with_port = click.option(
        "--port", type=ports, default=port, show_default=True, help="0 takes a free one."
    )
    return lambda function: with_host(with_port(function))


def with_settings(command: click.Command) -> click.Command:
    """Add the options, and hand the command's function each group as one argument.

    A function that takes `list[ModelSettings]` gets one for each name in `--model a,b,c`.
    """
    function: Callable[..., None] | None = command.callback
    assert function is not None
    hints = get_type_hints(function)
    groups = {name: kind for name, kind in hints.items() if kind in (*GROUPS, list[ModelSettings])}
    used = [(get_args(kind) or [kind])[0] for kind in groups.values()]
    # Every command parses every option, so that it can say why one has no effect on it.
    flags = [f for group in GROUPS for f in fields(group) if f.metadata["flag"]]
    unused = never_used(str(command.name), used)
    command.params += [_option(f, hidden=f.name in unused) for f in flags]
    command.params += [
        click.Option(
            ["--config"],
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="A TOML file of settings.  [default: driftline.toml]",
        ),
        click.Option(["--set", "pairs"], multiple=True, metavar="KEY=VALUE", help="Any setting."),
    ]

    def run(config: Path | None, pairs: tuple[str, ...], **arguments: Any) -> None:

        if click.get_current_context().args:
            raise click.UsageError(EXTRA_ARGUMENTS)
        given = {f.name: value for f in flags if (value := arguments.pop(f.name)) not in (None, ())}
        use = Use(str(command.name), arguments.get("source"))
        loaded = load_settings(GROUPS, groups.values(), given, pairs, config, use)
        function(**arguments, **dict(zip(groups, loaded, strict=True)))

    command.callback = run
    command.allow_extra_args = True  # Click's own refusal would quote them.
    return command


def flag(setting: Field[Any]) -> str:
    return "--" + setting.name.replace("_", "-")


def _option(setting: Field[Any], hidden: bool) -> click.Option:
    shown = (
        f"  [default: {setting.default}]" if isinstance(setting.default, str | int | float) else ""
    )
    choices = get_args(setting.type) if get_origin(setting.type) is Literal else ()
    return click.Option(
        [flag(setting)],
        multiple=get_origin(setting.type) is list,
        metavar="|".join(choices) or ("N" if setting.metadata.keys() & {"ge", "gt"} else "TEXT"),
        help=setting.metadata["description"] + shown,
        hidden=hidden,
    )
