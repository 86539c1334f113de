"""Which class is the positive one: that which rows are flagged for, and recall is about."""

from math import sqrt

from driftline.labels.classes import known_name
from driftline.reading.words import spelling_key
from driftline.settings.model import ModelSettings

NO_CLASS = -1
STRAYS = 0.01
"""A stream has two classes as long as all its others have at most this share of the labels."""
CHANCE = 3.0
"""Counts that differ by fewer standard deviations than this are as good as equal."""
AFFIRMATIVE = ("1", "true", "yes", "y")


def candidates(counts: list[float], classes: list[str], settings: ModelSettings) -> list[int]:
    """The class that `positive` names, or the two main ones with the rarer first, or none."""
    if settings.positive is not None:
        name = known_name(settings.positive, classes)
        return [classes.index(name) if name in classes else NO_CLASS]
    two = sorted(range(min(len(classes), len(counts))), key=lambda index: -counts[index])[:2]
    if sum(counts[index] for index in two) < (1 - STRAYS) * sum(counts):
        return []
    return sorted(two, key=counts.__getitem__)


def choose(
    counts: list[float], classes: list[str], settings: ModelSettings, before: str | None
) -> int | None:
    """NO_CLASS while it has yet to come, and None among many classes.

    Where two are about as common, the choice stays as it was `before`, so that a flag keeps its
    meaning.
    """
    found = candidates(counts, classes, settings)
    if len(found) < 2:
        return None if not found else NO_CLASS if settings.positive is None else found[0]
    rare, common = (counts[index] for index in found)
    if common - rare <= CHANCE * sqrt(common + rare):
        found.sort(
            key=lambda i: (classes[i] != before, spelling_key(classes[i]) not in AFFIRMATIVE)
        )
    return found[0]
