"""The options of the two sizes of committee."""

from dataclasses import dataclass
from typing import Any

from driftline.settings import setting

MEANINGS: dict[str, dict[str, Any]] = {
    "memory": {"help": "The most rows to remember.", "ge": 256, "le": 1_000_000},
    "neighbours": {"help": "How many of the latest rows can be neighbours.", "ge": 1, "le": 50_000},
    "units": {"help": "Units in each hidden layer.", "ge": 4, "le": 1_024},
    "steps": {
        "help": "Training steps per 100 labels, unless they are skimmed.",
        "ge": 1,
        "le": 256,
    },
    "batch": {"help": "Rows that each net draws for a step.", "ge": 8, "le": 4_096},
    "rate": {"help": "The quick nets' learning rate.", "gt": 0, "le": 1},
    "steady_rate": {"help": "The steady nets' learning rate.", "gt": 0, "le": 1},
}


@dataclass(frozen=True)
class Options:
    memory: int = setting(10_000, **MEANINGS["memory"])
    neighbours: int = setting(800, **MEANINGS["neighbours"])
    units: int = setting(32, **MEANINGS["units"])
    steps: int = setting(8, **MEANINGS["steps"])
    batch: int = setting(64, **MEANINGS["batch"])
    rate: float = setting(0.022, **MEANINGS["rate"])
    steady_rate: float = setting(0.013, **MEANINGS["steady_rate"])


@dataclass(frozen=True)
class LargeOptions(Options):
    memory: int = setting(20_000, **MEANINGS["memory"])
    neighbours: int = setting(3_000, **MEANINGS["neighbours"])
    units: int = setting(96, **MEANINGS["units"])
    steps: int = setting(16, **MEANINGS["steps"])
    batch: int = setting(128, **MEANINGS["batch"])
    rate: float = setting(0.01, **MEANINGS["rate"])
    steady_rate: float = setting(0.003, **MEANINGS["steady_rate"])
