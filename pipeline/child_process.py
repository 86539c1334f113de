"""Runs programs that end, and whose scratch folder goes, when this process ends in any way.

A killed process cannot clean up. So a small guard, this file run as a script, starts the programs
and watches a pipe from this process, which the system closes however the process ends.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

DYING_SECONDS = 60


class ChildProcess:
    def __init__(
        self,
        commands: list[list[str]],
        folder: Path,
        grace: float,
        environment: dict[str, str] | None = None,
    ) -> None:
        """Run the commands in turn. At the end the running one has `grace` seconds to stop."""
        self._folder = folder
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, json.dumps([commands, str(folder), grace])],
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            env=os.environ | (environment or {}),
            start_new_session=True,  # Out of reach of the signals sent to our process group.
        )

    @property
    def running(self) -> bool:
        return self._guard.poll() is None

    def output(self) -> str:
        self._output.seek(0)
        return self._output.read().decode(errors="replace")

    def kill(self) -> None:
        """End it as a crash would, and return once its ports and files are free."""
        import psutil  # The guard runs this file with no packages.

        programs = psutil.Process(self._guard.pid).children(recursive=True)
        os.killpg(self._guard.pid, signal.SIGKILL)
        deadline = time.monotonic() + DYING_SECONDS
        for program in programs:
            # An orphan may never be reaped. A zombie has let go once its other threads have gone.
            with suppress(psutil.NoSuchProcess):
                while program.status() != psutil.STATUS_ZOMBIE or program.num_threads() > 1:
                    if time.monotonic() > deadline:
                        raise TimeoutError(f"The process {program.pid} outlives SIGKILL.")
                    time.sleep(0.01)
        self.stop()

    def stop(self) -> None:
        assert self._guard.stdin is not None
        self._guard.stdin.close()
        if self._guard.wait() < 0:  # The guard itself was killed.
            with suppress(ProcessLookupError):
                os.killpg(self._guard.pid, signal.SIGKILL)
            shutil.rmtree(self._folder, ignore_errors=True)
        self._output.close()


def _guard(commands: list[list[str]], folder: str, grace: float) -> None:
    released = threading.Event()

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        released.set()

    threading.Thread(target=watch, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: released.set())
    try:
        for command in commands:
            child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
            while child.poll() is None and not released.wait(0.05):
                pass
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(grace)
            child.kill()
            if child.wait() or released.is_set():
                return
    finally:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _guard(*json.loads(sys.argv[1]))
