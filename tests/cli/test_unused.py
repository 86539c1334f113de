"""A setting that cannot take effect is refused, or noted if it is shared between commands."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import driftline
from driftline.cli.main import driftline as command
from driftline.errors import DriftlineError
from tests.learners.linear import Linear

EVALUATE = "evaluate sea --limit 5"
PIPELINE = """
name = "fraud"
partitions = 4
health_port = 8080
source_topic = "orders"
id = "order"
label = "refunded"
window = 50
positive = "yes"
"""


@pytest.fixture(autouse=True)
def no_work(monkeypatch, no_settings):
    """No command gets as far as Kafka: these two are stopped, and the others have no bootstrap."""

    def stop(*_):
        raise DriftlineError("Give --bootstrap.")

    for name in "serve", "replay_source":
        monkeypatch.setattr(f"driftline.cli.online.{name}", stop)
    Path("rows.csv").write_text("order,amount,refunded\na,1,yes\nb,2,no\n")
    pd.read_csv("rows.csv").to_parquet("rows.parquet")


def run(line):
    """What the command's settings made it print, and why it was refused, if it was."""
    done = CliRunner().invoke(command, shlex.split(line))
    assert done.exception is None or isinstance(done.exception, DriftlineError), done.output
    notes = [note for note in done.stderr.splitlines() if "no effect" in note]
    refusal = str(done.exception or "")
    return notes, "" if refusal.startswith("Give --bootstrap") else refusal


@pytest.mark.parametrize(
    ("line", "setting", "reason"),
    [
        (EVALUATE, "source_topic=orders", "worker"),
        (EVALUATE, "merge_wait=1", "worker"),
        (EVALUATE, "bootstrap=localhost:9092", "Kafka"),
        (EVALUATE, "max_streams=5", "no worker"),
        (EVALUATE, "wait_days=5", "event time"),
        (EVALUATE, "template=warm", "no worker"),
        (EVALUATE, "security_protocol=SASL_SSL", "Kafka"),
        (f"{EVALUATE} --model ilstm", "compile=on", "recurrent"),
        (f"{EVALUATE} --model ilstm", "lanes=4", "recurrent"),
        (EVALUATE, "separator=;", "CSV"),
        (EVALUATE, "encoding=cp1252", "text file"),
        ("evaluate rows.parquet", "missing=-200", "CSV"),
        (f"{EVALUATE} --task regression", "positive=1", "regression"),
        (f"{EVALUATE} --task regression", "threshold=0.2", "regression"),
        (f"{EVALUATE} --horizon 1", "default_label=0", "horizon"),
        (f"{EVALUATE} --set keep_versions=0", "keep_every=5", "keep_versions"),
        (f"{EVALUATE} --model aoil --compile off", "compile_cache=built", "off"),
        ("replay sea", "source_topic=orders", "worker"),
        ("replay sea", "template=warm", "new pipeline"),
        ("replay sea", "connect_seconds=1", "of its own"),
        ("replay sea", "log_format=json", "log"),
        ("worker", "limit=5", "file"),
        ("worker", "label=refunded", "source_topic"),
        ("worker --source-topic orders", "label_delay=5", "file"),
        ("worker", "labels_topic=refunds", "source_topic"),
        ("worker", "stream_by=shop", "source_topic"),
        ("worker", "health_host=0.0.0.0", "health_port"),
        ("worker", "sasl_mechanism=SCRAM-SHA-512", "SASL"),
        ("worker --set security_protocol=SASL_SSL", "oauth_scope=all", "OAUTHBEARER"),
        ("worker --set security_protocol=SSL", "ssl_key_file=key.pem", "ssl_cert_file"),
        ("tail alarms", "schema_registry_token=abc", "schema_registry"),
        ("produce sea", "window=5", "no model"),
        ("produce rows.csv", "seed=5", "generated"),
        ("tail alarms", "limit=5", "file"),
        ("resend", "partitions=4", "topics"),
        ("models reset shop", "learner.units=8", "no model"),
        ("datasets", "limit=5", "lists"),
    ],
)
def test_what_a_command_is_given_and_cannot_use_is_refused(line, setting, reason):
    _, refusal = run(f"{line} --set {shlex.quote(setting)}")
    name = setting.partition("=")[0].partition(".")[0]
    assert (
        refusal.startswith(f"{name} would have no effect") and reason in refusal.partition(":")[2]
    )


def test_an_option_is_refused_like_a_set_and_is_not_in_the_help():
    assert "limit would have no effect" in run("worker --limit 5")[1]
    help = CliRunner().invoke(command, ["worker", "--help"]).output
    assert "--stream-by" in help and "--limit" not in help


@pytest.mark.parametrize(
    "line",
    [
        "worker --source-topic orders --id order --stream-by shop --set event_time=at",
        "worker --horizon 1 --label amount --set health_port=8080 --set health_host=0.0.0.0",
        "produce sea --seed 3 --task regression --horizon 2 --partitions 4",
        "evaluate rows.csv --set separator=, --set encoding=cp1252",
        f"{EVALUATE} --task regression --threshold 0.5",
        "datasets --set data_dir=.",
        f"{EVALUATE} --compile on --device cuda",
        "worker --set compile_cache=built",
        f"{EVALUATE} --model committee,aoil --compile off --set lanes=2",
    ],
)
def test_what_takes_effect_or_is_the_default_passes(line):
    assert run(line) == ([], "")


@pytest.mark.parametrize(
    "line",
    ["tail alarms", "resend", "models list", "datasets"]
    + [f"{name} rows.csv" for name in ("evaluate", "replay", "produce")],
)
def test_one_file_serves_every_command_with_a_note_of_one_line(line):
    Path("driftline.toml").write_text(PIPELINE)
    assert run("worker") == ([], "")
    (note,), refusal = run(line)
    assert "source_topic" in note and not refusal


def test_the_note_names_just_what_is_unused_in_the_file_and_the_environment(monkeypatch):
    Path("driftline.toml").write_text(f'{PIPELINE}missing = ["-200"]')
    monkeypatch.setenv("DRIFTLINE_HEALTH_HOST", "0.0.0.0")
    monkeypatch.setenv("DRIFTLINE_LIMIT", "5")
    (note,), refusal = run("worker")
    assert note.endswith("`worker`: limit, missing (it reads no file or dataset).") and not refusal


def test_a_json_log_stays_json(monkeypatch):
    monkeypatch.setenv("DRIFTLINE_HEALTH_HOST", "0.0.0.0")
    (note,), _ = run("worker --set log_format=json")
    assert "health_host" in json.loads(note)["message"]


def test_a_keyword_is_refused_like_an_option():
    def refused(name):
        return pytest.raises(DriftlineError, match=f"^{name} would have no effect")

    driftline.evaluate("sea", model=Linear, limit=150, save="m.safetensors")
    with refused("source_topic"):
        driftline.evaluate("sea", model=Linear, limit=5, source_topic="orders")
    with refused("separator"):
        driftline.evaluate(pd.read_csv("rows.csv"), model=Linear, separator=";")
    with refused("template"):
        driftline.load("m.safetensors", model=Linear, template="warm")
    with refused("stream_by"):
        driftline.Sender(stream_by="shop", categorical=["zip"])


def test_python_notes_the_shared_settings_and_goes_on(capsys):
    Path("driftline.toml").write_text(PIPELINE)
    assert driftline.evaluate("rows.csv", model=Linear).summary["rows"] == 2
    (note,) = capsys.readouterr().err.splitlines()
    assert "source_topic" in note and "window" not in note
