"""One partition with no broker: the test holds its input, its changelog and its output."""

import json
from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

from driftline.kafka.codec import SCHEMA_FILES, Codec
from driftline.operations.requests import Request, rows_of
from driftline.settings.kafka import KafkaSettings
from driftline.settings.worker import WorkerSettings
from driftline.training.steps import Steps
from driftline.worker.checkpoints import Checkpoints
from driftline.worker.partition import Partition
from driftline.worker.partition_state import Shared
from driftline.worker.store import Store
from driftline.worker.streams import Streams
from tests.worker.outside import LINEAR

CODECS = {kind: Codec(KafkaSettings(), kind) for kind in SCHEMA_FILES}


class Bench:
    def __init__(self, **settings):
        self.messages, self.changelog, self.replies = [], {}, []
        self.made, self.letters, self.refused = defaultdict(list), [], set()
        self.crash(**settings)

    def crash(self, **settings):
        """Lose all that is not committed, and recover with these settings."""
        store = Store()
        store.apply((0, key, value) for key, value in self.changelog.items())
        streams = Streams(Steps(replace(LINEAR, **settings)), store, 100_000)
        shared = Shared(WorkerSettings(), 1, {"rows": "rows"}, CODECS, store, streams)
        self.partition = Partition(0, shared, Checkpoints(store, 0, {}), earliest=0)

    def add(self, stream, rows, timestamp=1):
        for row in rows:
            key, value = stream.encode(), CODECS["rows"].encode(vars(row))
            at = {"offset": len(self.messages), "timestamp": timestamp}
            self.messages.append(SimpleNamespace(key=key, value=value, headers=(), **at))

    def send(self, stream, rows, timestamp=1, save=False):
        self.add(stream, rows, timestamp)
        self.commit(save=save)

    def ask(self, stream, command, file=b"", **arguments):
        """The verdict, with what came before it as `file`."""
        request, self.replies = Request(stream, command, arguments, file), []
        self.send(stream, [row for _, row in rows_of(f"{len(self.messages):09}", request)])
        return json.loads(self.replies[-1]) | {"file": b"".join(self.replies[:-1])}

    def commit(self, end=None, save=False):
        partition, end = self.partition, end or len(self.messages)
        partition.take(self.messages[partition.position : end], end)
        for stream in list(partition.unsaved) if save else ():
            partition.snapshot(stream)
        for kind, key, value, headers in partition.drain():
            if kind == "dead-letters":
                self.letters.append((key.decode(), dict(headers)["reason"].decode()))
                self.refused.add(int(dict(headers)["offset"]))
            elif kind != "changelog":
                self.made[kind, key.decode()].append(CODECS[kind].decode(value))
            elif key == b"/@reply":
                self.replies.append(value)
            elif value is None:
                self.changelog.pop(key, None)
            else:
                self.changelog[key] = value

    def column(self, stream, name):
        return [prediction[name] for prediction in self.made["predictions", stream]]

    def state(self, stream):
        prefix = stream.encode() + b"/"
        return {key: value for key, value in self.changelog.items() if key.startswith(prefix)}
