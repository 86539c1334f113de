"""The permissions in docs/kafka.md are enough, and a worker that lacks one says so."""

import pytest
from confluent_kafka.admin import AclBinding, AclBindingFilter

from driftline.errors import DriftlineError
from driftline.kafka.clients import connect
from driftline.kafka.topics import ensure_topics
from driftline.local.broker import Broker
from driftline.settings.kafka import KafkaSettings
from tests.worker.outside import assert_exactly_once, make_rows, send, wait_for, with_reports
from tests.worker.workers import work_off, worker_thread

NEEDED = {
    "topic": ["read", "write", "describe", "describe_configs", "create"],
    "group": ["read", "describe"],
    "transactional_id": ["write", "describe"],
}


@pytest.fixture(scope="module")
def guarded():
    """A broker on which a resource is open until it has an ACL, and then allows only that."""
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
    }
    with Broker(properties=properties) as broker:
        broker.wait_until_ready()
        own = ["cluster_action", "alter", "describe"]  # The broker is anonymous too.
        grant(
            KafkaSettings(bootstrap=broker.bootstrap),
            [("broker", "kafka-cluster", "literal", operation) for operation in own],
        )
        yield broker.bootstrap


def allow(kafka, but=None):
    rights = [
        (resource, kafka.name if resource == "group" else f"{kafka.name}.", "prefixed", operation)
        for resource, operations in NEEDED.items()
        for operation in operations
        if (resource, operation) != but
    ]
    grant(kafka, rights)


def grant(kafka, rights):
    admin = connect(kafka)
    acls = [AclBinding(*on, "User:ANONYMOUS", "*", operation, "allow") for *on, operation in rights]
    for created in admin.create_acls(acls).values():
        created.result()
    everything = AclBindingFilter("any", None, "any", None, None, "any", "any")
    wait_for(lambda: set(acls) <= set(admin.describe_acls(everything).result()))


def test_a_session_that_the_broker_forbids_is_refused(guarded):
    kafka = KafkaSettings("hasty", guarded)
    with (
        pytest.raises(DriftlineError, match="Raise session_seconds"),
        worker_thread(kafka, session_seconds=2) as check,
    ):
        wait_for(check, seconds=60)


def test_the_documented_permissions_are_enough(guarded):
    kafka, rows = KafkaSettings("allowed", guarded), make_rows(150, streams=1)
    allow(kafka)
    ensure_topics(kafka)
    send(kafka, with_reports(rows))
    work_off(kafka)

    assert_exactly_once(kafka, rows)


@pytest.mark.parametrize(
    ("resource", "operation", "advice"),
    [
        ("topic", "create", "and Create on the topics"),
        ("topic", "describe_configs", "DescribeConfigs and"),
        ("topic", "read", "Read and Write on the topics"),
        ("topic", "write", "Read and Write on the topics"),
        ("group", "read", "Read on the group"),
        ("transactional_id", "write", "Write on the transactional ids"),
    ],
)
def test_a_missing_permission_is_named(guarded, resource, operation, advice):
    kafka = KafkaSettings(f"no-{resource}-{operation}.", guarded)
    allow(kafka, but=(resource, operation))
    with pytest.raises(DriftlineError, match=advice), worker_thread(kafka) as check:
        wait_for(check, seconds=60)
