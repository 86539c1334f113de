"""What the label stages read of a batch."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from driftline.examples import Examples


class Records(NamedTuple):
    """A batch's rows and late labels, in order. Lists are quicker than arrays to loop over."""

    is_arrival: list[bool]
    """False for a late label."""
    ids: list[str | None]
    times: list[int]
    labels: list[float]
    """A class's index or a number, or NaN."""


class LabelSource(Protocol):
    """Finds each row's label. The stream calls `scan`, predicts those rows, and calls `release`."""

    def scan(self, records: Records, start: int, stop: int, wanted: float) -> int:
        """Take records from `start`, until `wanted` rows have labels. Gives where it stopped."""

    def release(self, arrivals: Examples) -> Iterator[Examples]:
        """Given the rows of that scan, yield all that are now to be learned, with their labels."""
