"""Follows a share of each block's rows, and says when one that was high has collapsed."""

from typing import TypedDict

RATE = 0.1
MOST = 0.6
"""A share must have been this high to be missed."""
LOW_BLOCKS = 2
"""It has collapsed once it has been under half of that in this many blocks in a row."""


class Share(TypedDict):
    mean: float
    """A moving average. It starts at 0 with the stream, so a short burst does not raise it far."""
    usual: float
    """The highest that the average has been."""
    low: int
    """The latest blocks in which it was low."""


def new_share() -> Share:
    return Share(mean=0.0, usual=0.0, low=0)


def follow(share: Share, latest: float, blocks: int) -> bool:
    """Add the latest of this many blocks. True if that completes a collapse."""
    usual = share["usual"]
    share["low"] = share["low"] + 1 if latest < usual / 2 and usual >= MOST else 0
    share["mean"] = mean = share["mean"] + max(RATE, 1 / blocks) * (latest - share["mean"])
    if mean > usual and blocks > 1:
        share["usual"] = mean
    return share["low"] == LOW_BLOCKS
