"""The figures of docs/decisions.md: `python -m benchmarks.decisions [card_fraud.csv.gz]`."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.events.tables import PUBLIC
from benchmarks.stopwatch import Stopwatch
from driftline.batch import RowBatch
from driftline.cells import Cells
from driftline.garbage import collect_seldom
from driftline.kafka.batch_codec import decode_rows, encode_predictions, encode_rows
from driftline.kafka.codec import Codec
from driftline.producers.sources import open_source
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings
from driftline.stream import Stream
from driftline.training.steps import Steps

ROWS, FETCH, REPEATS = 30_000, 2_000, 3
RULES: dict[str, Callable[..., np.ndarray]] = {
    "a > 0.8 and b > 0.8": lambda a, b, noise: (a > 0.8) & (b > 0.8),
    "a * b > 0.7": lambda a, b, noise: a * b > 0.7,
    "a + b > 2.4": lambda a, b, noise: a + b + 0.3 * noise > 2.4,
    "a + b > 0": lambda a, b, noise: a + b + 0.3 * noise > 0,
}
CODECS = [Codec(KafkaSettings(), kind) for kind in ("rows", "predictions")]


def generated(rule: str, rows: int) -> RowBatch:
    """The label follows the first two of 20 columns."""
    *columns, noise = np.random.default_rng(0).normal(size=(21, rows))
    labels = RULES[rule](*columns[:2], noise).astype(float).tolist()
    cells = Cells.of_columns({f"c{n}": column for n, column in enumerate(columns)})
    return RowBatch.of_table(cells, labels=labels)


def new_stream(**settings: Any) -> Stream:
    return Stream("default", Steps(ModelSettings(**settings)), {})


def speed(values: list[bytes], **settings: Any) -> float:
    """Rows per CPU-second from Avro to Avro, which is a worker's work without its Kafka client."""
    stream, stopwatch = new_stream(**settings), Stopwatch()
    for start in range(0, len(values), FETCH):
        rows, _ = decode_rows(CODECS[0], values[start : start + FETCH])
        encode_predictions(CODECS[1], stream.consume(rows).predictions)
    return len(values) / stopwatch.seconds()


def reasons() -> None:
    for rule in RULES:
        output = new_stream(explain_rows="flagged").consume(generated(rule, 10_000))
        firsts = [{r.column for r in p.reasons[:2]} for p in output.predictions if p.flagged]
        right = firsts.count({"c0", "c1"}) / len(firsts)
        print(f"{rule}: {len(firsts) / 10_000:.0%} flagged, both come first for {right:.0%}")
    for rule in list(RULES)[2:]:
        values = encode_rows(CODECS[0], generated(rule, ROWS))
        runs = [[speed(values, explain=n) for n in (0, None, 3)] for _ in range(REPEATS)]
        print(f"{rule}: rows/s with explain 0, unset and 3:", np.max(runs, 0).round(-2))


def fraud(path: str) -> None:
    reading = SourceSettings(label_delay=PUBLIC["card_fraud"].delay)
    stream, flags = new_stream(flag_rate=0.01), list[bool]()
    for batch in open_source(path, reading, stream.settings).batches:
        flags += [p.flagged for p in stream.consume(batch).predictions if p.flagged is not None]
        if batch.has_features.any():
            probes = batch[batch.has_features.nonzero()[0]]
    parts = np.reshape(flags[: len(flags) // 10_000 * 10_000], (-1, 10_000)).mean(1)
    print(f"{np.mean(flags):.2%} of {len(flags):,} flagged; {min(parts):.2%} to {max(parts):.2%}")
    stream.save()
    for explain in 0, 3:
        scorer = Stream("default", Steps(ModelSettings(explain=explain)), stream.store)
        scorer.score(probes[:1])
        stopwatch = Stopwatch()
        for at in range(len(probes)):
            scorer.score(probes[at : at + 1])
        print(f"explain {explain}: {1_000 * stopwatch.seconds() / len(probes):.2f} ms for a score")


if __name__ == "__main__":
    collect_seldom()
    reasons()
    for file in sys.argv[1:]:
        fraud(file)
