"""Seeded messages that no careful producer would send, among ordinary rows."""

import random
from dataclasses import replace
from functools import cache
from math import inf, nan
from typing import NamedTuple

from driftline.operations.requests import Request, rows_of
from driftline.records import Row
from driftline.settings.model import ModelSettings
from driftline.storage import portable
from driftline.stream import Stream
from driftline.training.steps import Steps
from driftline.worker.commands import ANSWERED
from tests.worker.outside import encode

STREAMS = ["a", "b", "", "a/head", "@identity", "é\0\n"]
NUMBERS = [0.0, -0.0, 1.0, -1.0, 0.5, 5e-324, 1e38, 1e100, -1.7e308, inf, -inf, nan]
TEXTS = ["", " ", "1", "nan", "TRUE", "\0", "$", "a/b", "😀" * 256, "x" * 20_000, "9" * 400]
DATES = ["2024-02-29", "2024-02-30", "0001-01-01T00:00+23:59", "9999-12-31T23:59:59-23:59"]
VALUES = [None, *NUMBERS, *TEXTS, *DATES]
TIMES = [None, 0, -1, 1_700_000_000_000, 2**63 - 1, -(2**63)]
COMMANDS = [*ANSWERED, "report", "upload", "acknowledge", "", "RESET"]
ARGUMENTS = ["version", "before_row", "max_rows", "mode", "name", "part", "data", "$"]


class Sent(NamedTuple):
    stream: str
    value: bytes | None
    row: Row | None
    """None for bytes that are not a whole row."""


def ordinary(rng, id, task="classification"):
    x, y = rng.random(), rng.random()
    return Row(id, {"x": x, "y": y}, x - y if task == "regression" else str(x > y))


def storm(seed, count, settings):
    rng, sent = random.Random(seed), []
    for number in range(count):
        stream = rng.choices(STREAMS, [20, 5, 1, 1, 1, 1])[0]
        usual = ordinary(rng, f"r{number}", settings.task)
        match rng.choices(["usual", "row", "bytes", "command", "file"], [160, 30, 4, 4, 1])[0]:
            case "usual":
                rows = [usual]
            case "row":
                rows = [_spoilt(rng, usual, number)]
            case "bytes":
                whole = encode(vars(usual))
                junk = [None, b"", rng.randbytes(40), whole[:-3], whole[:10] + b"\xff" * 30]
                sent.append(Sent(stream, rng.choice(junk), None))
                continue
            case "command":
                arguments = {rng.choice(ARGUMENTS): rng.choice(VALUES)}
                id = rng.choice([None, f"c{number}", "-/"])
                rows = [Row(id, rng.choice([None, arguments]), command=rng.choice(COMMANDS))]
            case "file":
                arguments = {"mode": rng.choice(["create", "continue", "replace"]), "name": "t"}
                command = rng.choice(["import", "import", "template"])
                request = Request(stream, command, arguments, _file(rng, settings))
                rows = [row for _, row in rows_of(f"c{number:09}", request)]
        sent += [Sent(stream, encode(vars(row)), row) for row in rows]
    return sent


def _spoilt(rng, row, number):
    value = rng.choice(VALUES)
    one_off = {f"{number}-{n}": value for n in range(rng.choice([1, 300, 1_998, 2_500]))}
    changes = [
        {"features": row.features | {rng.choice(["x", "z", "$", ""]): value}},
        {"features": row.features | {rng.choice(TEXTS): 1.0}},
        {"features": row.features | one_off if len(str(value)) < 50 else {}},
        {"features": None, "id": f"r{rng.randrange(number + 50)}"},
        {"label": None},
        {"label": value},
        {"id": rng.choice([None, "r0", *TEXTS])},
        {"time": rng.choice(TIMES)},
    ]
    for change in rng.sample(changes, rng.choice([1, 1, 2])):
        row = replace(row, **change)
    return row


def _file(rng, settings):
    """A model that fits, has other classes, was made for other settings, or is damaged."""
    file = _exported(settings.model, settings.task, settings.window, settings.horizon)
    at = rng.randrange(len(file))
    return rng.choice(
        [
            file,
            file,
            _exported(settings.model, settings.task, 7, 0),
            file[:at],
            file[:at] + bytes([file[at] ^ 1]) + file[at + 1 :],
            portable.write({"memory": {"settings": None}}),
        ]
    )


@cache
def _exported(model, task, window, horizon):
    settings = ModelSettings(model=model, task=task, window=window, horizon=horizon)
    stream = Stream("donor", Steps(settings), {})
    stream.consume(Row(f"d{n}", {"x": n % 7.0, "w": "k"}, n % 5.0) for n in range(150))
    return stream.export()


def assert_all_answered(sent, refused, predicted):
    """`refused` has the places in `sent` of dead letters, and `predicted` each stream's ids."""
    for stream in STREAMS:
        taken = [s.row for at, s in enumerate(sent) if s.stream == stream and at not in refused]
        assert None not in taken
        rows = [row for row in taken if row.command is None and row.features is not None]
        assert predicted.get(stream, []) == [row.id for row in rows]
