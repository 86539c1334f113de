"""Which rows are explained, and what the explained ones have shown of the columns' importance.

Explaining a row takes a prediction for each column. So unless the settings ask for more, it has a
budget, which depends on the rows and their flags alone.
"""

from dataclasses import dataclass

import numpy as np

from driftline.examples import BLOCK
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

LEAST_COST, SAVINGS = 20, 6_000
"""In predictions, of which each row earns one: enough for a row in 20, and for 300 in a burst."""
EARLY_SAMPLES, SAMPLE_EVERY = (0, 3, 8), 20
"""The blocks of a model's rows that start with a sample for the columns' importance."""
SAMPLE_ROWS, SAMPLE_COST = 8, 400
KEPT = 0.998
"""What each sampled row leaves of the earlier ones' weight."""
MOST_RANKED = 100


@dataclass
class Budget:
    spent: int = stored("spent", 0)
    as_of: int = stored("as_of", 0)

    def choose(
        self,
        first: int,
        flagged: np.ndarray | None,
        count: int,
        cost: int,
        settings: ModelSettings,
        record: bool,
    ) -> list[int]:
        """The places of the rows that get reasons, among `count` from the row `first` on."""
        if settings.explain_rows == "all" or (settings.explain and not settings.explain_rows):
            return list(range(count))
        places = [] if flagged is None else flagged.nonzero()[0].tolist()
        if settings.explain_rows:
            return places
        cost = max(cost, LEAST_COST)
        if not record:
            return places if Budget(self.spent, self.as_of)._pay(first, cost) else []
        return [place for place in places if self._pay(first + place, cost)]

    def _pay(self, row: int, cost: int) -> bool:
        """A flag that cannot be paid for still costs, so a stream of mostly flags stops trying."""
        self.spent, self.as_of = max(self.spent - (row - self.as_of), 0), row
        is_paid = self.spent + cost <= SAVINGS or not self.spent
        self.spent += cost if is_paid else min(LEAST_COST, max(SAVINGS - self.spent, 0))
        return is_paid


@dataclass
class Importance:
    """Each column's mean absolute effect, in samples of as many flagged rows as ordinary ones."""

    rows: int = stored("rows", 0)
    """That a model has predicted."""
    owed: int = stored("owed", 0)
    """Flagged rows that the latest sample still lacks."""
    weight: float = stored("weight", 0.0)
    sums: dict[str, float] = stored("sums", dict)
    is_news: bool = stored("is_news", False)

    def sample(self, flagged: np.ndarray | None, count: int, cost: int) -> list[int]:
        """The places of those of the next rows that are to be measured."""
        size, chosen, start = min(max(SAMPLE_COST // cost, 1), SAMPLE_ROWS), list[int](), 0
        while start < count:
            block, done = divmod(self.rows + start, BLOCK)
            stop = min(start + BLOCK - done, count)
            if done < size and (block in EARLY_SAMPLES or block % SAMPLE_EVERY == 0):
                chosen += range(start, stop := min(start + size - done, count))
                self.owed = size
            elif self.owed and flagged is not None:
                chosen += (
                    flags := (flagged[start:stop].nonzero()[0][: self.owed] + start).tolist()
                )
                self.owed -= len(flags)
            start = stop
        self.rows += count
        return chosen

    def add(self, names: list[str], effects: list[float]) -> None:
        """Of one row."""
        pairs, sums = zip(names, effects, strict=True), self.sums
        self.sums = {name: KEPT * sums.get(name, 0.0) + abs(effect) for name, effect in pairs}
        self.weight, self.is_news = KEPT * self.weight + 1, True

    def take_news(self) -> dict[str, float]:
        """The ranking, if it has changed since it was last taken."""
        ranked = (
            sorted(self.sums.items(), key=lambda pair: (-pair[1], pair[0])) if self.is_news else []
        )
        self.is_news = False
        return {name: total / self.weight for name, total in ranked[:MOST_RANKED]}
