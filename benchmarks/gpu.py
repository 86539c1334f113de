"""Rows a second through one stream, on the CPU and on the GPU. It needs no Kafka and no data."""

import time
from typing import Any

import numpy as np
import torch

from pipeline.core.steps import Steps
from pipeline.core.stream import Stream
from pipeline.records import Row
from pipeline.settings.model import ModelSettings

COLUMNS, SECONDS = 8, 3
CASES: dict[str, dict[str, Any]] = {
    "committee": {"model": "committee"},
    "committee-large": {"model": "committee-large"},
    "aoil": {"model": "aoil"},
    "aoil --window 1": {"model": "aoil", "window": 1},
    "ilstm": {"model": "ilstm"},
    "ilstm --preset paper": {"model": "ilstm", "preset": "paper", "learner": {"first_epochs": 1}},
}


def window(random: np.random.Generator) -> list[Row]:
    values = random.normal(size=(100, COLUMNS))
    labels = values[:, 0] + values[:, 1] * values[:, 2] + random.normal(0, 0.5, 100) > 0
    return [
        Row(features={f"f{n}": value for n, value in enumerate(row)}, label=float(label))
        for row, label in zip(values.tolist(), labels, strict=True)
    ]


def rows_per_second(settings: ModelSettings) -> float:
    """From the median window's time, once the learner's memory is full."""
    stream, random = Stream("s", Steps(settings), {}), np.random.default_rng(0)
    for _ in range(max(stream.steps.learner.memory, 400) // 100):
        stream.consume(window(random))
    times: list[float] = []
    while sum(times) < SECONDS or len(times) < 3:
        rows, start = window(random), time.perf_counter()
        stream.consume(rows)
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 100 / float(np.median(times))


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| learner | one CPU core | GPU |\n|---|--:|--:|")
    for name, case in CASES.items():
        cpu = rows_per_second(ModelSettings(device="cpu", **case))
        gpu = rows_per_second(ModelSettings(device="cuda", **case))
        print(f"| `{name}` | {cpu:,.0f} | {gpu:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
