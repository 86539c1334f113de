"""Each column's kind and use, and why one is not used."""

from collections import defaultdict
from itertools import accumulate

from driftline.examples import BLOCK
from driftline.features.columns import Columns
from driftline.features.discovery import SIGHTINGS
from driftline.features.scaling import Moments
from driftline.monitoring.quality.census import Census
from driftline.records import Column

UNKNOWN, NOT_USED = "unknown", "unused"
EMPTY = "has always been empty"
CONSTANT = "has always had the same value"
RARE = "has come too seldom to be used"
UNREPEATED = "has values that seldom or never recur"
NO_ROOM = "found no room under max_columns"
MOST_BYTES = 400_000
"""A description is cut to about this size, so that its record fits in a Kafka message."""


def kind_of(name: str, columns: Columns, census: Census) -> str:
    """A column that has held several kinds goes by what most of its values are."""
    if name in columns.numbers or name in columns.dates:
        presence = census.columns.get(name)
        if name not in columns.categories or (presence and presence["familiar"]["mean"] > 0.5):
            return "date" if name in columns.dates else "number"
    if name in columns.texts:
        return "text"
    if name in columns.ids:
        return "id"
    return "category" if name in columns.categories else UNKNOWN


def why_unused(
    names: list[str], columns: Columns, moments: Moments, census: Census, is_full: bool
) -> dict[str, str]:
    """A remark for each of these columns that tells the model nothing."""
    slots, derived, reasons = defaultdict(list), set(columns.derived()), {}
    for slot, owner in enumerate(columns.owners):
        if slot not in derived:
            slots[owner].append(slot)
    count, centre, spread = (m[0].tolist() for m in (moments.count, moments.centre, moments.spread))

    def is_constant(slot: int) -> bool:
        if slot >= len(count) or not count[slot]:
            return False
        if columns.blank[slot] == 0:  # A category's first sightings came before it had its slot.
            return (1 - centre[slot]) * count[slot] < SIGHTINGS - 0.5
        return spread[slot] == 0

    for name in names:
        presence, is_used = census.columns.get(name), bool(columns.uses(name))
        is_always_filled = presence is not None and presence["filled"]["mean"] > 0.99
        if not (census.block.get(name) or (presence and presence["count"])):
            # Once only some blocks are counted, a rare column can be taken up unseen.
            if name not in columns or census.rows == census.blocks * BLOCK:
                reasons[name] = EMPTY
        elif not is_used:
            reasons[name] = UNREPEATED if name in columns else NO_ROOM if is_full else RARE
        elif name == columns.clock:  # Weekly rows have one hour and weekday, yet time moves on.
            continue
        elif is_always_filled and slots[name] and all(map(is_constant, slots[name])):
            reasons[name] = CONSTANT
    return reasons


def fitting(columns: list[Column]) -> list[Column]:
    """Up to MOST_BYTES of them. Those with no remark are left out first."""
    by_need = sorted(columns, key=lambda column: column.remark is None)
    sizes = accumulate(len(ascii(c.name)) + len(c.remark or "") + 70 for c in by_need)
    kept = [column for column, size in zip(by_need, sizes, strict=True) if size <= MOST_BYTES]
    return sorted(kept, key=lambda column: column.name)
