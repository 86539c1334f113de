"""No message repeats a secret, however it was mistyped."""

import shlex
import sys
from pathlib import Path

import pytest
from confluent_kafka import KafkaError, KafkaException

import driftline
from driftline.cli.loading import load_settings
from driftline.cli.main import main
from driftline.cli.options import GROUPS
from driftline.settings.kafka import KafkaSettings

pytestmark = pytest.mark.usefixtures("no_settings")

SECRET = "Zq7hunter2"


@pytest.fixture(autouse=True)
def no_kafka(monkeypatch):
    """An address that gets past the checks is not contacted."""

    def refuse(_):
        raise KafkaException(KafkaError(KafkaError._TRANSPORT))

    monkeypatch.setattr("driftline.kafka.clients.AdminClient", refuse)


@pytest.fixture
def fails(monkeypatch, capsys):
    """Run a command that must fail without a piece of the secret, and give its message."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["driftline", *shlex.split(line.replace("$S", SECRET))])
        with pytest.raises(SystemExit) as ended:
            main()
        said = "".join(capsys.readouterr())
        assert ended.value.code and "Z" not in said and "hunter" not in said, said
        return said

    return run


@pytest.mark.parametrize(
    ("line", "help"),
    [
        ("worker --set sasl_password $S", "KEY=VALUE"),
        ("worker $S", "extra argument"),
        ("worker --set sasl_password=two $S", "quote"),
        ("worker --set sasl_password = $S", "KEY=VALUE"),
        ("worker --set 'sasl_password $S=='", "KEY=VALUE"),
        ("worker --set sasl_password:$S", "KEY=VALUE"),
        ("worker --set sasl_password:$S==", "Did you mean sasl_password?"),
        ("worker --set sasl_password$S=", "Did you mean sasl_password?"),
        ("worker --set sasl_pasword=$S", "Did you mean sasl_password?"),
        ("worker --set $S==", "driftline settings"),
        ("worker --set sasl_password= $S", "space"),
        ("models reset --set sasl_password= $S", "space"),
        ("worker --sasl-password $S", "environment"),
        ("worker --sasl-password=$S", "environment"),
        ("worker --sasl-password:$S", "No such option"),
        ("worker '--sasl-password $S'", "No such option"),
        ("worker --set sasl_password -$S", "No such option"),
        ("worker --set sasl_password=two --$S", "No such option"),
        ("worker --nmae x --set sasl_password=$S", "--nmae"),
        ("worker --config sasl_password=$S", "does not exist"),
        ("worker --model --set=sasl_password=$S", "Setting model"),
        ("worker --set 'bootstrap=h:1 sasl_password=$S'", "Setting bootstrap"),
        ("worker --bootstrap me:$S@127.0.0.1:1", "sasl_password"),
        ("worker --bootstrap SASL_SSL://me:$S@127.0.0.1:1", "sasl_password"),
        ("worker --bootstrap '127.0.0.1:1/?key=$S'", "HOST:PORT"),
        ("evaluate sea --set data_dir=https://me:$S@127.0.0.1", "Setting data_dir"),
        ("evaluate sasl_password=$S", "no dataset or file"),
        ("produce --set sasl_password=two '$S\\x'", "no dataset or file"),
        ("evaluate https://me:$S@127.0.0.1/rows.csv", "127.0.0.1/rows.csv"),
        ("tail me:$S@127.0.0.1:1", "The topics are"),
        ("worker '--bootstrap me:$S@127.0.0.1:1'", "No such option"),
        ("tail --set sasl_password=two $S", "The topics are"),
        ("models import --set sasl_pasword $S", "does not exist"),
        ("broker --port sasl_password=$S", "--port"),
        ("settings sasl_password $S", "extra argument"),
        ("DRIFTLINE_SASL_PASSWORD=$S worker", "No such command"),
        ("models ssl_key_password=$S", "No such command"),
    ],
)
def test_a_command_line(fails, line, help):
    assert help in fails(line)


def test_a_column_may_be_called_password(fails):
    assert "no column 'password'" in fails("evaluate sea --ignore password --label label")


@pytest.mark.parametrize(
    "pair",
    [
        "bootstrap=kafka-1:9092, kafka_2,[::1]:9092,",
        "bootstrap=SASL_SSL://schema-registry:9092",
        "schema_registry=https://me:secret@example.com",
        "positive=https://example.com/@me",
    ],
)
def test_what_only_resembles_a_misplaced_secret_passes(pair):
    name, value = pair.split("=")
    groups = load_settings(GROUPS, GROUPS, {}, [pair], None)
    assert value in [getattr(group, name, None) for group in groups]


@pytest.mark.parametrize(
    ("text", "help"),
    [
        ("sasl_password = $S", "line 1"),
        ('sasl_password = "$S\xe9"', "UTF-8"),
        ('"sasl_password $S" = ""', "Did you mean sasl_password?"),
        ('sasl_password = ["$S"]', "Setting sasl_password"),
        ('[learner]\n"sasl_password=$S" = 1', "Unknown setting"),
        ('bootstrap = "me:$S@127.0.0.1:1"', "sasl_password"),
    ],
)
def test_a_file(fails, text, help):
    Path("driftline.toml").write_text(text.replace("$S", SECRET), "latin-1")
    assert help in fails("produce sea")
    assert SECRET not in all_causes(lambda: driftline.evaluate("sea"))


def test_two_variables_that_ran_together(fails, monkeypatch):
    monkeypatch.setenv("DRIFTLINE_MODEL", f"aoil DRIFTLINE_SASL_PASSWORD={SECRET}")
    assert "Setting model" in fails("worker")


@pytest.mark.parametrize(
    "keywords",
    [
        {"sasl_password": [SECRET]},
        {"sasl_pasword": SECRET},
        {f"sasl_password={SECRET}": ""},
        {"security_protocol": SECRET},
        {"bootstrap": f"me:{SECRET}@127.0.0.1:1"},
    ],
)
def test_keywords(keywords):
    assert SECRET not in all_causes(lambda: driftline.Sender(**keywords))


def test_a_url_as_the_data():
    assert SECRET not in all_causes(lambda: driftline.evaluate(f"https://me:{SECRET}@127.0.0.1/a"))


def test_no_repr_shows_a_url_that_can_hold_a_password():
    url = f"https://me:{SECRET}@127.0.0.1"
    assert SECRET not in repr(KafkaSettings(oauth_token_url=url, schema_registry=url))


def all_causes(call):
    """An error and those behind it. `raise ... from None` hides them only from a traceback."""
    with pytest.raises(driftline.DriftlineError) as raised:
        call()
    said, error = "", raised.value
    while error:
        said, error = f"{said} {error} {error!r}", error.__cause__ or error.__context__
    return said
