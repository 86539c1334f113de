"""`driftline models` against workers on real Kafka."""

import json
import uuid
from dataclasses import asdict, replace

import pytest
import torch
from click.testing import CliRunner

from driftline.batch import in_batches
from driftline.cli.main import driftline
from driftline.kafka.topics import ensure_topics
from driftline.local.evaluate import outputs
from driftline.operations.resend import resend
from driftline.records import Row
from driftline.settings.kafka import KafkaSettings
from driftline.storage import portable
from driftline.worker import commands
from tests.learners.linear import Linear
from tests.worker import outside
from tests.worker.workers import worker_thread


class Heavy(Linear):
    """20 MB that no compression shrinks, with three columns."""

    def init(self, shape):
        size = 5_000_000 if shape.columns == 3 else 1
        ballast = torch.rand(1, size, generator=torch.Generator().manual_seed(0))
        return super().init(shape) | {"ballast": ballast}


MODEL = replace(outside.LINEAR, model=f"{__name__}:Heavy", keep_every=100)


@pytest.fixture(scope="module")
def running(bootstrap):
    kafka = KafkaSettings(f"test-{uuid.uuid4().hex[:8]}", bootstrap, partitions=3)
    ensure_topics(kafka)
    with worker_thread(kafka, replace(MODEL, template="warm")):
        yield kafka


def run(*arguments):
    result = CliRunner().invoke(driftline, list(map(str, arguments)))
    return result.output + str(result.exception or "")


def models(kafka, *arguments):
    return run("models", *arguments, "--name", kafka.name, "--bootstrap", kafka.bootstrap)


def predictions(kafka):
    outside.wait_until_processed(kafka)
    found = {}
    for message in outside.messages(kafka, "predictions"):
        found.setdefault(message.key().decode(), []).append(message.value())
    return found


def decoded(values):
    return [outside.decode(value, "predictions") for value in values]


def rows_of(stream, count):
    return [(stream, row) for _, row in outside.make_rows(2 * count, streams=1)[:count]]


def test_each_command_meets_the_rows_in_order_and_says_what_it_did(running):
    outside.send(running, rows_of("shop", 350))
    assert "'shop': frozen, 350 rows" in models(running, "freeze", "shop")
    outside.send(running, rows_of("shop", 200))
    assert "learning, 550 rows, 0 waiting, version 3," in models(running, "resume", "shop")
    assert "version 1," in models(running, "rollback", "shop", "--before-row", 150)
    assert "No such version is kept" in models(running, "rollback", "shop", "--to", 9)
    assert "version 0," in models(running, "reset", "shop")
    assert "Nothing was done for 'shpo'" in models(running, "reset", "shpo")
    listed = {
        s["stream"]: s for s in map(json.loads, models(running, "list", "--json").splitlines())
    }
    assert listed["shop"]["kept"] == [[1, 100], [2, 200], [3, 300]] and "shpo" not in listed


def test_a_model_of_20_mb_goes_in_and_out_with_the_default_message_size(running, tmp_path):
    saved, back = tmp_path / "saved.safetensors", tmp_path / "back.safetensors"
    run(
        "evaluate", "sea", "--limit=200", "--model", MODEL.model, "--out", tmp_path, "--save", saved
    )
    assert saved.stat().st_size > 20e6
    assert "--create" in models(running, "import", "big", saved)
    assert "Imported 'big'" in models(running, "import", "big", saved, "--create")
    assert "Exported 'big'" in models(running, "export", "big", back)
    ours, theirs = (
        portable.read(f.read_bytes())["memory"]["training"]["model"]["state"] for f in (saved, back)
    )
    assert all((ours[name] == theirs[name]).all() for name in ours)

    saved.write_bytes(saved.read_bytes()[:-1])
    assert "damaged" in models(running, "import", "big", saved)


def test_new_streams_in_every_partition_start_from_the_template(running, tmp_path):
    file = tmp_path / "warm.safetensors"
    list(outputs(in_batches(rows_of("history", 300)), MODEL, save=file))
    assert "Imported the template" in models(running, "import", file, "--template", "warm")
    rows = [pair for n in range(8) for pair in rows_of(f"new{n}", 120)]
    outside.send(running, rows)
    found = predictions(running)
    for stream, output in outputs(in_batches(rows), MODEL, start=file):
        if output.predictions:
            assert decoded(found[stream]) == list(map(asdict, output.predictions))
    assert decoded(found["new0"])[0]["model_version"] == 3


def test_the_documented_steps_change_the_partition_count_and_no_prediction(
    kafka, running, tmp_path
):
    rows = [(f"Shop/{stream}", row) for stream, row in outside.make_rows(2_400, 3, late=900)]
    ensure_topics(kafka)
    outside.send(kafka, rows[:2_000])
    with worker_thread(kafka, MODEL):
        assert models(kafka, "export", "--all", tmp_path).count("Exported") == 3
    assert models(running, "import", tmp_path, "--continue").count("Imported") == 3
    outside.send(running, rows[2_000:])

    before, after = predictions(kafka), predictions(running)
    for stream, wanted in outside.expected(rows, MODEL)["predictions"].items():
        assert decoded(before[stream] + after[stream]) == wanted


def test_a_command_that_no_worker_answers_says_so_and_takes_effect_later(kafka):
    assert "Check --name" in models(kafka, "list")
    ensure_topics(kafka)
    outside.send(kafka, [("s", Row(features={"x": 1.0}))])
    assert "stays queued" in models(kafka, "freeze", "s", "--wait", 0.2)
    for _ in range(2):  # The second worker recovers a changelog that holds replies.
        with worker_thread(kafka, MODEL):
            assert "'s': frozen, 1 rows" in models(kafka, "list")


def test_repeating_a_rollback_that_timed_out_goes_back_once(kafka):
    ensure_topics(kafka)
    outside.send(kafka, rows_of("s", 600))
    for _ in range(2):
        assert "stays queued" in models(kafka, "rollback", "s", "--wait", 0.2)
    with worker_thread(kafka, MODEL):
        assert "version 5," in models(kafka, "list")
        said = models(kafka, "rollback", "s")
        assert "version 5," in said and "counts as its repeat" in said
        assert "version 4," in models(kafka, "rollback", "s")
        assert "version 3," in models(kafka, "rollback", "s")


def test_deleting_mistaken_streams_makes_room_for_the_rows_that_they_kept_out(kafka, monkeypatch):
    monkeypatch.setattr(commands, "MOST_PRUNED", 4)
    ensure_topics(replace(kafka, partitions=2))
    outside.send(kafka, [pair for n in range(60) for pair in rows_of(f"order{n}", 1)][:40])
    with worker_thread(kafka, MODEL, max_streams=10):
        assert "Deleted 'order0'" in models(kafka, "delete", "order0")
        outside.send(kafka, rows_of("order0", 1) + rows_of("shop", 150))
        assert "Deleted 20 streams" in models(kafka, "delete", "--max-rows", 1)
        assert (
            b"models delete" in dict(outside.messages(kafka, "dead-letters")[0].headers())["reason"]
        )
        outside.send(kafka, rows_of("shop", 1))
        resend(kafka)
        assert "'shop': learning, 151 rows" in models(kafka, "list")
    assert "or --max-rows" in models(kafka, "delete")
