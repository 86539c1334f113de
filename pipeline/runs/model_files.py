"""Where exported models go on disk."""

import hashlib
import re
import tempfile
from pathlib import Path

from pipeline.errors import DriftlineError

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


def write(path: Path, file: bytes) -> None:
    """All or nothing, and private to the user, since a model holds rows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        draft.write_bytes(file)
        draft.replace(path)
