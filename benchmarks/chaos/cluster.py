"""Three embedded brokers on loopback, which can be killed and started again."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from confluent_kafka.admin import AdminClient

from benchmarks.chaos.judge import wait_until
from driftline.local.broker import HOST, Broker, free_port

NODES = range(3)
PROPERTIES = {
    "offsets.topic.replication.factor": "3",
    "transaction.state.log.replication.factor": "3",
    "transaction.state.log.min.isr": "2",
    "min.insync.replicas": "2",
    # Shorter waits than in production, so that more faults fit into a run.
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "5000",
    "group.min.session.timeout.ms": "1000",
    "log.cleaner.backoff.ms": "1000",
}


class Cluster:
    def __init__(self, folder: Path) -> None:
        self._folder, self._running = folder, set[int]()
        ports: set[int] = set()
        while len(ports) < 2 * len(NODES):
            ports.add(free_port())
        clients, controllers = [*ports][: len(NODES)], [*ports][len(NODES) :]
        voters = ",".join(f"{node}@{HOST}:{controllers[node]}" for node in NODES)
        self._brokers = []
        for node, client, controller in zip(NODES, clients, controllers, strict=True):
            own = {
                "node.id": str(node),
                "listeners": f"CLIENT://{HOST}:{client},CONTROLLER://{HOST}:{controller}",
                "controller.quorum.voters": voters,
            }
            self._brokers.append(Broker(client, folder / f"broker-{node}", PROPERTIES | own))
        self.bootstrap = ",".join(broker.bootstrap for broker in self._brokers)
        patient = {"reconnect.backoff.max.ms": 500, "log_level": 0}
        self.admin = AdminClient({"bootstrap.servers": self.bootstrap, **patient})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill([*self._running])

    def start(self, nodes: Iterable[int]) -> None:
        """Returns once every partition has all of its replicas in sync."""
        for node in nodes:
            self._brokers[node].__enter__()
            self._running.add(node)
        for broker in self._brokers:
            broker.wait_until_ready()
        wait_until(self._in_sync)

    def kill(self, nodes: Iterable[int]) -> None:
        for node in nodes:
            self._running.remove(node)
            self._brokers[node].kill()

    def compacted(self, topic: str) -> dict[int, int]:
        """The offset up to which every broker's cleaner has been through each partition."""
        found: dict[int, list[int]] = {}
        for file in self._folder.glob("broker-*/cleaner-offset-checkpoint"):
            for name, partition, offset in map(str.split, file.read_text().splitlines()[2:]):
                if name == topic:
                    found.setdefault(int(partition), []).append(int(offset))
        return {number: min(all_) for number, all_ in found.items() if len(all_) == len(NODES)}

    def _in_sync(self) -> bool:
        cluster = self.admin.list_topics(timeout=5)
        partitions = [p for topic in cluster.topics.values() for p in topic.partitions.values()]
        return {len(cluster.brokers), *(len(p.isrs) for p in partitions)} == {len(NODES)}
