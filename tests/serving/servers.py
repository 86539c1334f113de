"""Runs a server in a thread, and talks to it over HTTP."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event

import httpx2

from driftline.serving.following import Follower
from driftline.serving.main import run_server
from driftline.settings.model import ModelSettings
from driftline.settings.serving import ServingSettings
from driftline.settings.source import SourceSettings
from driftline.settings.worker import WorkerSettings


def as_stored(stored):
    return ModelSettings(**stored)


def follower(kafka, **settings):
    return Follower(kafka, WorkerSettings(**settings), as_stored)


@contextmanager
def client_of(source, reading=None, **settings):
    stop, url = Event(), Future()
    arguments = ServingSettings(**settings), SourceSettings(**reading or {}), ("127.0.0.1", 0)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run_server, source, *arguments, stop, url.set_result)
        try:
            wait([running, url], return_when="FIRST_COMPLETED")
            with httpx2.Client(base_url=url.result(0), trust_env=False, timeout=60) as client:
                yield client
        finally:
            stop.set()
            running.result()
