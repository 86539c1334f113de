"""The faults, and a run that inflicts them on a pipeline at work."""

import json
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from random import Random

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from benchmarks.chaos import launcher
from benchmarks.chaos.cluster import NODES, Cluster
from benchmarks.chaos.feed import Feed
from benchmarks.chaos.judge import Judge, is_exact, wait_until
from benchmarks.chaos.workers import Worker
from driftline.kafka.topics import CHANGELOG, ROWS, ensure_topics, topic_name
from driftline.learners.registry import uses_pytorch
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings

PARTITIONS, MOST_WORKERS = 3, 3
SESSION_SECONDS = 3
ANY_TIME = "at any time"
EAGER_COMPACTION = {
    "segment.ms": "1000",
    "min.cleanable.dirty.ratio": "0.01",
    "delete.retention.ms": "20000",
}

Fault = tuple[str, str]
"""The name of a method of `Run`, and the point of a commit at which a signal lands."""
KINDS = (
    "kill_worker",
    "pause_worker",
    "join_or_leave",
    "kill_broker",
    "restart_brokers",
    "compact_changelog",
    "abort_input",
)


def schedule(seed: int, count: int) -> list[Fault]:
    """Every kind comes once in the first seven. After that, workers suffer more than brokers."""
    random, kinds = Random(seed), list[str]()
    while len(kinds) < count:
        deck = [*KINDS, *KINDS[:3], *KINDS[:3]] if kinds else [*KINDS]
        kinds += random.sample(deck, len(deck))
    return [(kind, random.choice([*launcher.POINTS, ANY_TIME])) for kind in kinds[:count]]


@dataclass
class Outcome:
    inflicted: Counter[str]
    verdict: dict[str, Counter[str]]
    breakdown: str | None
    """Why the run ended early, if it did."""

    @property
    def passed(self) -> bool:
        tested = all(counts["expected"] for counts in self.verdict.values())
        return tested and is_exact(self.verdict) and not self.breakdown


class Run:
    def __init__(
        self, cluster: Cluster, folder: Path, seed: int, model: str, transactions: bool = True
    ) -> None:
        self._cluster, self._folder, self._random = cluster, folder, Random(seed)
        self._model, self._transactions = ModelSettings(model, device="cpu"), transactions
        name = f"chaos-{seed}" if transactions else f"control-{seed}"
        self._kafka = KafkaSettings(name, cluster.bootstrap, PARTITIONS, connect_seconds=120)
        self._changelog = topic_name(self._kafka, CHANGELOG)
        self._feed, self._judge = Feed(self._kafka, seed), Judge(self._kafka)
        self._workers: dict[Worker, int] = {}
        """The live ones, with the numbers in their ids."""
        self._started, self._cleanup = 0, ExitStack()

    def inflict(self, faults: Iterable[Fault], say: Callable[[str], None] = print) -> Outcome:
        ensure_topics(self._kafka)
        self._compact_eagerly()
        inflicted, breakdown = Counter[str](), None
        with closing(self._judge), ThreadPoolExecutor() as threads, self._cleanup:
            feeding = threads.submit(self._feed.run)
            try:
                self._start_worker()
                self._start_worker()
                self._wait(lambda: all(self._judge.committed().values()))
                for number, (kind, point) in enumerate(faults, 1):
                    started, what = time.monotonic(), getattr(self, kind)(point)
                    inflicted[kind] += 1
                    if self._random.random() < 0.7:  # Or the next fault hits the recovery.
                        self._catch_up()
                    say(f"{number:3}. {what} ({time.monotonic() - started:.0f} s)")
                self._feed.stop.set()
                feeding.result()
                self._catch_up()
            except (RuntimeError, TimeoutError) as error:
                breakdown = str(error)
            finally:
                self._feed.stop.set()
            return Outcome(inflicted, self._judge.compare(self._feed.sent, self._model), breakdown)

    def kill_worker(self, point: str) -> str:
        worker = self._signal(signal.SIGKILL, point)
        worker.process.wait(60)
        number, same_id = self._workers.pop(worker), self._random.random() < 0.5
        self._start_worker(number if same_id else None)
        return f"SIGKILL {point}, then a worker with {'the same' if same_id else 'another'} id"

    def pause_worker(self, point: str) -> str:
        if len(self._workers) == 1:
            self._start_worker()
        worker = self._signal(signal.SIGSTOP, point)
        time.sleep(SESSION_SECONDS + 1)
        if taken_over := self._random.random() < 0.7:
            self._catch_up()
        worker.process.resume()
        return f"SIGSTOP {point}, until {'another took over' if taken_over else 'its timeout'}"

    def join_or_leave(self, _: str) -> str:
        changes = []
        if len(self._workers) < MOST_WORKERS:
            self._start_worker()
            changes.append("joined")
        self._wait(lambda: all(worker.events("ready") for worker in self._workers))
        staying = self._random.randrange(1, len(self._workers))
        for leaving in self._random.sample([*self._workers], len(self._workers) - staying):
            del self._workers[leaving]
            leaving.stop()
            changes.append("left")
        return f"workers {', '.join(changes)}"

    def kill_broker(self, _: str) -> str:
        self._cluster.kill([node := self._random.choice(NODES)])
        self._catch_up()
        self._cluster.start([node])
        return f"SIGKILL of broker {node}, and the work went on without it"

    def restart_brokers(self, _: str) -> str:
        self._cluster.kill(NODES)
        time.sleep(1)
        self._cluster.start(NODES)
        return "SIGKILL and restart of all brokers"

    def compact_changelog(self, _: str) -> str:
        ends = self._judge.ends(CHANGELOG)
        compacted = self._cluster.compacted
        self._wait(lambda: all(compacted(self._changelog).get(n, 0) >= ends[n] for n in ends))
        while self._workers:
            self._workers.popitem()[0].kill()
        self._start_worker()
        self._catch_up()
        return "every partition recovered from a compacted changelog"

    def abort_input(self, _: str) -> str:
        self._feed.abort_some(Random(self._random.random()))
        return "an aborted transaction in the input"

    def _start_worker(self, number: int | None = None) -> Worker:
        self._started += 1
        log = self._folder / f"{self._kafka.name}-{self._started}.log"
        log.with_suffix(".trap").unlink(missing_ok=True)
        number = number or self._started
        environment = {
            launcher.TRAP_FILE: str(log.with_suffix(".trap")),
            launcher.NO_TRANSACTIONS: "" if self._transactions else "1",
        }
        pytorch = uses_pytorch(self._model.model)
        worker = Worker(
            self._kafka,
            log,
            launcher.__name__,
            environment,
            model=self._model.model,
            device="cpu",
            worker_id=f"worker-{number}",
            connect_seconds=300,
            session_seconds=SESSION_SECONDS,
            transaction_seconds=5,
            snapshot_seconds=self._random.choice([0, 2, 10]),
            # With a warm cache, compiled and uncompiled PyTorch steps then mix.
            compile=self._random.choice(["auto", "off" if pytorch else "auto"]),
            memory_mb=self._random.choice([1, 1500, 1500]),
        )
        self._workers[self._cleanup.enter_context(worker)] = number
        return worker

    def _signal(self, number: signal.Signals, point: str) -> Worker:
        worker = self._random.choice([*self._workers])
        if point == ANY_TIME:
            worker.process.send_signal(number)
            return worker
        trap, draft = worker.log.with_suffix(".trap"), worker.log.with_suffix(".draft")
        draft.write_text(json.dumps({"signal": number, "point": point}))
        draft.rename(trap)
        self._wait(lambda: not trap.exists(), but=worker)
        return worker

    def _catch_up(self) -> None:
        ends = self._judge.ends(ROWS)
        self._wait(lambda: self._judge.has_reached(ends))

    def _wait(self, condition: Callable[[], bool], but: Worker | None = None) -> None:
        def met() -> bool:
            for worker in self._workers.keys() - {but}:
                worker.check()
            return condition()

        wait_until(met)

    def _compact_eagerly(self) -> None:
        entries = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in EAGER_COMPACTION.items()
        ]
        topic = ConfigResource("topic", self._changelog, incremental_configs=entries)
        self._cluster.admin.incremental_alter_configs([topic])[topic].result()
