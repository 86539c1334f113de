"""The short form of `make chaos`: each kind of fault once, on three brokers."""

import pytest
from confluent_kafka.admin import NewTopic

from benchmarks.chaos.cluster import NODES, Cluster
from benchmarks.chaos.faults import KINDS, Run, schedule
from benchmarks.chaos.judge import differences, is_exact
from driftline.kafka.topics import ensure_topics, warn_of_weak_topics
from driftline.settings.kafka import KafkaSettings
from tests.worker.outside import LINEAR, wait_for

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.start(NODES)
        yield cluster


def test_new_topics_get_three_replicas_and_weaker_ones_a_warning(cluster, caplog):
    def has_weak_topic():  # A new client can lose its first connection, and the answer with it.
        cluster.admin.create_topics([NewTopic("safe.rows", 1, 1)])["safe.rows"].exception()
        return "safe.rows" in cluster.admin.list_topics(timeout=60).topics

    wait_for(has_weak_topic)
    ensure_topics(kafka := KafkaSettings("safe", cluster.bootstrap))
    warn_of_weak_topics(kafka)
    cluster.admin.delete_topics(["safe.rows"])["safe.rows"].result()

    changelog = cluster.admin.list_topics(timeout=60).topics["safe.changelog"]
    assert len(changelog.partitions[0].replicas) == 3
    assert [record.topic for record in caplog.records] == ["safe.rows"]


def test_no_fault_loses_doubles_or_changes_an_output(cluster, tmp_path):
    outcome = Run(cluster, tmp_path, 0, LINEAR.model).inflict(schedule(0, len(KINDS)))

    assert outcome.passed, outcome
    assert outcome.inflicted.keys() == set(KINDS)


def test_without_transactions_the_same_check_fails(cluster, tmp_path):
    run = Run(cluster, tmp_path, 0, LINEAR.model, transactions=False)
    outcome = run.inflict([("kill_worker", "after a record")])

    assert outcome.verdict["predictions"]["total"], outcome
    assert not is_exact(outcome.verdict), outcome


@pytest.mark.parametrize(
    ("rows", "fault"),
    [([0, 2], "lost"), ([0, 1, 1, 2], "doubled"), ([0, 2, 1], "different")],
)
def test_the_judge_tells_the_faults_apart(rows, fault):
    found = differences([{"row": row} for row in range(3)], [{"row": row} for row in rows])
    assert {name for name, count in found.items() if count} == {"expected", fault}
