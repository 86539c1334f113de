"""The commands that need no Kafka."""

from pathlib import Path

import click
lazy from rich.console import Console
lazy from rich.table import Column, Table

from driftline.cli.options import out_option, with_settings
from driftline.errors import DriftlineError
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings
lazy from driftline.cli.display import progress_bar, show_results
lazy from driftline.local import compare, out_folder
lazy from driftline.local.evaluate import evaluate as evaluate_source
lazy from driftline.producers.datasets import DATASETS, stored
lazy from driftline.producers.generators import GENERATORS
lazy from driftline.producers.sources import open_source
lazy from driftline.report.writing import write_report
lazy from driftline.storage import model_files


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
    models: list[ModelSettings],
    reading: SourceSettings,
) -> None:
    """Predict and learn a dataset or a file, without Kafka.

    With --model a,b,c it compares those learners on the same rows.
    """
    if start and len(models) > 1:
        raise DriftlineError("--start holds one learner's model, so it takes one --model.")
    folders = compare.folders_of(models) if len(models) > 1 else []
    inputs = [Path(source), click.get_current_context().params["config"]]
    inputs.append(Path(reading.labels) if reading.labels else None)
    if save:
        for target in [save, *(save / folder for folder in folders)]:
            model_files.check_save(target, inputs)
    with out_folder.replacing(out, [*inputs, start], folders) as draft:
        opened = open_source(source, reading, models[0])
        if folders:
            summaries = compare.compare(opened, models, draft, progress_bar, save)
        else:
            with progress_bar("Evaluating", opened.total) as progress:
                summaries = [evaluate_source(opened, models[0], draft, progress, start, save)]
        write_report(draft)
    show_results(summaries, out / out_folder.REPORT)


@with_settings
@click.command()
def datasets(reading: SourceSettings) -> None:
    """List the datasets that a SOURCE can name, with their credits."""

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
