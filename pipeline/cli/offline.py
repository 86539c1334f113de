"""The commands that need no Kafka."""

from pathlib import Path

import click

from pipeline.cli.options import with_settings
from pipeline.settings.model import ModelSettings
from pipeline.settings.source import SourceSettings

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="out",
    show_default=True,
    help="The folder for the results.",
)


@with_settings
@click.command()
@click.argument("source")
@out_option
@click.option(
    "--save",
    type=click.Path(path_type=Path),
    help="Export the model to this .safetensors file, or each stream's into this folder.",
)
@click.option(
    "--start",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Start every stream from this exported model.",
)
def evaluate(
    source: str,
    out: Path,
    save: Path | None,
    start: Path | None,
    model: ModelSettings,
    reading: SourceSettings,
) -> None:
    """Predict and learn a dataset or a file, without Kafka."""
    from pipeline.cli.display import progress_bar, show_summary
    from pipeline.runs import evaluate
    from producers.sources import open_source

    opened = open_source(source, reading, model)
    with progress_bar("Evaluating", opened.total) as progress:
        summary = evaluate.evaluate(opened, model, out, progress, start, save)
    show_summary(summary, out)


@with_settings
@click.command()
def datasets(reading: SourceSettings) -> None:
    """List the datasets that a SOURCE can name, with their credits."""
    from rich.console import Console
    from rich.table import Column, Table

    from producers.datasets import DATASETS, stored
    from producers.generators import GENERATORS

    table = Table(
        Column("name", no_wrap=True),
        Column("rows", justify="right", no_wrap=True),
        Column("data", no_wrap=True),
        "about and credit",
        box=None,
        pad_edge=False,
    )
    for name, made in GENERATORS.items():
        table.add_row(name, f"{made.rows:,}", "generated", f"{made.about}\n[dim]{made.credit}")
    for name, real in DATASETS.items():
        where = "on disk" if stored(name, reading) else "to download"
        table.add_row(name, f"{real.rows:,}", where, f"{real.about}\n[dim]{real.credit}")
    Console().print(table)


COMMANDS = [evaluate, datasets]
