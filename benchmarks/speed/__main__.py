"""`python -m benchmarks.speed [PART…]` prints the tables of docs/performance.md."""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import click

from benchmarks import markdown
from benchmarks.accuracy.plan import STREAMS
from benchmarks.data import Data, in_folder
from benchmarks.speed import offline
from benchmarks.speed.contenders import Contender, Driftline, Intake, Quix
from benchmarks.speed.online import TRICKLE_ROWS, Trial
from benchmarks.speed.workloads import Workload, generated
from driftline.learners.registry import LEARNERS
from driftline.local.broker import Broker

Lines = Iterator[tuple[Any, ...]]
ROWS, COPIED_ROWS = 50_000, 4_000
OFFLINE_SECONDS, LONG_SECONDS = 6, 20


class Bench(ExitStack):
    """Each method with a docstring is a part, and yields a table's header and then its rows."""

    def __init__(self, real: dict[str, Data], size: float) -> None:
        super().__init__()
        self.real, self.size = real, size
        self.folder = Path(self.enter_context(TemporaryDirectory(prefix="driftline-speed-")))
        self._processes: dict[str, ProcessPoolExecutor] = {}

    def forests(self) -> Lines:
        """Without Kafka, against the forests"""
        yield "stream", "Driftline", "River ARF", "MOA ARF", "times the faster"
        ratios = []
        for data in self._named(STREAMS):
            runs = [self._evaluation(Workload(data))]
            for name in "river", "moa":
                runs.append(partial(self._apart, name, offline.peer, data, f"{name}-arf"))
            ours, *peers = offline.in_turns(runs, OFFLINE_SECONDS)
            ratios.append(ours.rate / max(peer.rate for peer in peers))
            yield data.name, ours, *peers, f"{ratios[-1]:.2f}"
        yield "median", "", "", "", f"{median(ratios):.2f}"

    def kafka(self) -> Lines:
        """Through Kafka, against River in Quix Streams"""
        yield "stream", "streams", "Driftline", "forest", "logistic", "times the forest"
        for data in self._named(["electricity", "insects_gradual"]):
            for streams, workload in {
                "1": Workload(data),
                "64, sharing its rows": Workload(data, 64),
                f"64, each with {COPIED_ROWS:,}": Workload(
                    data.first(COPIED_ROWS), 64, copied=True
                ),
            }.items():
                self._apart("ours", offline.warm_up, workload)
                kinds = ["forest"] if data.name == "insects_gradual" else ["forest", "logistic"]
                ours, forest, *logistic = self._drain(
                    self._contender(Driftline, workload),
                    *(self._contender(Quix, workload, kind=kind) for kind in kinds),
                )
                speeds = ours, forest, logistic[0] if logistic else ""
                yield data.name, streams, *speeds, f"{ours.rate / forest.rate:.2f}"
            ours, forest = self._drain(
                self._contender(Intake, Workload(data)),
                self._contender(Quix, Workload(data), kind="forest"),
            )
            yield data.name, "1, from JSON", ours, forest, "", f"{ours.rate / forest.rate:.2f}"

    def operation(self) -> Lines:
        """Latency, start-up, recovery and memory"""
        yield "worker", "median, ms", "p99, ms", "start, s", "recovery, s", "peak memory, MB"
        workload, trickles = Workload(self._named(["electricity"])[0]), 3 if self.size == 1 else 1
        self._apart("ours", offline.warm_up, workload)
        for name, contender in {
            "Driftline": self._contender(Driftline, workload),
            "Quix and River's forest": self._contender(Quix, workload, kind="forest"),
        }.items():
            with Trial(contender) as trial:
                trial.backlog(keep=trickles * TRICKLE_ROWS + 1)
                runs = zip(*(trial.trickle() for _ in range(trickles)), strict=True)
                waits = [f"{median(ms):.0f}" for ms in runs]
                seconds = f"{trial.startup_seconds:.1f}", f"{trial.recovery_seconds():.1f}"
                yield name, *waits, *seconds, f"{trial.peak_mb:,.0f}"

    def workloads(self) -> Lines:
        """Other learners, shapes and tasks"""
        yield "workload", "rows", "`evaluate`", "through Kafka", "worker's peak memory, MB"
        for name, rows, workload in self._workloads():
            [alone] = offline.in_turns([self._evaluation(workload)], OFFLINE_SECONDS)
            with Trial(self._contender(Driftline, workload)) as trial:
                yield name, f"{rows:,}", alone, trial.backlog(), f"{trial.peak_mb:,.0f}"
        with Trial(self._contender(Intake, Workload(self._made(ROWS)))) as trial:
            yield (
                "intake of JSON",
                f"{self._scaled(ROWS):,}",
                "",
                trial.backlog(),
                f"{trial.peak_mb:,.0f}",
            )

    def scaling(self) -> Lines:
        """Ten times the size, without Kafka"""
        yield "ten times the", "from", "times the time"
        for name, start, rows, columns, streams in (
            ("rows", "50,000", (ROWS, 10 * ROWS), (8, 8), (1, 1)),
            ("streams", "50 of 1,000 rows", (ROWS, 10 * ROWS), (8, 8), (50, 500)),
            ("columns", "48", (10_000, 10_000), (48, 480), (1, 1)),
        ):
            runs = [
                self._evaluation(Workload(self._made(n, width), count))
                for n, width, count in zip(rows, columns, streams, strict=True)
            ]
            speeds = zip(rows, offline.in_turns(runs, LONG_SECONDS), strict=True)
            small, large = (self._scaled(n) / speed.rate for n, speed in speeds)
            yield name, start, f"{large / small:.1f}"

    def commands(self) -> Lines:
        """Whole commands"""
        yield "command", "seconds"
        out = "--out", str(self.folder / "out")
        for words in "--help", "evaluate sea --limit 1000", "evaluate sea", "replay sea":
            seconds = offline.command_seconds(*words.split(), *out * (words != "--help"))
            yield f"`driftline {words}`", f"{seconds:.2f}"

    def _workloads(self) -> Iterator[tuple[str, int, Workload]]:
        def case(name: str, rows: int, columns: int = 8, **rest: Any) -> tuple[str, int, Workload]:
            data = self._made(rows, columns, rest.pop("regression", False))
            return name, self._scaled(rows), Workload(data, **rest)

        for model in LEARNERS:
            yield case(
                f"`{model}`", 10_000 if model == "ilstm" else ROWS, settings={"model": model}
            )
        yield case("`aoil --window 1`", 10_000, settings={"model": "aoil", "window": 1})
        yield case("64 streams", 64_000, streams=64)
        yield case("1,000 streams", 500_000, streams=1_000)
        yield case("33 columns", ROWS, 33)
        yield case("500 columns", 10_000, 500)
        yield case("labels 1,000 rows late", ROWS, delay=1_000)
        yield case("regression", ROWS, regression=True)

    def _named(self, names: Any) -> list[Data]:
        """Those real streams, or a generated one if the folder has none of them."""
        found = [self.real[name] for name in names if name in self.real] or [self._made(ROWS)]
        return [replace(d, limit=self._scaled(ROWS)) if self.size < 1 else d for d in found]

    def _scaled(self, rows: int) -> int:
        return max(int(rows * self.size), TRICKLE_ROWS + 1_000)

    def _made(self, rows: int, columns: int = 8, regression: bool = False) -> Data:
        return generated(self.folder, self._scaled(rows), columns, regression)

    def _evaluation(self, workload: Workload) -> Callable[[], offline.Speed]:
        self._apart("ours", offline.warm_up, workload)
        return partial(self._apart, "ours", offline.ours, workload)

    def _apart(self, process: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """So that no library pays for another's threads or garbage."""
        if process not in self._processes:
            pool = ProcessPoolExecutor(1, get_context("spawn"))
            self._processes[process] = self.enter_context(pool)
        return self._processes[process].submit(function, *arguments).result()

    @cached_property
    def _bootstrap(self) -> str:
        broker = self.enter_context(Broker())
        broker.wait_until_ready()
        return broker.bootstrap

    def _contender(self, type_: Any, workload: Workload, **options: Any) -> Contender:
        return type_(self._bootstrap, self.folder, workload, **options)

    def _drain(self, *contenders: Contender) -> list[offline.Speed]:
        with ExitStack() as stack:
            trials = [stack.enter_context(Trial(contender)) for contender in contenders]
            return offline.in_turns([trial.new_backlog for trial in trials], LONG_SECONDS)


PARTS = ("kafka", "operation", "forests", "workloads", "scaling", "commands")


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--size", type=click.FloatRange(0, 1), default=1.0, help="A share of the rows.")
def main(parts: list[str], data: Path | None, size: float) -> None:
    """Time the parts, or all. `--data` is a folder of real streams, as for the accuracy page."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo(f"Rows per CPU-second (and accuracy), on {markdown.machine()}.")
    with Bench(in_folder(data) if data else {}, size) as bench:
        for part in (getattr(bench, name) for name in parts or PARTS):
            click.echo(f"\n## {part.__doc__}\n")
            click.echo(markdown.table(next(lines := part()), []))
            for cells in lines:
                click.echo(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
