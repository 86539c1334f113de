"""Makes a mistake in the settings loud: a misspelt field, or records that are all refused."""

import logging
import time
from collections import Counter
from collections.abc import Collection
from difflib import get_close_matches
from math import inf

from driftline.errors import DriftlineError
from driftline.intake.fields import is_within, listed
from driftline.kafka.counters import SKIPPED_RECORDS
from driftline.reading.flatten import DEEPEST, Leaves

CONVINCING = 10
"""So many refusals and no success mean wrong settings, rather than a stray record."""
SAMPLE = 10_000
"""How many records, and how many of their fields' names, are searched for the settings' names."""
LIKENESS = 0.8
QUIET_SECONDS = 30

log = logging.getLogger(__name__)


class Audit:
    def __init__(self, topic: str, names: list[str], advice: Collection[str] = ()) -> None:
        """`advice` may grow, and each piece is logged once."""
        self._topic, self._names = topic, tuple(names)
        self._advice, self._advised = advice, 0
        self._skipped, self._skips_reported, self._skips_reported_at = Counter[str](), 0, -inf
        self._fields: dict[str, None] = {}
        self._decoded = self._refused = self._reported = self.accepted = 0
        self._reason, self._reported_at = "", -inf
        self._reviewed = False

    def saw(self, leaves: Leaves) -> None:
        self._decoded += 1
        if self._decoded <= SAMPLE and not self._reviewed and len(self._fields) <= SAMPLE:
            self._fields |= dict.fromkeys(leaves)

    def refused(self, reason: str) -> None:
        self._refused += 1
        self._reason = reason

    def skipped(self, reason: str) -> None:
        """Once it is committed."""
        self._skipped[reason] += 1
        SKIPPED_RECORDS.labels(reason).inc()

    def vet(self) -> None:
        """Raise if the settings look wrong. Only for a new topic: no record may stop an old one."""
        others = {f.casefold(): f for f in self._paths() if not is_within(f, self._names)}
        for name in self._unseen():
            nested = [field for field in others if field.endswith(f".{name.casefold()}")]
            if close := nested or get_close_matches(name.casefold(), others, 1, LIKENESS):
                raise self._halt(f"has no field {name!r}. Did you mean {others[close[0]]!r}?")
        if self._refused >= CONVINCING and not self.accepted:
            raise self._halt(f"has no usable record among its first. {self._reason}")

    def warn(self) -> None:
        self._tell_of_changes()
        if self._decoded and not self._reviewed:
            self._reviewed = True
            for name in self._unseen():
                log.warning(
                    "The settings name the field %r, which %s has not shown so far. "
                    "Its fields: %s.",
                    name,
                    self._topic,
                    listed(self._fields),
                )
        if self._refused > self._reported and time.monotonic() > self._reported_at + QUIET_SECONDS:
            self._reported, self._reported_at = self._refused, time.monotonic()
            log.warning(
                "Dead letters from %s: %d of %d records. The latest: %s",
                self._topic,
                self._refused,
                self._refused + self.accepted,
                self._reason,
            )

    def _tell_of_changes(self) -> None:
        for advice in list(self._advice)[self._advised :]:
            log.warning("%s: %s", self._topic, advice)
            self._advised += 1
        total, now = self._skipped.total(), time.monotonic()
        if total > self._skips_reported and now > self._skips_reported_at + QUIET_SECONDS:
            self._skips_reported, self._skips_reported_at = total, now
            counts = (f"{reason.replace('_', ' ')}: {n}" for reason, n in self._skipped.items())
            log.info("Skipped in %s since the start: %s.", self._topic, ", ".join(counts))

    def _paths(self) -> dict[str, None]:
        """The fields, and the records and lists that they lie in."""
        split = [field.split(".", DEEPEST) for field in self._fields]
        return {".".join(parts[: n + 1]): None for parts in split for n in range(len(parts))}

    def _unseen(self) -> list[str]:
        paths, fields = self._paths(), tuple(self._fields)
        # A null record is a field by itself, and says nothing of those inside it.
        return [name for name in self._names if name not in paths and not is_within(name, fields)]

    def _halt(self, problem: str) -> DriftlineError:
        return DriftlineError(
            f"The topic {self._topic} {problem} Nothing was taken from it. "
            "Correct the settings, or if they are right, set check_fields = false."
        )
