"""The server's endpoints, with an exported file."""

import json
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import driftline
from driftline.cli.main import driftline as command
from driftline.serving.watching import WatchedFile
from tests.serving.servers import as_stored, client_of
from tests.worker.outside import wait_for

pytestmark = pytest.mark.usefixtures("no_settings")

TOKEN = "0123456789abcdef"
EVENT = {"payment": 7, "amount": 190.5, "card": {"country": "DE"}}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    rng, file = np.random.default_rng(0), tmp_path_factory.mktemp("model") / "m.safetensors"
    table = {"amount": rng.uniform(5, 200, 600), "card.country": rng.choice(["NZ", "DE"], 600)}
    driftline.evaluate(pd.DataFrame(table | {"label": table["amount"] > 150}), save=file)
    return file.read_bytes()


@pytest.fixture
def file(export, no_settings):
    (path := Path("m.safetensors")).write_bytes(export)
    return path


def test_an_event_gets_its_record_alone_in_a_list_in_an_envelope_and_among_requests(file):
    events = [EVENT | {"payment": at, "amount": 6.0 * at} for at in range(40)]
    made = driftline.load(file).predict(events)
    expected = [asdict(record) | {"id": str(at), "row": 600} for at, record in enumerate(made)]
    assert {record["prediction"] for record in expected} == {"true", "false"}
    with client_of(WatchedFile(file, as_stored), {"id": "payment"}) as client:
        assert client.post("/predict", json=events[::-1]).json() == expected[::-1]
        with ThreadPoolExecutor(8) as threads:
            answers = threads.map(lambda event: client.post("/predict", json=event).json(), events)
            assert list(answers) == expected
        change = {"op": "c", "before": None, "after": events[3], "source": {"connector": "mysql"}}
        answer = client.post("/predict", json=change)
        assert answer.json() == expected[3] and float(answer.headers["Driftline-Model-Age"]) > 0
        assert client.post("/predict", json=[]).json() == []

        assert "driftline_serve_events_total 81.0" in client.get("/metrics").text
        described = client.get("/openapi.json").json()
        assert described["components"]["schemas"]["Prediction"]["properties"].keys() == {
            *expected[0]
        }
        assert all(client.get(path).is_success for path in described["paths"] if path != "/predict")


def test_bad_requests_are_refused_with_the_cause(file):
    reading = {"id": "payment", "event_time": "at"}
    good = EVENT | {"at": "2024-05-01T10:00:00"}
    limits = {"max_request_bytes": 5_000, "max_request_events": 3}
    with client_of(WatchedFile(file, as_stored), reading, **limits) as client:
        for body, status, said in [
            (b"{", 400, "not JSON"),
            (b"\xff\x00", 400, "not JSON"),
            (b"[" * 4_000, 400, "not JSON"),
            (b" " * 5_001, 413, "max_request_bytes"),
            ([good] * 4, 413, "max_request_events"),
            ([good, 3], 422, 'not 3.","event":1'),
            (EVENT, 422, "no field 'at'"),
            (good | {"at": "soon"}, 422, "'at' is not a time"),
            (good | {"payment": {"a": 1}}, 422, "'payment' is not one value"),
            ({"payment": 1, "at": good["at"], "Amount": 3}, 422, "Amount"),
            ({"op": "d", "before": good, "after": None, "ts_ms": 1}, 422, "'op'"),
        ]:
            content = body if isinstance(body, bytes) else json.dumps(body)
            answer = client.post("/predict", content=content)
            assert (answer.status_code, said in answer.text) == (status, True), answer.text
        assert client.post("/predict", json=good, headers={"Host": "a.example"}).status_code == 403
        assert client.post("/predict", json=good).json()["time"] == 1_714_557_600_000


def test_a_changed_file_is_loaded_and_a_damaged_one_is_not(file):
    def version():
        return client.post("/predict", json=EVENT).json()["model_version"]

    model = driftline.load(file)
    model.learn_many([{"amount": float(x)} for x in range(100)], [False] * 100)
    with client_of(WatchedFile(file, as_stored)) as client:
        file.write_bytes(file.read_bytes()[:-1])
        assert "damaged" in wait_for(lambda: client.get("/readyz").json()["trouble"])
        assert version() == 6
        model.save(file)
        wait_for(lambda: version() == 7)
        wait_for(lambda: client.get("/readyz").json()["trouble"] is None)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("m.safetensors --host 0.0.0.0", "DRIFTLINE_SERVE_TOKEN"),
        ("m.safetensors --host=", "DRIFTLINE_SERVE_TOKEN"),
        ("m.safetensors --set serve_token=short", "16 or more"),
        ("m.safetensors --name fraud", "no effect"),
        ("", "--bootstrap"),
    ],
)
def test_the_command_refuses_what_is_unsafe_or_useless(line, said, file):
    assert said in str(CliRunner().invoke(command, ["serve", *line.split()]).exception)


def test_the_command_asks_for_its_token_never_logs_it_and_stops_cleanly(file, monkeypatch):
    monkeypatch.setenv("DRIFTLINE_SERVE_TOKEN", TOKEN)
    words = [sys.executable, "-m", "driftline.cli", "serve", file, "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            url = re.search(r"http\S+", run.stdout.readline())[0]
            for given, status in ("x", 401), (f"Bearer {TOKEN}x", 401), (f"Bearer {TOKEN}", 200):
                headers = {"Authorization": given}
                answer = httpx2.post(url, json=EVENT, headers=headers, trust_env=False)
                assert answer.status_code == status
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as raw:
                raw.sendall(
                    f"POST /predict HTTP/1.1\r\nAuthorization Bearer {TOKEN}\r\n\r\n".encode()
                )
                assert b" 400 " in raw.recv(100)
        finally:
            run.send_signal(signal.SIGTERM)
        log = "".join(run.communicate())
    assert run.returncode == 0 and "Loaded" in log and TOKEN not in log
