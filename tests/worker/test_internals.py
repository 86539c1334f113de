"""What pipeline/worker/internals.py assumes of its three libraries. Read before an upgrade."""

import asyncio
import inspect
from importlib.metadata import version

import aiokafka
import confluent_kafka
import faust
import pytest
from faust.tables.base import Collection
from faust.tables.manager import TableManager
from faust.tables.recovery import Recovery
from faust.transport.consumer import Consumer
from faust.transport.drivers import aiokafka as driver
from mode.threads import ServiceThread, WorkerThread

from driftline.worker.internals import group_metadata

Thread = driver.AIOKafkaConsumerThread
PREMISES = {
    "a recovery starts with highwaters": (Recovery._build_highwaters, "consumer.highwaters("),
    "it reads up to the record before them": (Recovery._build_highwaters, "value - 1"),
    "with no offset it reads from the start": (Recovery._build_offsets, "last_value is None"),
    "it ends with perform_seek": (Recovery.on_recovery_completed, "consumer.perform_seek()"),
    "perform_seek is also called at other times": (Consumer.getmany, "self.perform_seek()"),
    "every stage waits in _wait": (Recovery._wait, "timeout=timeout"),
    "the recovery can be replaced": (TableManager.recovery.fget, "self._recovery is None"),
    "the table is handed its records": (Recovery.flush_buffers, "table.apply_changelog_batch("),
    "its own topic would be declared": (Collection._new_changelog_topic, "internal=True"),
    "each rebalance is counted": (faust.App.on_rebalance_start, "self.rebalancing_count += 1"),
    "and counted before the hand-over": (
        driver.ConsumerRebalanceListener.on_partitions_revoked,
        "on_rebalance_start()",
    ),
    "the generation is the assignment's": (
        driver.ConsumerRebalanceListener.on_partitions_assigned,
        "consumer_generation_id = generation",
    ),
    "aborted rows would be read": (Thread._create_worker_consumer, '"read_uncommitted"'),
    "a poll would be long": (Thread._create_worker_consumer, "fetch_max_wait_ms=1500"),
    "the isolation level is read at the start": (
        aiokafka.AIOKafkaConsumer.start,
        "isolation_level=self._isolation_level",
    ),
    "so is the poll's length": (aiokafka.AIOKafkaConsumer.start, "=self._fetch_max_wait_ms"),
    "a full buffer would pause": (Consumer.on_buffer_full, "_buffered_partitions"),
    "a cancelled fetch can escape": (aiokafka.consumer.fetcher.Fetcher.close, "await x"),
    "the group's errors wait for a fetch": (
        aiokafka.consumer.group_coordinator.GroupCoordinator.check_errors,
        "exc = self._pending_exception",
    ),
    "folders would be made": (faust.App.on_first_start, "self._create_directories()"),
    "the thread would outlive the worker": (WorkerThread.__init__, "self.daemon = False"),
    "its crash would print": (ServiceThread.on_crash, "traceback.print_exc"),
}


def test_the_libraries_are_the_versions_that_were_studied():
    versions = [version(name) for name in ("faust-streaming", "aiokafka", "confluent-kafka")]
    assert versions == ["0.15.6", "0.15.0", "2.16.2"]


@pytest.mark.parametrize("premise", PREMISES)
def test_the_code_behind_each_override_is_unchanged(premise):
    function, text = PREMISES[premise]
    assert text in inspect.getsource(function)


def test_group_metadata_has_librdkafkas_layout():
    consumer = confluent_kafka.Consumer({"group.id": "g", "log_level": 0})
    assert consumer.consumer_group_metadata() == group_metadata("g", -1, "")


def test_the_broker_takes_offsets_only_with_aiokafkas_current_generation(kafka):
    topic = f"{kafka.name}-fence"
    sender = confluent_kafka.Producer(
        {"bootstrap.servers": kafka.bootstrap, "transactional.id": topic, "log_level": 0}
    )
    sender.init_transactions(60)

    def commit(identity):
        sender.begin_transaction()
        offsets = [confluent_kafka.TopicPartition(topic, 0, 0)]
        sender.send_offsets_to_transaction(offsets, group_metadata(kafka.name, *identity), 60)
        sender.commit_transaction(60)

    async def as_a_member():
        options = {"bootstrap_servers": kafka.bootstrap, "enable_auto_commit": False}
        async with aiokafka.AIOKafkaConsumer(topic, group_id=kafka.name, **options) as member:
            group = member._coordinator
            await asyncio.to_thread(commit, (group.generation, group.member_id))
            with pytest.raises(confluent_kafka.KafkaException, match="ILLEGAL_GENERATION"):
                await asyncio.to_thread(commit, (group.generation - 1, group.member_id))

    asyncio.run(as_a_member())
    sender.abort_transaction(60)
