import json
import logging
import ssl
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from ipaddress import ip_address
from traceback import format_exception

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from driftline.errors import DriftlineError, RejectedError
from driftline.kafka.registry import Registry, StoppedError
from driftline.settings.kafka import KafkaSettings
from tests.intake.topics import wait_for

SCHEMA = json.dumps({"type": "record", "name": "A", "fields": [{"name": "x", "type": "long"}]})
REGISTERED = ("AVRO", SCHEMA, [])
SECRET = "s3cret:/@"
BASIC = "Basic " + b64encode(f"me:{SECRET}".encode()).decode()
LOGINS = {
    "password": (BASIC, "", {"schema_registry_username": "me", "schema_registry_password": SECRET}),
    "url": (BASIC, "me:s3cret%3A%2F%40@", {}),
    "token": (f"Bearer {SECRET}", "", {"schema_registry_token": SECRET + "\n"}),
}


def registry(url, stop=None, **settings):
    return Registry(KafkaSettings(schema_registry=url, **settings), stop)


def write_certificate(path, host):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=registry")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(datetime(2020, 1, 1))
        .not_valid_after(datetime(2120, 1, 1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(host))]), False)
        .sign(key, None)
    )
    pem, unlocked = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, unlocked)
    path.write_bytes(certificate.public_bytes(pem) + private)
    return str(path)


@pytest.fixture
def id(registry_url):
    return registry(registry_url).register("a-value", SCHEMA)


def test_a_schema_is_fetched_once(gate, id):
    client = registry(gate.url)
    assert client.schema(id) == client.schema(id) == REGISTERED
    assert gate.requests == 1


@pytest.mark.parametrize("unknown", [999_999, 2**32 - 1])
def test_an_unknown_id_refuses_only_its_record(registry_url, unknown):
    with pytest.raises(RejectedError, match=f"no schema {unknown}"):
        registry(registry_url).schema(unknown)


def test_a_wrong_path_is_not_taken_for_an_unknown_id(registry_url, id):
    with pytest.raises(DriftlineError, match="not the address"):
        registry(registry_url + "/wrong").schema(id)


@pytest.mark.parametrize("outage", [503, 429, "hang up"])
def test_an_outage_is_waited_out(gate, id, outage):
    gate.outage = outage
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(registry(gate.url).schema, id)
        wait_for(lambda: gate.requests >= 2 or asked.done())
        gate.outage = None
        assert asked.result() == REGISTERED


def test_stopping_ends_the_wait(gate, id):
    gate.outage, stop = 503, threading.Event()
    stop.set()
    with pytest.raises(StoppedError):
        registry(gate.url, stop).schema(id)


@pytest.mark.parametrize("login", LOGINS)
def test_credentials_are_sent_and_never_shown(gate, id, caplog, login):
    caplog.set_level(logging.INFO)
    gate.authorization, userinfo, settings = LOGINS[login]
    url = gate.url.replace("//", f"//{userinfo}")
    assert registry(url, **settings).schema(id) == REGISTERED
    gate.authorization = "another"
    with pytest.raises(DriftlineError, match="refused access") as refusal:
        registry(url, **settings).schema(id)
    said = caplog.text + "".join(format_exception(refusal.value))
    assert f"schemas/ids/{id}" in said
    assert "s3cret" not in said
    assert BASIC not in said


def test_tls_needs_a_trusted_certificate_and_offers_the_clients(gate, id, tmp_path):
    pem, url = (
        write_certificate(tmp_path / "both.pem", gate.server_address[0]),
        gate.url.replace("http", "https"),
    )
    gate.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem)
    gate.tls.load_cert_chain(pem)
    gate.tls.verify_mode = ssl.CERT_REQUIRED
    with pytest.raises(DriftlineError, match="not trusted"):
        registry(url).schema(id)
    assert registry(url, schema_registry_ca_file=pem, ssl_cert_file=pem).schema(id) == REGISTERED


@pytest.mark.parametrize("url", ["me:s3cret@127.0.0.1", "http://me:s3cret/@127.0.0.1"])
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(DriftlineError, match="must be a URL") as refusal:
        registry(url)
    assert "s3cret" not in "".join(format_exception(refusal.value))
