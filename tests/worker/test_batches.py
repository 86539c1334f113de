"""Batches that aiokafka alone cannot read past."""

import asyncio
import struct

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from aiokafka.record.util import calc_crc32c

from driftline.kafka.topics import ensure_topics
from driftline.worker.batches import mend_fetcher
from tests.worker.outside import (
    assert_exactly_once,
    encode,
    make_rows,
    messages,
    send,
    with_reports,
)
from tests.worker.workers import work_off


class BadName(str):
    def encode(self, *_):
        return b"name\xff"


async def send_with_bad_header(kafka, values, compression):
    """No client writes such a name by itself, so the batch is built here."""
    async with AIOKafkaProducer(bootstrap_servers=kafka.bootstrap) as sender:
        batch = sender.create_batch()
        batch._builder = _DefaultRecordBatchBuilderPy(2, compression, 0, -1, -1, 0, 2**20)
        for value in values:
            batch.append(timestamp=None, key=b"s0", value=value, headers=[(BadName(), b"content")])
        await (await sender.send_batch(batch, f"{kafka.name}.rows", partition=0))


@pytest.mark.parametrize("compression", [0, 1], ids=["plain", "gzip"])
def test_a_header_whose_name_is_not_utf8_stops_nothing(kafka, compression):
    ensure_topics(kafka)
    rows = make_rows(150, streams=1)
    values = [*(encode(vars(row)) for _, row in rows[:50]), b"no row"]
    asyncio.run(send_with_bad_header(kafka, values, compression))
    send(kafka, with_reports(rows)[50:])
    work_off(kafka)

    assert_exactly_once(kafka, rows)
    (letter,) = messages(kafka, "dead-letters")
    assert (letter.value(), letter.headers()[-1]) == (b"no row", ("name\\xff", b"content"))


def test_a_marker_that_compaction_emptied_is_passed():
    control, producer_id = 0x30, 7
    body = struct.pack(">hiqqqhii", control, 0, -1, 0, producer_id, 0, -1, 0)
    batch = struct.pack(">qiibI", 41, len(body) + 9, 0, 2, calc_crc32c(body)) + body
    mend_fetcher("rows")
    records = fetcher.PartitionRecords(
        None, fetcher.MemoryRecords(batch), [], 41, None, None, True, fetcher.READ_COMMITTED
    )

    assert (list(records), records.next_fetch_offset) == ([], 42)
