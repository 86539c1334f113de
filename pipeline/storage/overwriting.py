"""Keeps a run from overwriting the files that it reads."""

import os
from collections.abc import Iterable
from pathlib import Path

from driftline.errors import DriftlineError


def same_file(one: Path, other: Path | None) -> bool:
    """Also through links. A path such as `new/../file` counts even before `new` is made."""
    try:
        return other is not None and other.samefile(os.path.realpath(one))
    except OSError:  # One of them does not exist.
        return False


def refuse_overwriting(inputs: list[Path | None], outputs: Iterable[Path], option: str) -> None:
    for output in outputs:
        for given in inputs:
            if same_file(output, given):
                raise DriftlineError(
                    f"{given} is an input, and the run would overwrite it as {output}. "
                    f"Give another {option}."
                )
