"""Rows a second on the CPU and on the GPU. It needs no Kafka and no data."""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from driftline.execution.calls import Call, Size
from driftline.execution.runner import Runner
from driftline.learners.interface import Shape
from driftline.learners.registry import find_learner
from driftline.learners.samples import sample_batch
from driftline.records import Row
from driftline.settings.model import ModelSettings
from driftline.stream import Stream
from driftline.training.steps import Steps

COLUMNS, SECONDS = 8, 3
CASES: dict[str, tuple[int, dict[str, Any]]] = {
    "`aoil`": (1, {"model": "aoil"}),
    "`aoil`, 16 streams": (16, {"model": "aoil"}),
    "`aoil`, 256 streams and lanes": (256, {"model": "aoil", "lanes": 256}),
    "`aoil-dae`": (1, {"model": "aoil-dae"}),
    "`aoil-no-memory`": (1, {"model": "aoil-no-memory"}),
    "`oil-base`": (1, {"model": "oil-base"}),
    "`aoil --window 1`": (1, {"model": "aoil", "window": 1}),
    "`ilstm`": (1, {"model": "ilstm"}),
    "`ilstm --preset paper`": (
        1,
        {"model": "ilstm", "preset": "paper", "learner": {"first_epochs": 1}},
    ),
}


def window(random: np.random.Generator) -> list[Row]:
    values = random.normal(size=(100, COLUMNS))
    labels = values[:, 0] + values[:, 1] * values[:, 2] + random.normal(0, 0.5, 100) > 0
    return [
        Row(features={f"f{n}": value for n, value in enumerate(row)}, label=float(label))
        for row, label in zip(values.tolist(), labels, strict=True)
    ]


def through_the_core(settings: ModelSettings, count: int) -> float:
    """Rows as Python objects in, records out, after five rounds to warm up."""
    steps, random = Steps(settings), np.random.default_rng(0)
    streams = [Stream("s", steps, {}) for _ in range(count)]
    windows = 1 if find_learner(settings.model).recurrent or settings.window < 100 else 10

    def prepare() -> Callable[[], Any]:
        rows = [row for _ in range(windows) for row in window(random)]
        return partial(steps.together, [partial(stream.consume, rows) for stream in streams])

    for _ in range(5):
        prepare()()
        steps.await_compiler()
    return 100 * windows * count / _median_seconds(prepare)


def steps_alone(settings: ModelSettings, count: int) -> float:
    """`predict` and `learn` on ready batches, with all copies to and from the device."""
    runner = Runner(settings)
    learner, device, rows = runner.learner, runner.learner.setup.device, settings.window
    shape = Shape(COLUMNS, 2, learner.memory)
    states = [{n: t.to(device) for n, t in learner.init(shape).items()} for _ in range(count)]
    sizes = Size("predict", shape, rows), Size("learn", shape, rows)
    batches = {size: sample_batch(learner, shape, rows, 0, size.step) for size in sizes}

    def run() -> None:
        for size, batch in batches.items():
            for result in runner.run_stack([Call(size, state, batch) for state in states]):
                if isinstance(result, Exception):
                    raise result

    run()
    return rows * count / _median_seconds(lambda: run)


def _median_seconds(prepare: Callable[[], Callable[[], Any]]) -> float:
    times: list[float] = []
    while sum(times) < SECONDS or len(times) < 3:
        run, start = prepare(), time.perf_counter()
        run()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="Run only the cases whose names hold one.")
    parser.add_argument("--compile", choices=["on", "off"], default="off", help="For the CPU.")
    args = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| learner | one CPU core | GPU | GPU, its steps alone |\n|---|--:|--:|--:|")
    for name, (count, case) in CASES.items():
        if args.words and not any(word in name for word in args.words):
            continue
        gpu = ModelSettings(device="cuda", compile=args.compile, **case)
        cpu = through_the_core(replace(gpu, device="cpu", lanes=1), min(count, 16))
        rates = cpu, through_the_core(gpu, count), steps_alone(gpu, count)
        print(f"| {name} | {' | '.join(f'{rate:,.0f}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    main()
