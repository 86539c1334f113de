"""What the label stages read of a batch."""

from typing import NamedTuple, Protocol

from driftline.examples import Examples, Lessons


class Records(NamedTuple):
    """A batch's rows and late labels, in order. Lists are quicker than arrays to loop over."""

    is_arrival: list[bool]
    """False for a late label."""
    ids: list[str | None]
    labels: list[float]
    """A class's index or a number, or NaN."""
    kinds: list[int]
    """As `Repeats` sorts them."""
    stamps: list[float]
    nows: list[float]
    believed_late: list[float]
    """These three are from `Ticks`. A late label's stamp is from its own time, unchecked."""


class LabelSource(Protocol):
    """Finds each row's label. In each step the stream calls `scan`, then `lessons`, predicts the
    step's arrivals, hands them to `keep`, and calls `lessons` again until there are none."""

    def scan(self, records: Records, start: int, stop: int, wanted: float, room: int) -> int:
        """Take records from `start`, until there are `wanted` lessons or `room` rows have matured.

        Gives where it stopped.
        """

    def lessons(self, most: int) -> Lessons:
        """The next of the labels that the scan found. Those past `wanted` came after its rows."""

    def keep(self, arrivals: Examples) -> None:
        """Take the rows of that scan, some of which must wait for their labels."""
