"""A partition's side of `driftline models`.

A command is either repeated by a replay, as a row is, or commits its whole effect with its offset.
"""

import json
import logging
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from pipeline.core import controls
from pipeline.core.snapshot import DamagedError
from pipeline.core.stream import Stream
from pipeline.errors import RejectedError
from pipeline.records import (
    EXPORT,
    FREEZE,
    IMPORT,
    LIST,
    REPORT,
    RESET,
    RESUME,
    ROLLBACK,
    TEMPLATE,
    UPLOAD,
    Row,
)
from pipeline.wire.replies import Reply

if TYPE_CHECKING:
    from pipeline.worker.partition import Message, Partition

log = logging.getLogger(__name__)

T = TypeVar("T")

REPLAYED = (REPORT, RESET, ROLLBACK, FREEZE, RESUME)
ANSWERED = (RESET, ROLLBACK, FREEZE, RESUME, LIST, EXPORT, IMPORT, TEMPLATE)


class Commands:
    def __init__(self, partition: "Partition") -> None:
        self._partition, self._ledger = partition, partition.ledger
        self._streams, self._quarantine = partition.shared.streams, partition.quarantine

    def obey(self, stream: str, message: "Message", row: Row) -> None:
        """A refusal is the reply. Where nobody waits for one, it is raised, for a dead letter."""
        request = row.id if row.command in ANSWERED else None
        try:
            reply = self._carry_out(stream, message, row)
        except RejectedError as reason:
            if request is None:
                raise
            reply = Reply(refusal=str(reason))
        if row.command in ANSWERED and row.command != LIST:
            log.info("%s %r: %s", row.command, stream, reply.refusal or "Done.")
        if request is not None:
            self._partition.outbox.reply(request, reply)

    def _carry_out(self, stream: str, message: "Message", row: Row) -> Reply:
        partition, arguments, file = self._partition, row.features or {}, b""
        if row.command == UPLOAD:
            partition.uploads.add(row.id, arguments)
            return Reply()
        if row.command == LIST:
            return Reply(file=json.dumps(list(map(self._summary, self._ledger.cursors))).encode())
        if row.command == TEMPLATE:
            self._set_template(partition.uploads.take(row.id), arguments.get("name"))
            return Reply()
        if row.command == IMPORT:
            self._import(stream, message, partition.uploads.take(row.id), arguments.get("mode"))
        elif row.command not in (*REPLAYED, EXPORT):
            raise RejectedError(f"Unknown command {row.command!r:.50}.")
        elif stream not in self._ledger.cursors:
            raise RejectedError("There is no such stream.")
        elif stream in self._quarantine.reasons and row.command in (RESET, RESUME):
            self._release(stream, message, discard=row.command == RESET)
        elif row.command == EXPORT:
            file = self._apply(stream, controls.export)
        elif rejected := partition.consume(stream, [(message, row)], live=True):
            raise RejectedError(rejected[0][1])
        return Reply(summary=self._summary(stream) if row.id else None, file=file)

    def _import(self, stream: str, message: "Message", file: bytes, mode: object) -> None:
        exists = stream in self._ledger.cursors
        if mode == "continue" and exists:
            raise RejectedError("The stream exists, and its row numbers would repeat.")
        if not exists and mode not in ("create", "continue"):
            raise RejectedError("There is no such stream. Add --create to create it.")
        if exists and stream not in self._quarantine.reasons:
            self._partition.touch(stream, message.offset)
            output = self._apply(stream, partial(controls.import_model, file=file), changes=True)
            self._partition.outbox.emit(stream, output)
            self._partition.snapshot(stream, message.offset + 1)
            return
        draft = self._draft(stream)
        if mode == "continue":
            controls.import_stream(draft, file)
        else:
            controls.import_model(draft, file)
        self._partition.install(draft, message)

    def _release(self, stream: str, message: "Message", discard: bool) -> None:
        if discard:
            draft = self._draft(stream)
        else:
            try:
                if stream in self._ledger.damaged:
                    raise DamagedError("The stored state is still damaged.")
                draft = self._streams.draft(self._key(stream))
            except DamagedError as error:
                raise RejectedError(f"{error} Reset the stream, or import a model.") from None
            controls.skip_to(draft, self._ledger.rows[stream])
        self._partition.install(draft, message)

    def _set_template(self, file: bytes, name: object) -> None:
        if not isinstance(name, str) or not 0 < len(name) <= 100:
            raise RejectedError("A template needs a name of at most 100 characters.")
        controls.read_model(self._streams.steps, file)
        self._partition.uploads.set_template(name, file, self._partition.logged_pieces())

    def _draft(self, stream: str) -> Stream:
        """A new stream that touches nothing until it is installed."""
        draft = Stream(stream, self._streams.steps, {}, in_blocks=True)
        controls.skip_to(draft, self._ledger.rows.get(stream, 0))
        return draft

    def _apply(self, stream: str, action: Callable[[Stream], T], changes: bool = False) -> T:
        if stream not in self._quarantine.reasons:
            with self._partition.isolating(stream):
                if not changes:
                    return action(self._streams.open(self._key(stream)))
                with self._streams.changing(self._key(stream)) as opened:
                    return action(opened)
        raise RejectedError(self._quarantine.refusal(stream))

    def _summary(self, stream: str) -> dict[str, Any]:
        if stream not in self._quarantine.reasons:
            with self._partition.isolating(stream):
                return {"stream": stream, **self._streams.summary(self._key(stream))}
        reason, rows = self._quarantine.reasons[stream], self._ledger.rows[stream]
        nothing = {"version": 0, "waiting": 0, "kept": []}
        return {"stream": stream, "rows": rows, "state": "quarantined", "reason": reason} | nothing

    def _key(self, stream: str) -> tuple[int, str]:
        return self._partition.number, stream
