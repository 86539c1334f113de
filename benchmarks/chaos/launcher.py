"""`driftline`, in a process that signals itself at a chosen point of a commit.

A signal from outside seldom lands in the few milliseconds that matter. So the harness writes a trap
to a file, and the next commit springs it. This is also where transactions are switched off.
"""

import json
import os
from pathlib import Path
from typing import Any

import confluent_kafka

TRAP_FILE, NO_TRANSACTIONS = "CHAOS_TRAP_FILE", "CHAOS_NO_TRANSACTIONS"
POINTS = ("before begin", "after a record", "before offsets", "before commit", "after commit")


class Producer:
    def __init__(self, config: dict[str, Any]) -> None:
        self._real = self._records = confluent_kafka.Producer(config)
        self._trap: dict[str, Any] = {}
        if os.environ[NO_TRANSACTIONS]:  # Only the group's offsets still need the real one.
            plain = {k: v for k, v in config.items() if not k.startswith("transaction")}
            self._records = confluent_kafka.Producer(plain)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def flush(self) -> None:
        self._records.flush()

    def begin_transaction(self) -> None:
        if (file := Path(os.environ[TRAP_FILE])).exists():
            self._trap = json.loads(file.read_text())
        self._reach("before begin")
        self._real.begin_transaction()

    def produce(self, *message: Any, **options: Any) -> None:
        self._records.produce(*message, **options)
        self._reach("after a record")

    def send_offsets_to_transaction(self, *arguments: Any) -> None:
        self._reach("before offsets")
        self._real.send_offsets_to_transaction(*arguments)

    def commit_transaction(self, seconds: float) -> None:
        self._reach("before commit")
        if self._records is not self._real:
            self.flush()
        self._real.commit_transaction(seconds)
        self._reach("after commit")

    def _reach(self, point: str) -> None:
        if self._trap.get("point") == point:
            number, self._trap = self._trap["signal"], {}
            self.flush()  # What was produced so far must reach the log, to be left behind there.
            Path(os.environ[TRAP_FILE]).unlink()
            os.kill(os.getpid(), number)


if __name__ == "__main__":
    from driftline.cli.main import main
    from driftline.worker import transactions

    vars(transactions)["Producer"] = Producer
    main()
