# /// script
# requires-python = "==3.14.*"
# dependencies = ["quixstreams==3.28.*", "river==0.28.0", "fastavro"]
# ///
"""The peer through Kafka: River in Quix Streams, exactly once, tuned for throughput.

It has an environment of its own, since Quix needs an older confluent-kafka than Driftline's, and
its store has no build for Python 3.15.
Arguments: the broker, the topics' prefix, "forest" or "logistic", and a folder for its state.
"""

import gc
import pickle
import sys
from typing import Any

WINDOW = 100
COMMIT_SECONDS = 0.1
STATE_BYTES = 64 * 2**20
"""A pickled forest outgrows Kafka's usual limit."""
ROW = {
    "type": "record",
    "name": "Row",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "features", "type": {"type": "map", "values": "double"}},
        {"name": "label", "type": "int"},
    ],
}
PREDICTION = {
    "type": "record",
    "name": "Prediction",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "prediction", "type": ["null", "int"]},
        {"name": "probability", "type": "double"},
    ],
}


class Key:
    """One key's model and window. They stay in memory, and are stored once for each commit."""

    def __init__(self, state: Any, kind: str) -> None:
        from river import forest, linear_model, preprocessing

        self.rows, self.trained = state.get("rows", 0), False
        self.window = pickle.loads(state.get_bytes("window") or pickle.dumps([]))
        if stored := state.get_bytes("model"):
            self.model = pickle.loads(stored)
        elif kind == "forest":
            self.model = forest.ARFClassifier(n_models=10, seed=0)
        else:
            self.model = preprocessing.StandardScaler() | linear_model.LogisticRegression()

    def take(self, row: dict[str, Any]) -> dict[str, Any]:
        votes = self.model.predict_proba_one(row["features"]) if self.rows >= WINDOW else {}
        answer = {"id": row["id"], "prediction": None, "probability": 0.0}
        if votes:
            best = max(votes, key=votes.__getitem__)
            answer |= {"prediction": int(best), "probability": float(votes[best])}
        self.rows += 1
        self.window.append((row["features"], row["label"]))
        if len(self.window) == WINDOW:
            for example in self.window:
                self.model.learn_one(*example)
            self.window, self.trained = [], True
        return answer

    def store(self, state: Any) -> None:
        state.set("rows", self.rows)
        state.set_bytes("window", pickle.dumps(self.window))
        if self.trained:
            state.set_bytes("model", pickle.dumps(self.model))
        self.trained = False


def main(broker: str, name: str, kind: str, folder: str) -> None:
    from quixstreams import Application
    from quixstreams.models.serializers.avro import AvroDeserializer, AvroSerializer
    from quixstreams.sinks import BaseSink

    keys: dict[bytes, Key] = {}
    uncommitted: dict[bytes, Any] = {}

    def take(row: dict[str, Any], key: bytes, _time: int, _headers: Any, state: Any) -> Any:
        if key not in uncommitted:
            if key not in keys or keys[key].rows != state.get("rows", 0):
                keys[key] = Key(state, kind)
            uncommitted[key] = state
        return keys[key].take(row)

    class Storer(BaseSink):
        """Quix flushes its sinks just before it writes the changelog, in the same transaction."""

        def add(self, *_: Any, **__: Any) -> None: ...

        def flush(self) -> None:
            while uncommitted:
                key, state = uncommitted.popitem()
                keys[key].store(state)

    app = Application(
        broker,
        consumer_group=name,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=COMMIT_SECONDS,
        consumer_poll_timeout=0.05,
        state_dir=folder,
        loglevel="WARNING",
        producer_extra_config={
            "linger.ms": 5,
            "message.max.bytes": STATE_BYTES,
            "transactional.id": name,
        },
        consumer_extra_config={
            "fetch.wait.max.ms": 50,
            "fetch.queue.backoff.ms": 10,
            "group.instance.id": name,
        },
    )
    rows = app.topic(f"{name}.rows", value_deserializer=AvroDeserializer(ROW))
    predictions = app.topic(f"{name}.predictions", value_serializer=AvroSerializer(PREDICTION))
    app.dataframe(rows).apply(take, stateful=True, metadata=True).to_topic(predictions).sink(
        Storer()
    )
    gc.freeze()
    gc.set_threshold(50_000)
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
