"""A server that follows a pipeline, on real Kafka."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from threading import Event

from driftline.kafka import reader
from driftline.kafka.topics import ensure_topics
from driftline.local.broker import Broker
from driftline.operations import models
from driftline.operations.requests import Requests
from driftline.records import REPORT, Row
from driftline.service.main import start_worker
from driftline.serving import replica
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings
from driftline.settings.worker import WorkerSettings
from driftline.stream import Stream
from driftline.training.steps import Steps
from tests.serving.servers import client_of, follower
from tests.worker.outside import decode, messages, producer, send, wait_for, wait_until_processed
from tests.worker.workers import worker_thread

MODEL = ModelSettings(window=50, keep_every=100, seed=3)
EVENT = {"customer_id": "c7", "amount": 80.0}
NUMBERS = count()


def payments(stream, rows):
    """Each label comes five rows late."""
    rng, made = random.Random(rows), []
    for _ in range(rows):
        features = {"customer_id": f"c{rng.randrange(150)}", "amount": rng.uniform(0, 100)}
        made.append((str(next(NUMBERS)), features, str(features["amount"] + rng.gauss(0, 20) > 70)))
    for at, (id, features, _) in enumerate(made):
        yield stream, Row(id, features)
        if at >= 5:
            yield stream, Row(made[at - 5][0], None, made[at - 5][2])


def ask(client, stream):
    return client.post("/predict", json=EVENT, params={"stream": stream})


def assert_agrees(kafka, client, stream):
    """Once the server's model is newer than all the rows, it gives the worker's next prediction."""
    wait_until_processed(kafka)
    idle_at = time.time()
    send(kafka, [(stream, Row(command=REPORT))])  # This makes a commit.

    def fresh_answer():
        asked_at, answer = time.time(), ask(client, stream)
        age = float(answer.headers.get("Driftline-Model-Age", "inf"))
        return asked_at - age > idle_at and answer.json()

    served = wait_for(fresh_answer)
    send(kafka, [(stream, Row(id := f"probe{next(NUMBERS)}", EVENT))])
    wait_until_processed(kafka)
    (made,) = [m.value() for m in messages(kafka, "predictions") if id.encode() in m.value()]
    assert served | {"id": id} == decode(made, "predictions")
    return served


def test_it_scores_as_the_worker_would_through_rows_labels_and_commands(kafka, tmp_path):
    ensure_topics(kafka := replace(kafka, partitions=2))
    requests, file = Requests(kafka, 60), tmp_path / "a.safetensors"

    def command(stream, name):
        assert not next(models.command(requests, stream, name, {}))[1].refusal

    # With no snapshots, all must come from the rows.
    working = worker_thread(kafka, replace(MODEL, template="warm"), snapshot_seconds=1e6)
    with working, client_of(follower(kafka)) as client:
        assert ask(client, "a").status_code == client.get("/readyz").status_code == 503
        send(kafka, [*payments("a", 400), *payments("d", 120)])
        assert assert_agrees(kafka, client, "a")["model_version"] == 7
        assert client.post("/predict", json=EVENT).status_code == 404
        assert ask(client, "new").json()["prediction"] is None

        send(kafka, payments("a", 230))
        command("a", "rollback")
        assert assert_agrees(kafka, client, "a")["model_version"] < 12

        assert not next(models.export(requests, "a", file))[1].refusal
        assert assert_agrees(kafka, client, "d")["model_version"] == 2
        assert not next(models.import_files(requests, "d", file, False, False))[1].refusal
        send(kafka, payments("d", 20))
        assert assert_agrees(kafka, client, "d")["model_version"] > 7

        models.import_template(requests, "warm", file)
        command("a", "delete")
        anew = assert_agrees(kafka, client, "a")
        assert anew["row"] == 0 and anew["prediction"]
        assert assert_agrees(kafka, client, "a")["row"] == 1


def test_it_starts_from_snapshots_with_little_memory_and_refuses_a_quarantined_stream(
    kafka, monkeypatch
):
    monkeypatch.setattr(replica, "REFRESH_SECONDS", 0)
    monkeypatch.setattr(replica, "REFRESH_COSTS", 0)
    ensure_topics(kafka)
    with worker_thread(kafka, MODEL, snapshot_seconds=0):
        send(kafka, [row for stream in "abcdef" for row in payments(stream, 160)])
        wait_until_processed(kafka)
    (through := producer(kafka)).produce(f"{kafka.name}.changelog", b"{", "f/head", 0)
    assert not through.flush(60)
    source = follower(kafka, memory_mb=1)
    with worker_thread(kafka, MODEL, snapshot_seconds=0), client_of(source) as client:
        assert assert_agrees(kafka, client, "a")["row"] == 160
        send(kafka, [row for stream in "abf" for row in payments(stream, 60)])
        assert [assert_agrees(kafka, client, stream)["row"] for stream in "abc"] == [221, 220, 160]
        assert len(source._replica.copies) < 5
        answer = ask(client, "f")
        assert answer.status_code == 409 and "quarantined" in answer.text


def test_no_request_fails_or_sees_half_a_step_while_the_worker_and_the_broker_die(monkeypatch):
    monkeypatch.setattr(reader, "CHECK_SECONDS", 0.5)
    rows, answers, stop = list(payments("a", 600)), [], Event()
    stream, possible = Stream("a", Steps(MODEL), {}), set()
    for _, row in [*rows, (None, Row(command=REPORT))]:
        (scored,) = stream.score([Row(None, EVENT)])
        possible.add((scored.row, *scored.probabilities.values()))
        stream.consume([row])

    def load():
        while not stop.wait(0.005):
            answers.append(ask(client, "a"))

    with Broker() as broker:
        broker.wait_until_ready()
        ensure_topics(kafka := KafkaSettings("fraud", broker.bootstrap))
        worker = start_worker(kafka, WorkerSettings(snapshot_seconds=0), MODEL, grace=0)
        with client_of(follower(kafka)) as client, ThreadPoolExecutor() as threads:
            try:
                send(kafka, rows[:300], through := producer(kafka))
                wait_for(lambda: ask(client, "a").is_success)
                loading = threads.submit(load)
                for at in range(300, len(rows), 50):
                    send(kafka, rows[at : at + 50], through)
                    time.sleep(0.05)
                wait_for(lambda: ask(client, "a").json()["row"] > 400)
                worker.kill()
                broker.kill()
                killed_at = time.time()
                wait_for(lambda: client.get("/readyz").raise_for_status().json()["trouble"])
                down = time.time() - killed_at
                assert float(ask(client, "a").headers["Driftline-Model-Age"]) >= down
                stop.set()
                loading.result()

                # A broker that comes back empty has another pipeline, under the same name.
                with Broker(broker.port) as empty:
                    empty.wait_until_ready()
                    with worker_thread(kafka, MODEL):
                        ensure_topics(kafka)
                        assert ask(client, "a").json()["row"] > 400
                        send(kafka, rows[:100])
                        assert assert_agrees(kafka, client, "a")["row"] < 100
            finally:
                stop.set()
                worker.stop()
    seen = [answer.raise_for_status().json() for answer in answers]
    assert {(record["row"], *record["probabilities"].values()) for record in seen} <= possible
    assert len({record["row"] for record in seen}) > 1
