"""The commands that use Kafka, as a user runs them."""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing
from threading import Timer

import psutil
import pytest
from click.testing import CliRunner

from driftline.cli.main import driftline
from driftline.errors import DriftlineError
from driftline.kafka.topics import ensure_topics
from driftline.local.broker import HOST, Broker
from driftline.operations.tail import tail as follow
from tests.worker.outside import LINEAR, ROOT, producer, wait_for
from tests.worker.workers import work_off

COMMAND = [sys.executable, "-m", "driftline.cli"]


def run(kafka, *arguments):
    options = ["--name", kafka.name, "--bootstrap", kafka.bootstrap]
    return CliRunner().invoke(driftline, [*arguments, *options], catch_exceptions=False).stdout


def tail(kafka, topic):
    return [json.loads(line) for line in run(kafka, "tail", topic, "--no-follow").splitlines()]


def test_what_produce_sends_tail_shows_by_short_or_full_name(kafka):
    assert "Sent 120 rows" in run(kafka, "produce", "sea", "--limit", "120", "--rate", "1000")
    sender = producer(kafka)
    sender.produce(f"{kafka.name}.rows", b"\xffjunk", b"default")
    sender.flush()
    work_off(kafka)

    assert [line["row"] for line in tail(kafka, "predictions")] == list(range(120))
    assert [line["row"] for line in tail(kafka, f"{kafka.name}.metrics")] == [99]
    assert ["error" in line for line in tail(kafka, "rows")] == [False] * 120 + [True]
    (letter,) = tail(kafka, "dead-letters")
    assert (base64.b64decode(letter["value_base64"]), letter["offset"]) == (b"\xffjunk", 120)
    with pytest.raises(DriftlineError, match="no topic"):
        tail(kafka, "nobodys.alarms")


def test_tail_waits_for_a_worker_that_is_still_starting(kafka):
    def start():
        ensure_topics(kafka)
        sender = producer(kafka)
        sender.produce(f"{kafka.name}.rows", b"junk", b"default")
        sender.flush()

    Timer(1, start).start()
    with closing(follow(kafka, "rows", follow=True)) as batches:
        assert b"error" in next(filter(None, batches))


@pytest.fixture
def deaf_port():
    """A port of ours that refuses connections."""
    with socket.socket() as holder:
        holder.bind((HOST, 0))
        yield holder.getsockname()[1]


@pytest.mark.parametrize(
    "command", ["replay sea", "worker", "produce sea", "tail alarms", "resend"]
)
def test_an_unreachable_broker_gets_one_line(command, deaf_port, tmp_path):
    options = ["--bootstrap", f"{HOST}:{deaf_port}", "--set", "connect_seconds=0.1"]
    ended = subprocess.run(COMMAND + command.split() + options, cwd=tmp_path, capture_output=True)

    assert ended.returncode == 1
    (line,) = ended.stderr.decode().strip().splitlines()
    assert line.startswith(f"Error: Cannot connect to Kafka at {HOST}:{deaf_port}")


def test_a_port_in_use_is_refused():
    with socket.create_server((HOST, 0)) as taken, pytest.raises(DriftlineError, match="--port"):
        Broker(taken.getsockname()[1]).__enter__()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_replay_listens_on_loopback_only_and_leaves_nothing_however_it_ends(ending, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    replay = psutil.Popen(
        [*COMMAND, "replay", "sea", "--model", LINEAR.model, "--out", tmp_path / "out"],
        cwd=ROOT,
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        process_group=0,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def both_listeners():
        assert replay.poll() is None
        try:
            sockets = [c for p in replay.children(recursive=True) for c in p.net_connections()]
        except psutil.NoSuchProcess:
            return None
        addresses = [c.laddr.ip for c in sockets if c.status == psutil.CONN_LISTEN]
        return len(addresses) >= 2 and addresses

    try:
        assert wait_for(both_listeners) == [HOST, HOST]
        children = replay.children(recursive=True)
    finally:
        os.killpg(replay.pid, ending)

    assert b"Traceback" not in replay.communicate(timeout=60)[1]
    assert replay.returncode != 0
    wait_for(lambda: not any(map(is_alive, children)), 60)
    assert list(scratch.glob("driftline-*")) == []


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
