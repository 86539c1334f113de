"""One partition of NAME.rows: sends each message to its stream, a command, or the dead letters."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from driftline.errors import RejectedError
from driftline.kafka.topics import ROWS
from driftline.monitoring.stream_count import StreamCount
from driftline.worker.admission import rows_of, stream_of
from driftline.worker.checkpoints import Checkpoints
from driftline.worker.commands import REPLAYED, Commands
from driftline.worker.partition_state import PRUNING, Message, PartitionState, Shared

log = logging.getLogger(__name__)


class Partition(PartitionState):
    def __init__(
        self, number: int, shared: Shared, checkpoints: Checkpoints, earliest: int
    ) -> None:
        super().__init__(number, shared, checkpoints, earliest)
        self._commands, self._model = Commands(self), shared.streams.steps.settings
        self._stream_of = lru_cache(10_000)(lambda key: stream_of(key, number, shared.partitions))
        self._stream_count = StreamCount(shared.settings.max_streams)

    def take(self, messages: Sequence[Message], end: int) -> None:
        """Process all the messages from the position to `end`."""
        committed = self.checkpoints.committed
        if self.replaying:
            self._feed([m for m in messages if m.offset < committed], live=False)
            messages = [m for m in messages if m.offset >= committed]
        self._feed(messages, live=True)
        self.position, self._taken = end, end > committed
        if self._taken and (warning := self._stream_count.warning(self.checkpoints.rows.values())):
            log.warning("Partition %d: %s %s", self.number, warning, PRUNING)

    def _feed(self, messages: Sequence[Message], live: bool) -> None:
        cursors, silence = self.checkpoints.cursors, self._silence
        codec, most_bytes = self.shared.codecs[ROWS], self.shared.settings.max_record_bytes
        batch, unreadable = rows_of([message.value for message in messages], codec, most_bytes)
        by_stream: dict[str, list[int]] = defaultdict(list)
        rejected: dict[int, str] = {}

        def feed(stream: str, places: list[int]) -> None:
            offset, rows = messages[places[0]].offset, batch[np.array(places)]
            headers = [messages[at].headers or () for at in places]
            refused = self.consume(stream, offset, rows, live, headers)
            rejected.update((places[at], why) for at, why in refused)

        def catch_up() -> None:
            self.shared.streams.steps.together([partial(feed, *own) for own in by_stream.items()])
            by_stream.clear()

        for at, (message, command) in enumerate(
            zip(messages, batch.commands.tolist(), strict=True)
        ):
            if silence and live:
                for silent in silence.expired(message.timestamp):
                    catch_up()
                    self._expire(silent)
            try:
                stream = self._stream_of(message.key)
                # The cursors decide a replay: a stream without one was refused, or has expired.
                if not live and (stream not in cursors or message.offset < cursors[stream]):
                    continue
                if at in unreadable:
                    raise RejectedError(unreadable[at])
                if command is None:
                    if stream not in cursors:
                        self._admit(stream, message.offset)
                    if silence:
                        silence.hear(stream, message.timestamp)
                    by_stream[stream].append(at)
                elif live:
                    catch_up()
                    self._commands.apply_command(stream, message, batch.row(at))
                elif command in REPLAYED:
                    by_stream[stream].append(at)
            except RejectedError as reason:
                rejected[at] = str(reason)
        catch_up()
        for at in sorted(rejected) if live else ():
            m = messages[at]
            self.outbox.reject(rejected[at], ROWS, m.offset, m.key, m.value, m.headers)

    def _admit(self, stream: str, offset: int) -> None:
        """Its template is committed with its cursor, so that a replay starts from the same one."""
        self._check_room()
        if (template := self._model.template) is not None:
            if origin := self.uploads.origin(template):
                self.outbox.put(stream, origin, b"1")
            else:
                missing = f"No template {template!r} was imported, so the stream starts untrained."
                self.outbox.alarm(stream, 0, missing)
        self._move_cursor(stream, offset)

    def _expire(self, stream: str) -> None:
        if stream in self.checkpoints.cursors and stream not in self.quarantine.reasons:
            self.delete(stream)
            log.info("The stream %r was silent for expire_days, and is deleted.", stream)
