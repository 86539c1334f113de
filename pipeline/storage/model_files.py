"""Finds, reads and writes the files of exported models."""

import hashlib
import os
import re
import stat
import tempfile
from pathlib import Path

from driftline.errors import DriftlineError, RejectedError
from driftline.storage.overwriting import refuse_overwriting

SUFFIX = ".safetensors"


def file_in(folder: Path, stream: str) -> Path:
    """A stream's name can be any text, and a file system may ignore case."""
    stem = re.sub("[^a-z0-9_-]", "_", stream.lower())[:64]
    if stem != stream or not stem:
        stem += "." + hashlib.sha256(stream.encode()).hexdigest()[:16]
    return folder / (stem + SUFFIX)


def files_at(path: Path) -> list[Path]:
    if not (files := sorted(path.glob(f"*{SUFFIX}")) if path.is_dir() else [path]):
        raise DriftlineError(f"{path} has no {SUFFIX} files.")
    return files


def read(path: Path) -> bytes:
    """A model's bytes. Any other file is refused before it is read into memory."""
    from driftline.storage import portable

    if not stat.S_ISREG(path.stat().st_mode):
        raise DriftlineError(f"{path} is not a regular file. Name a {SUFFIX} file.")
    with path.open("rb") as file:
        try:
            portable.check(file)
        except RejectedError as reason:
            raise DriftlineError(f"{path}: {reason}") from None
        file.seek(0)
        return file.read()


def check_save(save: Path, inputs: list[Path | None]) -> None:
    """Refuse a `--save` that could overwrite an input, or that would fail after all the work."""
    found = Path(os.path.realpath(save))
    refuse_overwriting(inputs, [found, *found.glob(f"*{SUFFIX}")], "--save")
    if found.exists() and found.is_dir() == (save.suffix == SUFFIX):
        raise DriftlineError(
            f"{save} is in the way: --save takes a name that ends in {SUFFIX} for a file, and any "
            "other for a folder."
        )


def check_export(path: Path) -> None:
    """An export may have any name, so a slip could replace the settings or a file of rows."""
    if not path.is_file() or not path.stat().st_size:
        return
    from driftline.storage import portable

    with path.open("rb") as file:
        try:
            portable.read_header(file)
        except RejectedError:
            raise DriftlineError(
                f"{path} is not an exported model, so it is not overwritten. Give another path."
            ) from None


def write(path: Path, file: bytes) -> None:
    """All or nothing, and private to the user, since a model holds rows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        draft.write_bytes(file)
        draft.replace(path)
