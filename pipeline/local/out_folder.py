"""Keeps --out to the results of one whole run, or of none.

1. The earlier run's files move to `previous-run`, where they cannot pass for the new run's.
2. The run writes to a hidden draft folder.
3. If it reaches its end, the draft's files move up, and those in `previous-run` are deleted.
"""

import json
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from driftline.errors import DriftlineError
from driftline.storage.overwriting import refuse_overwriting

PREVIOUS = "previous-run"
REPORT, SUMMARY = "report.html", "summary.json"
OPENINGS = {
    REPORT: rb"<!doctype html>.*<title>Driftline</title>",
    "predictions.jsonl": rb'\{"stream":.*"probabilities":',
    "metrics.jsonl": rb'\{"scored":\d+,',
    "alarms.jsonl": rb'\{"stream":.*"kind":',
    "dead-letters.jsonl": rb'\{"stream":.*"reason":',
    "series.jsonl": rb'\{"stream":.*"so_far":',
    SUMMARY: rb'\{\s+"source": [^\n]*\s+"(read|compared)": ',
}
"""How each file of a run starts, which tells it from a file of the user's with the same name.

They move in this order: the summary is last, since it lists the folders of a comparison.
"""
OPENING_BYTES = 1 << 16


@contextmanager
def replacing(out: Path, inputs: list[Path | None], learners: Sequence[str] = ()) -> Iterator[Path]:
    """Yield the folder for a run to write to. `learners` are the folders of a comparison."""
    folder = Path(os.path.realpath(out))
    previous, draft = folder / PREVIOUS, folder / f".unfinished-{secrets.token_hex(4)}"
    _set_aside(folder, inputs, learners)
    try:
        yield draft
        _set_aside(folder, inputs, learners)  # Another run may have finished here meanwhile.
        _move(_places(learners), draft, folder)
    except BaseException:
        if previous.is_dir():
            print(f"The earlier run's results are in {out / PREVIOUS}.", file=sys.stderr)
        raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    for file in filter(_is_result, _files_in(previous)):
        file.unlink()
        _remove_empty_folders(file.parent, folder)


def _set_aside(folder: Path, inputs: list[Path | None], learners: Sequence[str]) -> None:
    """Check every file that the run would move, overwrite or delete, and only then move any."""
    places, previous = _places([*learners, *_compared(folder)]), folder / PREVIOUS
    targets = [base / place for base in (folder, previous) for place in places]
    refuse_overwriting(inputs, [*targets, *_files_in(previous)], "--out")
    in_the_way = [path for path in targets if not _is_result(path)]
    in_the_way += [path.parent for path in targets if not path.parent.is_dir()]
    for path in filter(os.path.lexists, in_the_way):
        raise DriftlineError(
            f"{path} was not written by Driftline, and the run would overwrite it. "
            "Move it, or give another --out."
        )
    _move(places, folder, previous)


def _places(learners: Sequence[str]) -> list[Path]:
    """Where a run's files may be, relative to its folder."""
    return [Path(learner, name) for learner in (*learners, "") for name in OPENINGS]


def _compared(folder: Path) -> list[str]:
    """The learners' folders of the comparison in `folder`, if it holds one."""
    with suppress(ValueError):  # The summary may be empty or cut short.
        if _is_result(summary := folder / SUMMARY):
            named = json.loads(summary.read_bytes()).get("compared", [])
            return [path.name for path in folder.iterdir() if path.name in named]
    return []


def _files_in(folder: Path) -> list[Path]:
    return [path for name in OPENINGS for depth in ("", "*/") for path in folder.glob(depth + name)]


def _is_result(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        opening = file.read(OPENING_BYTES)
    return not opening or bool(re.match(OPENINGS[path.name], opening, re.DOTALL))


def _move(places: list[Path], source: Path, target: Path) -> None:
    for place in places:
        if (source / place).exists():
            (target / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source / place, target / place)
            _remove_empty_folders((source / place).parent, source)


def _remove_empty_folders(folder: Path, below: Path) -> None:
    with suppress(OSError):  # Raised at the first one that is not empty.
        while folder != below:
            folder.rmdir()
            folder = folder.parent
