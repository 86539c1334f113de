"""Which classes are taken for which, cut down to what a page can show."""

from collections import Counter, defaultdict
from heapq import nlargest

SHOWN_CLASSES = 10
SHOWN_MISTAKES = 5
MOST_CLASSES = 2_000


class Confusion:
    def __init__(self, most_mistakes: int) -> None:
        """Past that many kinds of mistake, the rarer half is forgotten."""
        self._most_mistakes = most_mistakes
        self._rows = Counter[str]()
        self._right = Counter[str]()
        self._mistakes = defaultdict[tuple[str, str], int](int)
        self._exact = True

    def add(self, window: dict[str, dict[str, int]]) -> None:
        for label, predictions in window.items():
            if label not in self._rows and len(self._rows) == MOST_CLASSES:
                self._exact = False
                continue
            self._rows[label] += sum(predictions.values())
            for prediction, count in predictions.items():
                if prediction == label:
                    self._right[label] += count
                else:
                    self._mistakes[label, prediction] += count
        if len(self._mistakes) > self._most_mistakes:
            self._mistakes = defaultdict(int, self._commonest(self._most_mistakes // 2))
            self._exact = False

    def view(self) -> dict[str, object]:
        """The matrix of the commonest classes. `rows` also counts what they lost to the others."""
        shown = [label for label, _ in self._rows.most_common(SHOWN_CLASSES)]
        return {
            "classes": shown,
            "rows": [self._rows[label] for label in shown],
            "cells": [[self._count(label, prediction) for prediction in shown] for label in shown],
            "class_count": len(self._rows),
            "mistakes": [[*pair, count] for pair, count in self._commonest(SHOWN_MISTAKES)],
            "exact": self._exact,
        }

    def _count(self, label: str, prediction: str) -> int:
        if label == prediction:
            return self._right[label]
        return self._mistakes.get((label, prediction), 0)

    def _commonest(self, count: int) -> list[tuple[tuple[str, str], int]]:
        return nlargest(count, self._mistakes.items(), key=lambda mistake: mistake[1])
