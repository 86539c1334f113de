"""Commands, templates, quarantine and expiry in a partition, and what a replay makes of them."""

import json
import time
from dataclasses import replace

import pytest

from driftline.conformance import scripts
from driftline.labels.join import DAY
from driftline.operations.requests import Request, rows_of
from driftline.records import Row
from driftline.settings.worker import WorkerSettings
from driftline.stream import Stream
from driftline.worker.uploads import MOST_UPLOADS
from tests.streams import new_stream
from tests.worker.partitions import Bench

GOOD, BAD = scripts.flipping(600, flip=600), scripts.flipping(600, flip=0)


def exported(rows):
    (stream := new_stream()).consume(rows)
    return stream.export()


def test_a_crash_after_any_command_changes_no_output():
    def run(crashing):
        bench = Bench(keep_every=100)
        for command, arguments in [
            ("import", {"file": exported(BAD), "mode": "create"}),
            ("freeze", {}),
            ("resume", {}),
            ("rollback", {}),
            ("import", {"file": exported(GOOD), "mode": "replace"}),
            ("export", {}),
            ("reset", {}),
            ("rollback", {}),
        ]:
            bench.add("other", GOOD[:30])
            assert bench.ask("s", command, **arguments)["refusal"] is None
            bench.send("s", GOOD[:230])
            if crashing:
                bench.crash(keep_every=100)
        assert bench.column("s", "row") == list(range(8 * 230)) and not bench.letters
        return bench.made

    assert run(crashing=True) == run(crashing=False)


def test_no_command_creates_a_mistyped_stream():
    bench = Bench()
    bench.send("shop", GOOD)
    for command in "reset", "rollback", "freeze", "resume", "export":
        assert "no such stream" in bench.ask("shpo", command)["refusal"]
    assert "--create" in bench.ask("shpo", "import", exported(GOOD), mode="replace")["refusal"]
    assert "damaged" in bench.ask("shpo", "import", exported(GOOD)[:-1], mode="create")["refusal"]
    assert "exists" in bench.ask("shop", "import", exported(GOOD), mode="continue")["refusal"]
    bench.send("shpo", [Row(command="freeze"), Row("id", command="explode")])
    assert [reason[:15] for _, reason in bench.letters] == ["There is no suc", "Unknown command"]
    assert [s["stream"] for s in json.loads(bench.ask("any", "list")["file"])] == ["shop"]
    assert not bench.state("shpo") and not bench.state("any")


def test_interrupted_uploads_change_nothing_and_do_not_pile_up():
    bench, request = Bench(), Request("s", "import", {"mode": "replace"}, exported(BAD))
    bench.send("s", GOOD, save=True)
    before = bench.state("s")
    for number in range(20):
        bench.send("s", [row for _, row in rows_of(f"{number:02}", request)][:-1], save=True)
    assert bench.state("s") == before
    assert sum(b"@upload" in key for key in bench.changelog) == MOST_UPLOADS

    bench.crash()
    bench.send("s", [list(rows_of("19", request))[-1][1]])
    assert json.loads(bench.replies[-1])["summary"]["version"] == 7


def test_a_replay_starts_a_stream_from_the_template_that_it_first_had():
    def run(crashing):
        bench = Bench(template="warm")
        bench.send("cold", GOOD[:10])
        bench.ask("0", "template", exported(GOOD), name="warm")
        bench.send("first", GOOD[:50])
        bench.ask("0", "template", exported(BAD), name="warm")
        bench.send("second", GOOD[:50])
        if crashing:
            bench.crash()
        bench.send("first", GOOD[50:100], save=True)
        return bench

    bench = run(crashing=True)
    assert bench.made == run(crashing=False).made
    assert bench.made["metrics", "first"][0]["accuracy"] > 0.9
    assert bench.column("second", "prediction")[0] not in (None, GOOD[0].label)
    assert "starts untrained" in bench.made["alarms", "cold"][0]["message"]

    bench.ask("0", "template", exported(BAD), name="warm")
    assert sum(b"@template-" in key for key in bench.changelog) == 1


@pytest.mark.parametrize("damage", [b"?", None])
def test_a_damaged_stream_is_set_aside_untouched_while_the_others_go_on(damage):
    bench = Bench()
    bench.send("hurt", GOOD[:250], save=True)
    bench.send("hurt", GOOD[250:330])
    chunk = next(key for key in bench.changelog if key.startswith(b"hurt/state"))
    bench.changelog[chunk] = damage
    before = bench.state("hurt")
    for _ in range(2):
        bench.crash()
        bench.add("hurt", GOOD[:10])
        bench.send("well", GOOD[:100], save=True)

    assert len(bench.column("well", "row")) == 200
    assert len(bench.letters) == 20 and "quarantined" in bench.letters[0][1]
    assert [(a["kind"], a["row"]) for a in bench.made["alarms", "hurt"]] == [("model", 330)]
    assert bench.state("hurt").items() >= before.items()
    assert "damaged" in bench.ask("hurt", "resume")["refusal"]

    bench.ask("hurt", "import", exported(GOOD), mode="replace")
    bench.crash()
    bench.send("hurt", GOOD[:100])
    assert bench.column("hurt", "row") == [*range(330), *range(400, 500)]
    assert bench.made["metrics", "hurt"][-1]["accuracy"] > 0.9


def test_a_stream_that_meets_a_bug_resumes_from_its_snapshot(monkeypatch):
    bench = Bench()
    bench.send("s", GOOD[:200], save=True)
    bench.send("s", GOOD[200:250])
    with monkeypatch.context() as patch:
        patch.setattr(Stream, "_report", lambda *_: 1 / 0)
        bench.send("s", GOOD[250:350], save=True)
    assert len(bench.letters) == 100 and "ZeroDivisionError" in bench.letters[0][1]

    assert bench.ask("s", "resume")["summary"]["version"] == 2
    bench.crash()
    bench.send("s", GOOD[:100])
    assert bench.column("s", "row") == [*range(250), *range(300, 400)]


def test_running_out_of_memory_stops_the_worker_and_blames_no_stream(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    bench = Bench()
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(Stream, "_report", exhausted)
        bench.send("s", GOOD)
    bench.crash()
    bench.commit()
    assert bench.column("s", "row") == list(range(600)) and not bench.letters


@pytest.mark.parametrize(("step", "save"), [(10_000, False), (70, False), (70, True)])
def test_silent_streams_expire_at_the_same_message_however_it_is_read(step, save):
    bench = Bench(expire_days=2)
    for day, streams in (1, "abc"), (2, "b"), (4, "bc"), (5, "b"):
        for stream in streams:
            bench.add(stream, GOOD[:110], day * DAY)
    for end in range(step, len(bench.messages) + step, step):
        bench.commit(min(end, len(bench.messages)), save)
        bench.crash(expire_days=2)

    assert not bench.state("a")
    assert bench.column("b", "row") == list(range(440))
    assert bench.column("c", "row") == 2 * list(range(110))


def test_nothing_expires_by_default_or_by_a_wrong_date_or_as_expiry_is_switched_on():
    bench, now = Bench(), int(time.time() * 1000)
    bench.send("old", GOOD[:1], DAY, save=True)
    bench.send("new", GOOD[:1], now)
    bench.crash(expire_days=2)
    bench.send("new", GOOD[:1], now)
    bench.send("new", GOOD[:1], now + 999 * DAY)
    assert bench.state("old") and bench.column("new", "row") == [0, 1, 2]


def test_a_rollback_goes_further_back_only_once_the_last_one_was_answered():
    bench = Bench(keep_every=100)
    bench.send("s", GOOD)
    assert bench.ask("s", "rollback-once")["summary"]["version"] == 5
    bench.crash(keep_every=100)
    repeated = bench.ask("s", "rollback-once")["summary"]
    assert repeated["version"] == 5 and "repeat" in repeated["note"]
    bench.send("s", [Row(command="acknowledge")])
    assert bench.ask("s", "rollback-once")["summary"]["version"] == 4
    bench.send("s", [Row("days later", command="rollback-once")], timestamp=2 * DAY)
    bench.crash(keep_every=100)
    bench.send("s", GOOD[:1])
    assert bench.column("s", "model_version")[-1] == 3 and not bench.letters


def test_a_file_too_large_for_the_workers_memory_is_refused_either_way():
    bench, file = Bench(), exported(GOOD)
    bench.send("s", [Row(str(n), row.features) for n, row in enumerate(GOOD * 20)])
    bench.partition.shared = replace(bench.partition.shared, settings=WorkerSettings(memory_mb=1))
    assert "memory_mb" in bench.ask("s", "export")["refusal"]
    assert "memory_mb" in bench.ask("s", "import", file + bytes(300_000))["refusal"]
    assert not any(b"@upload" in key for key in bench.changelog)
    assert bench.ask("s", "import", file)["refusal"] is None


def test_a_stream_or_a_template_that_does_not_fit_stops_no_other_stream():
    settings = {"model": "aoil", "template": "warm"}
    bench = Bench(**settings, learner={"units": 4})
    bench.send("old", GOOD[:100], save=True)
    bench.ask("0", "template", bench.ask("old", "export")["file"], name="warm")
    bench.crash(**settings, learner={"units": 6})
    bench.send("new", GOOD[:1])
    assert "cannot start from its template" in bench.letters[0][1]

    assert bench.ask("old", "reset")["summary"]["state"] == "learning"
    bench.send("old", GOOD[:101])
    assert bench.column("old", "model_version")[-1] == 1
