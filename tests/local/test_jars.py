"""Kafka's jars are checked against their pins. A server on loopback stands for a Maven mirror."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from driftline.errors import DriftlineError
from driftline.local import broker

FOLDER = f"kafka-{broker.VERSION}"
JAR = "slf4j-simple-1.7.36.jar"
ADDRESS = f"/maven/org/slf4j/slf4j-simple/1.7.36/{JAR}"


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200 if self.path == ADDRESS else 404)
        self.end_headers()
        self.wfile.write(self.server.jar)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The user's cache has every jar, but one is damaged. The mirror has that one."""
    broker.fetch_kafka()
    real = user_cache_path("driftline") / FOLDER
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    (cache := user_cache_path("driftline") / FOLDER).mkdir(parents=True)
    for jar in real.glob("*.jar"):
        if jar.name != JAR:
            (cache / jar.name).symlink_to(jar)
    (cache / JAR).write_bytes(b"damaged")
    with ThreadingHTTPServer((broker.HOST, 0), Mirror) as server:
        server.asked, server.jar, server.cached = [], (real / JAR).read_bytes(), cache / JAR
        server.url = f"http://{broker.HOST}:{server.server_port}"
        monkeypatch.setenv("DRIFTLINE_MAVEN_MIRROR", f"{server.url}/maven/")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def write_maven_settings(text):
    (Path.home() / ".m2").mkdir()
    (Path.home() / ".m2" / "settings.xml").write_text(text)


def test_a_damaged_jar_in_the_cache_is_fetched_again_once(mirror):
    broker.fetch_kafka()
    broker.fetch_kafka()
    assert mirror.cached.read_bytes() == mirror.jar
    assert mirror.asked == [ADDRESS]


def test_a_wrong_download_is_neither_kept_nor_run(mirror):
    mirror.jar += b"more"
    mirror.cached.unlink()
    before = set(mirror.cached.parent.glob("*.jar*"))
    with pytest.raises(DriftlineError, match=f"{JAR}.*SHA-256"), broker.Broker():
        pass
    assert set(mirror.cached.parent.glob("*.jar*")) == before


def test_a_jar_with_no_pin_is_left_off_the_class_path(mirror):
    mirror.cached.with_name("stray.jar").touch()
    names = [jar.name for jar in broker.fetch_kafka()]
    assert JAR in names and "stray.jar" not in names


@pytest.mark.parametrize(
    "mirrors",
    [
        {"*": "maven"},
        {"other": "wrong", "external:*": "maven"},
        {"*,!central": "wrong", "other, central": "maven"},
        {"*": "wrong", "central": "maven"},
    ],
)
def test_mavens_own_settings_name_the_mirror(mirror, monkeypatch, mirrors):
    monkeypatch.delenv("DRIFTLINE_MAVEN_MIRROR")
    entries = "".join(
        f"<mirror><mirrorOf>{of}</mirrorOf><url> {mirror.url}/{path} </url></mirror>"
        for of, path in mirrors.items()
    )
    write_maven_settings(
        f'<settings xmlns="http://maven.apache.org/SETTINGS/1.2.0"><mirrors>{entries}</mirrors>'
        "</settings>"
    )
    broker.fetch_kafka()
    assert mirror.asked == [ADDRESS]


def test_broken_maven_settings_are_named(mirror, monkeypatch):
    monkeypatch.delenv("DRIFTLINE_MAVEN_MIRROR")
    write_maven_settings("<settings>")
    with pytest.raises(DriftlineError, match=r"settings\.xml is not valid XML"):
        broker.fetch_kafka()


def test_a_failure_names_the_mirror_but_not_its_password(mirror, monkeypatch, capsys):
    monkeypatch.setenv("DRIFTLINE_MAVEN_MIRROR", mirror.url.replace("//", "//me:hunter2@"))
    with pytest.raises(DriftlineError, match=f"{broker.HOST}.*HTTP 404") as failure:
        broker.fetch_kafka()
    assert "hunter2" not in f"{failure.value} {capsys.readouterr()}"
