"""The operator's side of `driftline models`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from driftline.errors import DriftlineError, RejectedError
from driftline.kafka.replies import Reply
from driftline.operations.requests import PART_BYTES, Request, Requests
from driftline.records import EXPORT, IMPORT, LIST, PRUNE, TEMPLATE, Features
from driftline.storage import model_files

Outcome = tuple[str, Reply]
"""A stream, and what became of its command."""


def listing(requests: Requests) -> list[dict[str, Any]]:
    """Every stream's summary, in order of name."""
    replies = requests.ask(Request(key, LIST, {}) for key in requests.keys())  # noqa: SIM118
    streams = [summary for _, reply in replies for summary in json.loads(_accepted(reply).file)]
    return sorted(streams, key=lambda summary: summary["stream"])


def command(requests: Requests, stream: str, name: str, arguments: Features) -> Iterator[Outcome]:
    for _, reply in requests.ask([Request(stream, name, arguments)]):
        yield stream, reply


def prune(requests: Requests, max_rows: int) -> tuple[int, int]:
    """Delete the streams with at most so many rows, a share at a time.

    Gives how many were deleted, and how many were kept since they have models of their own.
    """
    deleted, kept, keys = 0, 0, requests.keys()
    while keys:
        asked, keys = [Request(key, PRUNE, {"max_rows": float(max_rows)}) for key in keys], []
        for request, reply in requests.ask(asked):
            counts = _accepted(reply).summary or {}
            deleted, kept = deleted + counts["deleted"], kept + counts["kept"]
            if counts["left"]:
                keys.append(request.stream)
    return deleted, kept


def export(requests: Requests, stream: str | None, path: Path) -> Iterator[Outcome]:
    """One stream to a file, or all of them to a folder."""
    streams = [s["stream"] for s in listing(requests)] if stream is None else [stream]
    for request, reply in requests.ask(Request(name, EXPORT, {}) for name in streams):
        if not reply.refusal:
            in_folder = stream is None or path.is_dir()
            target = model_files.file_in(path, request.stream) if in_folder else path
            model_files.check_export(target)
            model_files.write(target, reply.file)
        yield request.stream, reply


def import_files(
    requests: Requests, stream: str | None, path: Path, create: bool, whole: bool
) -> Iterator[Outcome]:
    """Without `stream`, each file goes to the stream that it came from."""
    if stream is not None and path.is_dir():
        raise DriftlineError("A folder's files name their own streams: leave out STREAM.")
    files = model_files.files_at(path)
    names = [_read(file)[0] for file in files]  # All are checked before any is sent.
    mode = "continue" if whole else "create" if create or stream is None else "replace"
    asked = (
        Request(name if stream is None else stream, IMPORT, {"mode": mode}, model_files.read(file))
        for name, file in zip(names, files, strict=True)
    )
    for request, reply in requests.ask(asked):
        yield request.stream, reply


def import_template(requests: Requests, name: str, path: Path) -> None:
    file, keys = _read(path)[1], requests.keys()
    for _, reply in requests.ask(Request(key, TEMPLATE, {"name": name}, file) for key in keys):
        _accepted(reply)


def _read(path: Path) -> tuple[str, bytes]:
    """The name of the file's stream, and the file."""
    from driftline.storage import portable
    from driftline.worker.uploads import MOST_PARTS

    if (size := path.stat().st_size) > MOST_PARTS * PART_BYTES:
        raise DriftlineError(
            f"{path} has {size:,} bytes, and an import can carry {MOST_PARTS * PART_BYTES:,}."
        )
    try:
        return portable.read(file := model_files.read(path))["stream"], file
    except RejectedError as reason:
        raise DriftlineError(f"{path}: {reason}") from None


def _accepted(reply: Reply) -> Reply:
    if reply.refusal:
        raise DriftlineError(reply.refusal)
    return reply
