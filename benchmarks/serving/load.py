"""A server on one core, and a client that costs little beside it."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any, NamedTuple

import psutil

CONNECTIONS = 32
EMPTY = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


class Answer(NamedTuple):
    due: float
    came: float
    """These two are by `time.monotonic`."""
    body: bytes


class Run(NamedTuple):
    answers: list[Answer]
    seconds: float
    cpu_seconds: float
    """The server's."""


def request_for(event: dict[str, Any]) -> bytes:
    body = json.dumps(event).encode()
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    return head % len(body) + body


class Server(NamedTuple):
    process: psutil.Process
    port: int

    def run(
        self, requests: Sequence[bytes], seconds: float, connections: int, rate: float | None = None
    ) -> Run:
        """With a `rate`, a request is due at its time, however late the earlier answers are."""
        started, used = time.monotonic(), sum(self.process.cpu_times()[:2])
        answers = asyncio.run(self._ask(cycle(requests), seconds, connections, rate))
        return Run(answers, time.monotonic() - started, sum(self.process.cpu_times()[:2]) - used)

    async def _ask(
        self, requests: Iterator[bytes], seconds: float, connections: int, rate: float | None
    ) -> list[Answer]:
        answers, started = list[Answer](), time.monotonic() + 0.1

        async def talk(turn: int) -> None:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            while (due := started + turn / rate if rate else time.monotonic()) < started + seconds:
                if (early := due - time.monotonic()) > 0:
                    await asyncio.sleep(early)
                    due = time.monotonic()  # The timer's own lateness is not the server's.
                writer.write(next(requests))
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(head.split(b"Length: ")[1].split()[0]))
                if not head.startswith(b"HTTP/1.1 200"):
                    raise RuntimeError(f"A request failed: {body.decode()}")
                answers.append(Answer(due, time.monotonic(), body))
                turn += connections
            writer.close()

        await asyncio.gather(*map(talk, range(connections)))
        return answers


@contextmanager
def serving(*options: str) -> Iterator[Server]:
    """It has the last core, which this process leaves to it."""
    cores = sorted(os.sched_getaffinity(0))
    words = [sys.executable, "-m", "driftline.cli", "serve", "--port", "0", *options]
    os.sched_setaffinity(0, cores[-1:])
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            os.sched_setaffinity(0, cores[:-1] or cores)
            if not (found := re.search(r":(\d+)/", process.stdout.readline())):  # type: ignore[union-attr]
                raise RuntimeError("The server did not start.")
            yield Server(psutil.Process(process.pid), int(found[1]))
        finally:
            os.sched_setaffinity(0, cores)
            process.terminate()
