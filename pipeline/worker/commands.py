"""A partition's side of `driftline models`.

A command is either repeated by a replay, as a row is, or commits its whole effect with its offset.
"""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from math import ceil
from typing import Any

from driftline.batch import RowBatch
from driftline.errors import RejectedError
from driftline.kafka.replies import Reply
from driftline.labels.join import DAY
from driftline.records import (
    ACKNOWLEDGE,
    DELETE,
    EXPORT,
    FREEZE,
    IMPORT,
    LIST,
    PRUNE,
    REPORT,
    RESET,
    RESUME,
    ROLLBACK,
    ROLLBACK_ONCE,
    TEMPLATE,
    UPLOAD,
    Row,
)
from driftline.state import exports
from driftline.storage.snapshot import DamagedError, StreamStateError
from driftline.stream import Stream
from driftline.training.faults import describe, is_the_streams
from driftline.worker.partition_state import UNANSWERED, Message, PartitionState
from driftline.worker.store import DiskChunkStore

log = logging.getLogger(__name__)

REPLAYED = (REPORT, RESET, ROLLBACK, FREEZE, RESUME)
OF_ONE_STREAM = (RESET, ROLLBACK, ROLLBACK_ONCE, FREEZE, RESUME, EXPORT, DELETE)
ANSWERED = (*OF_ONE_STREAM, LIST, IMPORT, TEMPLATE, PRUNE)

REPEATED = (
    "An earlier rollback, whose answer was never received, has taken effect. This one counts as "
    "its repeat, and changed nothing. To go further back, run it again."
)
MOST_PRUNED = 5_000
"""The most streams that one command deletes, so that its commit stays short."""
FILE_SHARE = 0.25
"""Of memory_mb, the most for a file to take. A worker needs several copies to read or write one."""


class Commands:
    def __init__(self, partition: PartitionState) -> None:
        self._partition, self._checkpoints = partition, partition.checkpoints
        self._streams, self._quarantine = partition.shared.streams, partition.quarantine

    def apply_command(self, stream: str, message: Message, row: Row) -> None:
        """A refusal is the reply. Where nobody waits for one, it is raised, for a dead letter."""
        request = row.id if row.command in ANSWERED else None
        try:
            reply = self._carry_out(stream, message, row)
        except RejectedError as reason:
            reply = Reply(refusal=str(reason))
        except Exception as error:  # The command would come again, and end every later worker too.
            if not is_the_streams(error):
                raise
            log.error("A command failed.", exc_info=error)
            reply = Reply(refusal=f"The command raised {describe(error)}.")
        if reply.refusal and request is None:
            raise RejectedError(reply.refusal)
        if row.command in ANSWERED and row.command != LIST:
            log.info("%s %r: %s", row.command, stream, reply.refusal or "Done.")
        if request is not None:
            self._partition.outbox.reply(request, reply)

    def _carry_out(self, stream: str, message: Message, row: Row) -> Reply:
        partition, arguments = self._partition, row.features or {}
        if row.command == UPLOAD:
            partition.uploads.add(row.id, arguments)
        elif row.command == ACKNOWLEDGE:
            self._forget_rollback(stream)
        elif row.command == LIST:
            return Reply(
                file=json.dumps(list(map(self._summary, self._checkpoints.cursors))).encode()
            )
        elif row.command == PRUNE:
            return Reply(summary=self._prune(arguments.get("max_rows")))
        elif row.command == TEMPLATE:
            self._set_template(self._uploaded(row.id), arguments.get("name"))
        elif row.command == IMPORT:
            self._import(stream, message, self._uploaded(row.id), arguments.get("mode"))
            self._forget_rollback(stream)
            return Reply(summary=self._summary(stream))
        elif row.command not in (*OF_ONE_STREAM, REPORT):
            raise RejectedError(f"Unknown command {row.command!r:.50}.")
        elif stream not in self._checkpoints.cursors:
            raise RejectedError("There is no such stream.")
        else:
            return self._carry_out_on(stream, message, row)
        return Reply()

    def _carry_out_on(self, stream: str, message: Message, row: Row) -> Reply:
        """A command to a stream that exists."""
        file, note = b"", {}
        if row.command == DELETE:
            summary = self._summary(stream)
            self._partition.delete(stream)
            return Reply(summary=summary | {"state": "deleted"})
        if row.command in (RESET, RESUME) and not self._opens(stream):
            self._release(stream, message, discard=row.command == RESET)
        elif row.command == EXPORT:
            file = self._apply(stream, self._export)
        elif row.command == ROLLBACK_ONCE:
            note = self._roll_back_once(stream, message)
        else:
            self._consume(stream, message, row)
        if row.command in (RESET, ROLLBACK):
            self._forget_rollback(stream)
        return Reply(summary=self._summary(stream) | note if row.id else None, file=file)

    def _consume(self, stream: str, message: Message, row: Row) -> None:
        if rejected := self._partition.consume(stream, message.offset, RowBatch.of([row]), True):
            raise RejectedError(rejected[0][1])

    def _roll_back_once(self, stream: str, message: Message) -> dict[str, str]:
        """Go one version back, unless this repeats a rollback whose sender gave up waiting."""
        earlier = self._chunk_store(stream).get(UNANSWERED)
        if earlier is not None and abs(message.timestamp - int(earlier)) < DAY:
            return {"note": REPEATED}
        self._consume(stream, message, Row(command=ROLLBACK))
        self._partition.snapshot(stream, message.offset + 1)
        self._partition.outbox.put(stream, UNANSWERED, b"%d" % message.timestamp)
        return {}

    def _forget_rollback(self, stream: str) -> None:
        if UNANSWERED in self._chunk_store(stream):
            self._partition.outbox.put(stream, UNANSWERED, None)

    def _prune(self, max_rows: object) -> dict[str, int]:
        if not isinstance(max_rows, float):
            raise RejectedError("Pruning takes a number as its max_rows.")
        small = [stream for stream, rows in self._checkpoints.rows.items() if rows <= max_rows]
        files, steps = self._partition.uploads.templates(), self._streams.steps
        templates = {exports.read_model(file, steps).training.model.version for file in files}
        disposable = (stream for stream in small if not self._has_own_model(stream, templates))
        deleted = list(islice(disposable, MOST_PRUNED))
        for stream in deleted:
            self._partition.delete(stream)
        rest = len(small) - len(deleted)
        is_done = len(deleted) < MOST_PRUNED
        return {"deleted": len(deleted), "left": 0 if is_done else rest, "kept": rest * is_done}

    def _has_own_model(self, stream: str, templates: set[int]) -> bool:
        """Whether it was trained or imported. A row brings a stream that starts from a template."""
        summary = self._summary(stream)
        is_copy = summary["rows"] and summary["version"] in templates
        return bool(summary["version"]) and not is_copy

    def _uploaded(self, request: str | None) -> bytes:
        return self._partition.uploads.take(request, self._check_size)

    def _export(self, stream: Stream) -> bytes:
        self._check_size(stream.waiting_bytes())
        return stream.export()

    def _check_size(self, size: int) -> None:
        needed = ceil(size / FILE_SHARE / 2**20)
        if needed > self._partition.shared.settings.memory_mb:
            raise RejectedError(
                f"The file takes {size / 2**20:,.0f} MiB. Raise the workers' memory_mb to {needed} "
                "or more, and give them that much memory."
            )

    def _import(self, stream: str, message: Message, file: bytes, mode: object) -> None:
        exists = stream in self._checkpoints.cursors
        if mode == "continue" and exists:
            raise RejectedError("The stream exists, and its row numbers would repeat.")
        if not exists and mode not in ("create", "continue"):
            raise RejectedError("There is no such stream. Add --create to create it.")
        if exists and self._opens(stream):
            self._partition.touch(stream, message.offset)
            output = self._apply(stream, partial(Stream.import_model, file=file), changes=True)
            self._partition.outbox.emit(stream, output)
            self._partition.snapshot(stream, message.offset + 1)
            return
        draft = self._draft(stream)
        if mode == "continue":
            draft.import_stream(file)
        else:
            draft.import_model(file)
        self._partition.install(draft, message)

    def _release(self, stream: str, message: Message, discard: bool) -> None:
        if discard:
            draft = self._draft(stream)
        else:
            try:
                if stream in self._checkpoints.damaged:
                    raise DamagedError("The stored state is still damaged.")
                draft = self._streams.draft(self._key(stream))
            except StreamStateError as error:
                raise RejectedError(f"{error} Reset the stream, or import a model.") from None
            draft.skip_to(self._checkpoints.rows[stream])
        self._partition.install(draft, message)

    def _set_template(self, file: bytes, name: object) -> None:
        if not isinstance(name, str) or not 0 < len(name) <= 100:
            raise RejectedError("A template needs a name of at most 100 characters.")
        exports.read_model(file, self._streams.steps)
        self._partition.uploads.set_template(name, file, self._partition.logged_chunks())

    def _draft(self, stream: str) -> Stream:
        """A new stream that touches nothing until it is installed."""
        draft = Stream(stream, self._streams.steps, {})
        draft.skip_to(self._checkpoints.rows.get(stream, 0))
        return draft

    def _apply[T](self, stream: str, action: Callable[[Stream], T], changes: bool = False) -> T:
        if stream not in self._quarantine.reasons:
            with self._partition.isolating(stream):
                if not changes:
                    return action(self._streams.open(self._key(stream)))
                with self._streams.changing(self._key(stream)) as opened:
                    return action(opened)
        raise RejectedError(self._quarantine.refusal(stream))

    def _opens(self, stream: str) -> bool:
        """False if the stream is quarantined, as it may be only by this attempt."""
        with suppress(RejectedError):
            self._apply(stream, lambda _: None)
        return stream not in self._quarantine.reasons

    def _summary(self, stream: str) -> dict[str, Any]:
        if stream not in self._quarantine.reasons:
            with self._partition.isolating(stream):
                return {"stream": stream, **self._streams.summary(self._key(stream))}
        reason, rows = self._quarantine.reasons[stream], self._checkpoints.rows[stream]
        nothing = {"version": 0, "waiting": 0, "kept": []}
        return {"stream": stream, "rows": rows, "state": "quarantined", "reason": reason} | nothing

    def _chunk_store(self, stream: str) -> DiskChunkStore:
        return DiskChunkStore(self._partition.shared.store, *self._key(stream))

    def _key(self, stream: str) -> tuple[int, str]:
        return self._partition.number, stream
