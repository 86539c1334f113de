"""Runs workers for tests: in a thread, or in a process that signals itself at a chosen point."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import confluent_kafka

from driftline.cli.main import main
from driftline.settings.worker import WorkerSettings
from driftline.worker import transactions
from driftline.worker.loop import run_worker
from tests.worker.outside import LINEAR, ROOT, wait_until_processed


@contextmanager
def worker_thread(kafka, model=LINEAR, **settings):
    """Yields a function that fails if the worker has ended."""
    stop = Event()
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run_worker, kafka, WorkerSettings(**settings), model, stop)

        def check():
            assert not running.done(), running.result()

        try:
            yield check
        finally:
            stop.set()
    running.result()


def work_off(kafka, model=LINEAR, judge=None, **settings):
    """Run a worker until there is no lag. `judge` has other settings by which to watch it."""
    with worker_thread(kafka, model, **settings) as check:
        wait_until_processed(judge or kafka, check)


class WorkerProcess:
    """`driftline worker`. A fault is a signal, a producer's method, and which call of it."""

    def __init__(self, kafka, log, fault=None, **settings):
        options = ["--name", kafka.name, "--bootstrap", kafka.bootstrap, "--model", LINEAR.model]
        options += [f"--set={name}={value}" for name, value in settings.items()]
        self._log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [sys.executable, "-m", __name__, json.dumps(fault), "worker", *options],
                cwd=ROOT,
                stderr=file,
            )

    def log(self):
        return self._log.read_text()

    def check(self):
        assert self.process.poll() is None, self.log()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


def inject(number, when, method, call):
    calls = []

    def faulty(self, *arguments):
        calls.append(method)
        if len(calls) == call and when == "before":
            self.flush()  # What was produced so far must reach the log, to be left behind there.
            os.kill(os.getpid(), number)
        getattr(confluent_kafka.Producer, method)(self, *arguments)
        if len(calls) == call and when == "after":
            os.kill(os.getpid(), number)

    transactions.Producer = type("Faulty", (confluent_kafka.Producer,), {method: faulty})


if __name__ == "__main__":
    if fault := json.loads(sys.argv.pop(1)):
        inject(signal.Signals[fault[0]], *fault[1:])
    main()
