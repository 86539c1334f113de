"""Evaluates several learners on the same rows, each into a folder of its own."""

import json
import pickle
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO

from driftline.batch import RowBatch
from driftline.errors import DriftlineError
from driftline.local.evaluate import evaluate
from driftline.local.results import Record
from driftline.producers.sources import Source
from driftline.settings.model import ModelSettings
from driftline.storage import model_files
from driftline.training.steps import Steps


def folders_of(models: list[ModelSettings]) -> list[str]:
    """The name of each learner's folder, in --out and in --save."""
    folders = [re.sub(r"[^\w.-]", "-", settings.model) for settings in models]
    for place, folder in enumerate(folders):
        if folder.casefold() in map(str.casefold, folders[:place]):
            raise DriftlineError(f"--model names {models[place].model!r} twice.")
    return folders


def compare(
    source: Source,
    models: list[ModelSettings],
    out: Path,
    progress: Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]],
    save: Path | None = None,
) -> list[Record]:
    """Return each learner's summary. `progress` opens a bar from a title and a total."""
    folders = folders_of(models)
    if save and save.suffix == model_files.SUFFIX:
        raise DriftlineError("There are several models, so --save needs a folder.")
    for settings in models:
        Steps(settings)  # A learner that refuses its settings does so before the others have run.
    out.mkdir(parents=True, exist_ok=True)
    summaries = []
    # The source is read once: a file that grows meanwhile would give the later learners more rows.
    with tempfile.TemporaryFile(dir=out) as copy:
        for batch in chain(source.batches, [None]):
            pickle.dump(batch, copy)
        for folder, settings in zip(folders, models, strict=True):
            again, saved = replace(source, batches=_read(copy)), save and save / folder
            with progress(settings.model, source.total) as done:
                summaries.append(evaluate(again, settings, out / folder, done, save=saved))
    compared = {"source": source.name, "compared": folders}
    (out / "summary.json").write_text(json.dumps(compared, indent=2) + "\n")
    return summaries


def _read(copy: IO[bytes]) -> Iterator[RowBatch]:
    copy.seek(0)
    while (batch := pickle.load(copy)) is not None:
        yield batch
