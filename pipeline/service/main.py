"""The worker's process: the worker itself, the intake beside it, signals and logging."""

import json
import logging
import os
import signal
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from threading import Barrier, BrokenBarrierError, Event

from driftline.child_process import ChildProcess
from driftline.errors import DriftlineError
from driftline.garbage import collect_seldom
from driftline.service.logs import start_logging
from driftline.settings.intake import IntakeSettings
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings
from driftline.settings.worker import WorkerSettings

log = logging.getLogger(__name__)

HANDED_SETTINGS = "SETTINGS_FOR_DRIFTLINE_WORKER"


def serve(
    kafka: KafkaSettings,
    worker: WorkerSettings,
    intake: IntakeSettings,
    reading: SourceSettings,
    model: ModelSettings,
) -> None:
    """Run until SIGTERM or SIGINT, then hand over. A second signal ends the process at once."""
    stop = stop_on_signals()
    worker = replace(worker, worker_id=worker.worker_id or uuid.uuid4().hex)
    start_logging(kafka.name, worker)
    from driftline.intake.loop import run_intake
    from driftline.kafka.registry import StoppedError
    from driftline.worker.loop import run_worker

    def intake_checked() -> None:
        checked.wait()
        while not (stop.is_set() or confirmed.wait(0.1)):
            pass

    collect_seldom()
    # Neither part writes until both have found that their settings fit the pipeline.
    checked, confirmed = Barrier(2 if intake.source_topic else 1), Event()
    with ThreadPoolExecutor() as threads:
        parts = [threads.submit(run_worker, kafka, worker, model, stop, checked.wait, confirmed)]
        if intake.source_topic:
            settings = kafka, intake, reading, model
            parts.append(threads.submit(run_intake, *settings, stop, intake_checked))
        for part in parts:
            part.add_done_callback(lambda _: stop.set())  # Half a worker must not look healthy.
            part.add_done_callback(lambda _: checked.abort())
    for part in parts:
        error = part.exception()
        if error and not isinstance(error, StoppedError | BrokenBarrierError):
            if worker.log_format == "text":
                raise error
            unexpected = None if isinstance(error, DriftlineError) else error
            log.error("%s", error, exc_info=unexpected, extra={"event": "failed"})
            sys.exit(1)


def start_worker(
    kafka: KafkaSettings, worker: WorkerSettings, model: ModelSettings, grace: float
) -> ChildProcess:
    """A worker in a process that ends with this one."""
    # In the environment, since they hold secrets and anyone can read a command line.
    handed = json.dumps([sys.path, asdict(kafka), asdict(worker), asdict(model)])
    folder = Path(tempfile.mkdtemp(prefix="driftline-worker-"))
    command = [sys.executable, "-P", "-m", __name__]
    return ChildProcess([command], folder, grace, {HANDED_SETTINGS: handed})


def stop_on_signals() -> Event:
    stop = Event()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handle)
    return stop


if __name__ == "__main__":
    sys.path[:], _kafka, _worker, _model = json.loads(os.environ.pop(HANDED_SETTINGS))
    try:
        serve(
            KafkaSettings(**_kafka),
            WorkerSettings(**_worker),
            IntakeSettings(),
            SourceSettings(),
            ModelSettings(**_model),
        )
    except DriftlineError as error:
        sys.exit(str(error))
