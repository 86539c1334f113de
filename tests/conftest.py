"""Real Kafka for every test that asks for it: in Docker where that answers, else embedded."""

import os
import uuid

import pytest
from filelock import FileLock

from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings
from driftline.training.steps import Steps

IMAGE = "confluentinc/cp-kafka:7.9.2"


def docker_answers():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except (docker.errors.DockerException, OSError):
        return False


@pytest.fixture(scope="session", autouse=True)
def warm_kernels(tmp_path_factory):
    """Every test, and every process that one starts, then finds them in the user's cache."""
    with FileLock(tmp_path_factory.getbasetemp().parent / "kernels.lock"):  # One process compiles.
        Steps(ModelSettings())


@pytest.fixture(scope="session")
def bootstrap():
    """The address of one broker for the whole session."""
    if docker_answers():
        from testcontainers.community.kafka import KafkaContainer

        container = KafkaContainer(IMAGE).with_kraft()
        for name in ("REPLICATION_FACTOR", "MIN_ISR", "NUM_PARTITIONS"):
            container.with_env(f"KAFKA_TRANSACTION_STATE_LOG_{name}", "1")
        with container:
            yield container.get_bootstrap_server()
    else:
        from driftline.local.broker import Broker

        with Broker() as broker:
            broker.wait_until_ready()
            yield broker.bootstrap


@pytest.fixture
def no_settings(monkeypatch, tmp_path):
    """An empty working folder, and none of the user's DRIFTLINE_* variables."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("DRIFTLINE_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def kafka(bootstrap):
    """The settings of a pipeline that no other test uses. Its topics do not exist yet."""
    return KafkaSettings(name=f"test-{uuid.uuid4().hex[:8]}", bootstrap=bootstrap)
