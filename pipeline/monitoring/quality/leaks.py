"""Finds a column that alone gives the label away.

Now and then a sample of labelled rows suggests some rules. Each is then tried on the rows that
follow, in a sequential test, so that a rule that fitted the sample by chance is dropped.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from driftline.examples import BLOCK, ExampleQueue, Examples
from driftline.features.columns import Columns
from driftline.monitoring.quality import messages, rules
from driftline.monitoring.quality.messages import Finding
from driftline.monitoring.quality.readings import NUMBER, Reading, read, readings
from driftline.monitoring.quality.rules import CUT, FILLED, LINE, TESTS, Rule
from driftline.storage.fields import stored

FEWEST_SAMPLED = 50
LONGEST_REST = 5_000
"""Labels between samples. In a young stream, a third of those so far."""
MOST_SUSPECTS, MOST_TARGETS = 4, 3
ERROR_COST, PROVEN, CLEARED = 25, 50, -30
"""A suspect gains a point at each change of label, and loses ERROR_COST at each of its errors."""
PATIENCE = 1_000
"""A suspect is dropped if it has had fewer changes than one in this many rows."""
FEW_VALUES = 12
"""A column with more values than this, and two for each class, may be an id."""


class Suspect(TypedDict):
    column: str
    reading: str
    rule: Rule
    groups: dict[str, list[int]]
    """Each group's rows of other classes, and of the target."""
    rows: int
    changes: int
    errors: int
    near: int
    """Rows in the margin of its threshold."""


@dataclass
class LeakSearch:
    labels: int = stored("labels", 0)
    next_sample: int = stored("next_sample", 0)
    samples: int = stored("samples", 0)
    sample: ExampleQueue = stored("sample", ExampleQueue)
    suspects: list[Suspect] = stored("suspects", list)

    def check(
        self,
        labelled: Examples,
        columns: Columns,
        classes: list[str],
        is_exempt: Callable[[str], bool],
    ) -> list[Finding]:
        """`classes` is empty in a regression."""
        found: list[Finding] = []
        while len(labelled):
            rows, labelled = labelled.split(2 * BLOCK)
            if self.suspects:
                found += self._try_suspects(rows, columns, classes)
            self.labels += len(rows)
            if self.labels >= self.next_sample:
                self.sample.append(rows)
                if len(self.sample) >= FEWEST_SAMPLED:
                    known = {f.column for f in found} | {s["column"] for s in self.suspects}
                    ways = [
                        (name, way)
                        for name, way in readings(columns, len(classes))
                        if not is_exempt(name) and name not in known
                    ]
                    self._search(self.sample.take_all(), columns, classes, ways)
        return found

    def _search(
        self, rows: Examples, columns: Columns, classes: list[str], ways: list[Reading]
    ) -> None:
        labels = rows.labels
        if not rules.changes(labels):
            return  # The next rows may have a rare class.
        self.next_sample = self.labels + min(self.labels // 3, LONGEST_REST)
        self.samples += 1
        table = np.array([read(rows, columns, *each) for each in ways]).reshape(-1, len(rows))
        fits = [] if classes else rules.fit_lines(table, labels)
        for target in self._targets(labels) if classes else [0.0]:
            fits += rules.fit_groups(table, labels, target, _most_values(classes))
        for at, rule, _ in sorted(
            fits, key=lambda fit: (TESTS.index(fit.rule["test"]), fit.errors)
        ):
            name, reading = ways[at]
            if len(self.suspects) == MOST_SUSPECTS:
                break
            if rule["test"] in (CUT, LINE) and reading != NUMBER:
                continue
            if all(suspect["column"] != name for suspect in self.suspects):
                suspect = _new_suspect(name, reading, rule)
                if rule["test"] != LINE:
                    _judge_groups(suspect, table[at], labels)  # It only learns: no group is known.
                self.suspects.append(suspect)

    def _targets(self, labels: np.ndarray) -> list[float]:
        """The rarer of two classes. More classes take turns, the common ones first."""
        present, counts = np.unique(labels, return_counts=True)
        by_count = present[np.argsort(-counts, kind="stable")]
        if len(present) == 2:
            return by_count[1:].tolist()
        return np.roll(by_count, -MOST_TARGETS * (self.samples - 1))[:MOST_TARGETS].tolist()

    def _try_suspects(self, rows: Examples, columns: Columns, classes: list[str]) -> list[Finding]:
        found, remaining = [], []
        for suspect in self.suspects:
            values = read(rows, columns, suspect["column"], suspect["reading"])
            judge = _judge_line if suspect["rule"]["test"] == LINE else _judge_groups
            judge(suspect, values, rows.labels)
            points = suspect["changes"] - ERROR_COST * suspect["errors"]
            if len(suspect["groups"]) > _most_values(classes) + 1:
                continue
            if points >= PROVEN:
                found.append(_finding(suspect, classes))
            elif points > CLEARED and suspect["rows"] < PATIENCE * (suspect["changes"] + 1):
                remaining.append(suspect)
        self.suspects = remaining
        return found


def _new_suspect(name: str, reading: str, rule: Rule) -> Suspect:
    return Suspect(
        column=name, reading=reading, rule=rule, groups={}, rows=0, changes=0, errors=0, near=0
    )


def _most_values(classes: list[str]) -> int:
    return FEW_VALUES + 2 * len(classes)


def _judge_line(suspect: Suspect, values: np.ndarray, labels: np.ndarray) -> None:
    slope, intercept, tolerance = suspect["rule"]["parameters"]
    is_present = ~np.isnan(values)
    values, labels = values[is_present], labels[is_present]
    with np.errstate(over="ignore"):
        _count(suspect, labels, np.abs(slope * values + intercept - labels) > tolerance)


def _judge_groups(suspect: Suspect, values: np.ndarray, labels: np.ndarray) -> None:
    """Predict the rows whose group has been seen before, and then learn from all."""
    rule = suspect["rule"]
    is_target = labels == rule["target"]
    keys, inverse = np.unique(rules.groups(rule, values), return_inverse=True)
    tallies = np.bincount(2 * inverse + is_target, minlength=2 * len(keys)).reshape(-1, 2)
    before = [suspect["groups"].get(repr(key), [0, 0]) for key in keys.tolist()]
    others, targets = np.array(before)[inverse].T
    is_known = others + targets > 0
    _count(suspect, is_target[is_known], ((targets > others) != is_target)[is_known])
    suspect["groups"].update(
        zip(map(repr, keys.tolist()), (tallies + before).tolist(), strict=True)
    )
    if rule["test"] == CUT:
        threshold, margin = rule["parameters"]
        suspect["near"] += int(np.count_nonzero(np.abs(values - threshold) < margin))


def _count(suspect: Suspect, labels: np.ndarray, is_wrong: np.ndarray) -> None:
    suspect["rows"] += len(labels)
    suspect["changes"] += rules.changes(labels)
    suspect["errors"] += int(np.count_nonzero(is_wrong))


def _finding(suspect: Suspect, classes: list[str]) -> Finding:
    name, rule = suspect["column"], suspect["rule"]
    target = f"{classes[int(rule['target'])]!r:.100}" if classes else "0"
    is_alarming = True
    if rule["test"] == LINE:
        how = messages.on_a_line(*rule["parameters"])
    elif rule["test"] == FILLED:
        others, targets = suspect["groups"].get("1.0", [1, 0])
        how = f"it is {'filled' if targets > others else 'empty'} just when the label is {target}"
    elif rule["test"] == CUT:
        threshold, margin = rule["parameters"]
        how = f"which side of about {threshold:,.4g} it is on tells whether the label is {target}"
        # A threshold with rows close on both sides is how rules such as "amount > 100" look.
        is_alarming = margin > 0 and ERROR_COST * suspect["near"] <= suspect["changes"]
    else:
        how = f"its value tells whether the label is {target}"
    return messages.leak(name, how, suspect["rows"], suspect["errors"], is_alarming)
