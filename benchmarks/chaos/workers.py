"""Worker processes, to start, signal and measure."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Self

import psutil

from driftline.settings.kafka import KafkaSettings

ROOT = Path(__file__).parents[2]


class Worker:
    """`driftline worker`, or another module that takes the same arguments."""

    def __init__(
        self,
        kafka: KafkaSettings,
        log: Path,
        module: str = "driftline.cli",
        environment: dict[str, str] | None = None,
        **settings: Any,
    ) -> None:
        settings |= {"name": kafka.name, "bootstrap": kafka.bootstrap, "log_format": "json"}
        options = [f"--set={name}={value}" for name, value in settings.items()]
        self.log = log
        with log.open("w") as file:
            self.process = psutil.Popen(
                [sys.executable, "-m", module, "worker", *options],
                cwd=ROOT,
                env=os.environ | (environment or {}),
                stdin=subprocess.DEVNULL,
                stderr=file,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def kill(self) -> None:
        if self.process.poll() is None:
            self.process.kill()
            self.process.wait()

    def stop(self) -> None:
        self.process.terminate()
        if status := self.process.wait(120):
            raise RuntimeError(f"A worker answered SIGTERM with {status}:\n{self.log.read_text()}")

    def check(self) -> None:
        if self.process.poll() is not None:
            raise RuntimeError(f"A worker ended by itself:\n{self.log.read_text()}")

    def events(self, name: str) -> list[dict[str, Any]]:
        lines = self.log.read_text().split("\n")[:-1]
        entries = [json.loads(line) for line in lines if line.startswith("{")]
        return [entry for entry in entries if entry.get("event") == name]

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])
