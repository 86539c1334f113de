"""A short cut for the rows that a stream would only file. Tests compare it with the long way.

Such a row has the usual numbers and a known class, finds no row waiting, and ends no window.
"""

from collections.abc import Sequence

from pipeline.core.examples import BLOCK, Example
from pipeline.core.memory import Memory
from pipeline.records import Row, is_missing
from pipeline.settings.model import ModelSettings


def has_routine(settings: ModelSettings) -> bool:
    waits = settings.horizon or not is_missing(settings.default_label)
    return settings.task == "classification" and settings.window > 2 and not waits


def file_routine_rows(memory: Memory, rows: Sequence[Row], start: int) -> list[bytes]:
    """File those that come next, short of the last of `rows`, and give their vectors."""
    queue, first, window = memory.queue, memory.arrivals, memory.settings["window"]
    if queue.oldest < queue.issued or memory.frozen or memory.halted:
        return []
    to_ends = (size - first % size for size in (BLOCK, min(window, BLOCK)))
    room = min(*to_ends, window - len(memory.unlearned), len(rows) - start) - 1
    plain, labels = memory.columns.plain, memory.classes.spellings
    baselines, time = memory.model.baselines, queue.last_time
    examples, vectors = [], []
    for number, row in enumerate(rows[start : start + max(room, 0)], first):
        if (label := labels.get(row.label)) is None or (time is None and row.time is not None):
            break
        if row.command is not None or not (vector := plain(row.features)):
            break
        time = time if row.time is None else row.time
        vectors.append(vector)
        examples.append(Example(number, row.id, time, label, baselines))
    if examples:
        for filed in memory.recent, memory.unscored, memory.unlearned:
            filed += examples
        memory.arrivals, queue.last_time = first + len(examples), time
        memory.columns.rows += len(examples)
    return vectors
