"""`python -m benchmarks.serving FILE` prints the table of docs/serving.md."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd

import driftline
from benchmarks.serving.load import CONNECTIONS, EMPTY, Run, Server, request_for, serving
from driftline.batch import RowBatch
from driftline.kafka.topics import ensure_topics
from driftline.local.broker import Broker
from driftline.producers.kafka import send_rows
from driftline.producers.sources import open_source
from driftline.service.main import start_worker
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings
from driftline.settings.worker import WorkerSettings

REQUEST_RATE, ROW_RATE = 500, 200
EVENTS = 5_000


@click.command(context_settings={"show_default": True})
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--rows", default=150_000, help="The model learns from this many first.")
@click.option("--label-delay", default=67_000, help="In rows.")
@click.option("--seconds", default=20.0, help="Of each measurement of latency.")
@click.option("--part", type=click.Choice(["file", "live"]), help="Default: both.")
def main(file: Path, rows: int, label_delay: int, seconds: float, part: str | None) -> None:
    """Time `driftline serve` on one core. FILE is a CSV table of events, with a column `label`."""
    later = pd.read_csv(file, skiprows=range(1, rows + 1), nrows=EVENTS).drop(columns="label")
    requests = list(map(request_for, later.to_dict("records")))
    click.echo("| case | requests/s | p50, ms | p99, ms | CPU a request, µs |\n" + "|---" * 5 + "|")
    if part != "live":
        with TemporaryDirectory() as folder:
            saved = f"{folder}/model.safetensors"
            driftline.evaluate(file, limit=rows, label_delay=label_delay, save=saved)
            _time_file(saved, requests, seconds)
    if part != "file":
        limit = rows + int(ROW_RATE * seconds)
        reading = SourceSettings(limit=limit, label_delay=label_delay)
        records = RowBatch.join(list(open_source(str(file), reading, ModelSettings()).batches))
        places = records.has_features.nonzero()[0]
        _time_live(records[: places[rows]], records[places[rows] : places[-1]], requests, seconds)


def _time_file(saved: str, requests: list[bytes], seconds: float) -> None:
    with serving(saved) as server:
        server.run(requests, 1, CONNECTIONS)
        _show("a file", server.run(requests, seconds, CONNECTIONS, REQUEST_RATE))
        for connections in CONNECTIONS, 1:
            for case, asked in ("a file", requests), ("an empty route", [EMPTY]):
                run = server.run(asked, seconds / 4, connections)
                _show(f"{case}, flat out, {connections} at a time", run)
    with serving(saved, "--explain", "3") as server:
        server.run(requests, 1, CONNECTIONS)
        _show("a file, with reasons", server.run(requests, seconds, CONNECTIONS, REQUEST_RATE))


def _time_live(past: RowBatch, coming: RowBatch, requests: list[bytes], seconds: float) -> None:
    first, sent_at = int(past.has_features.sum()), list[float]()
    with Broker() as broker, ThreadPoolExecutor() as threads:
        broker.wait_until_ready()
        ensure_topics(kafka := KafkaSettings(bootstrap=broker.bootstrap))
        worker = start_worker(kafka, WorkerSettings(), ModelSettings(), grace=0)
        try:
            send_rows(kafka, [past])
            with serving("--bootstrap", broker.bootstrap) as server:
                while _rows_seen(server, requests) < first:
                    time.sleep(0.5)

                def note(count: int) -> None:
                    sent_at.extend([time.monotonic()] * (count - len(sent_at)))

                sending = threads.submit(send_rows, kafka, [coming], ROW_RATE, note)
                run = server.run(requests, seconds, CONNECTIONS, REQUEST_RATE)
                sending.result()
        finally:
            worker.stop()
    _show(f"a pipeline at {ROW_RATE} rows/s", run)
    lacking = ((json.loads(answer.body)["row"] - first, answer.came) for answer in run.answers)
    waits = [max(came - sent_at[row], 0) for row, came in lacking if row < len(sent_at)]
    click.echo(f"\nA score lacked rows of at most {max(waits):.2f} s before.")


def _rows_seen(server: Server, requests: list[bytes]) -> int:
    with suppress(RuntimeError):  # It has no model yet.
        return json.loads(server.run(requests, 0.01, 1).answers[-1].body)["row"]
    return 0


def _show(case: str, run: Run) -> None:
    count = len(run.answers)
    median, tail = np.percentile([1e3 * (a.came - a.due) for a in run.answers], [50, 99])
    cells = f"{count / run.seconds:,.0f} | {median:.1f} | {tail:.1f}"
    click.echo(f"| {case} | {cells} | {1e6 * run.cpu_seconds / count:,.0f} |")


if __name__ == "__main__":
    main()
