"""Two kinds of record batch that Kafka can serve, and that aiokafka could never read past.

Also spares each row the cost of being copied into another record.
"""

from collections import deque
from contextlib import suppress
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords, _MemoryRecordsPy

_consumer_record = fetcher.PartitionRecords._consumer_record


def mend_fetcher(rows: str) -> None:
    """The topic `rows` gives its records as they were parsed: they never reach Faust."""
    fetcher.PartitionRecords._consumer_record = lambda self, tp, record: (
        record if tp[0] == rows else _consumer_record(self, tp, record)
    )
    fetcher.MemoryRecords = _batches
    fetcher.PartitionRecords._contains_abort_marker = _is_abort_marker


def _is_abort_marker(_: Any, batch: Any) -> bool:
    """Compaction keeps a producer's last batch, even a marker's, but can leave it empty."""
    return any(ControlRecord.parse(record.key) == ABORT_MARKER for record in batch)


def _batches(data: bytes) -> Any:
    """Brokers accept a header whose name is not UTF-8. The compiled parser raises at one."""
    with suppress(Exception):  # Any other fault comes again, where aiokafka expects it.
        trial = MemoryRecords(data)
        try:
            while batch := trial.next_batch():
                deque(batch, 0)
        except UnicodeDecodeError:
            return _LenientBatches(data)
    return MemoryRecords(data)


class _LenientBatches(_MemoryRecordsPy):
    def next_batch(self) -> Any:
        data = self._next_slice
        self._cache_next()
        return _LenientBatch(data)


class _LenientBatch(_DefaultRecordBatchPy):
    def _maybe_uncompress(self) -> None:
        if not self._decompressed:
            super()._maybe_uncompress()
            self._buffer: bytearray = _LenientBytes(self._buffer)


class _LenientBytes(bytearray):
    """Its slices decode with escapes such as \\xff."""

    def __getitem__(self, at: Any) -> Any:
        part = super().__getitem__(at)
        return _LenientBytes(part) if isinstance(at, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "backslashreplace") -> str:
        return super().decode(encoding, errors)
