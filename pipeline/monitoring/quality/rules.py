"""Rules that give the label from one column, and the search for them in a sample of rows.

A rule for classes puts rows into a few groups, and predicts by what each group's earlier rows were.
It only says whether a row is of one class, its target, so that it can find a leak of one in many.
"""

from math import nan
from typing import NamedTuple, TypedDict

import numpy as np

FILLED, EQUALS, VALUE, LINE, CUT = "filled", "equals", "value", "line", "cut"
TESTS = (FILLED, EQUALS, VALUE, LINE, CUT)
"""From the most suspicious to the least."""
MOST_ERRORS = 0.1
"""In the sample, for each change of label from one row to the next."""
FEWEST_EQUAL = 5
WIDE_GAP = 0.2
"""A gap between the classes of this share of a column's range is no natural threshold."""
TOLERANCE = 0.03
"""A line is right within this share of the label's typical change from row to row."""
FEWEST_POINTS = 8


class Rule(TypedDict):
    test: str
    target: float
    """A class's index. In a regression, the label 0."""
    parameters: list[float]
    """For EQUALS, the value. For CUT, the threshold and the margin beside it that had no rows.
    For LINE, the slope, the intercept and the tolerance."""


class Fit(NamedTuple):
    column: int
    rule: Rule
    errors: float


def changes(labels: np.ndarray) -> int:
    """How often repeating the last label would be wrong. A rule is judged against this, so that
    neither a rare class nor long runs of one label make it look good."""
    return int(np.count_nonzero(labels[1:] != labels[:-1]))


def groups(rule: Rule, values: np.ndarray) -> np.ndarray:
    """Each row's group. Missing values make one, which is NaN."""
    if rule["test"] == VALUE:
        return values
    if rule["test"] == FILLED:
        return np.where(np.isnan(values), nan, 1.0)
    compare = np.equal if rule["test"] == EQUALS else np.greater
    return np.where(np.isnan(values), nan, compare(values, rule["parameters"][0]))


def fit_groups(table: np.ndarray, labels: np.ndarray, target: float, most_values: int) -> list[Fit]:
    """The first test that fits each of [columns, rows], if any does."""
    is_target, rows = labels == target, len(labels)
    if not (allowed := MOST_ERRORS * changes(is_target)):
        return []
    order = table.argsort(1)  # Missing values come last.
    ordered, is_hit = np.take_along_axis(table, order, 1), is_target[order]
    is_present, seen, hits = ~np.isnan(ordered), np.arange(1, rows + 1), is_hit.cumsum(1)
    present, present_hits = is_present.sum(1)[:, None], (is_hit & is_present).sum(1)[:, None]
    # At the last row of each run of equal values: the run's length, and its rows of the target.
    is_last = is_present.copy()
    is_last[:, :-1] &= ordered[:, :-1] != ordered[:, 1:]
    run, run_hits = _since_last(is_last, seen), _since_last(is_last, hits)

    in_run = _errors(run, run_hits)
    equals = in_run + _errors(present - run, present_hits - run_hits)
    equals = np.where(is_last & (run >= FEWEST_EQUAL), equals, rows)
    cuts = _errors(seen, hits) + _errors(present - seen, present_hits - hits)
    cuts = np.where(is_last & (seen < present), cuts, rows)
    errors = _errors(rows - present, is_target.sum() - present_hits)[:, 0] + np.array(
        [
            _errors(present, present_hits)[:, 0],
            equals.min(1),
            np.where(is_last.sum(1) <= most_values, (in_run * is_last).sum(1), rows),
            cuts.min(1),
        ]
    )
    fits = []
    for column in (errors.min(0) <= allowed).nonzero()[0].tolist():
        first = int((errors[:, column] <= allowed).argmax())
        test, own, parameters = (FILLED, EQUALS, VALUE, CUT)[first], ordered[column], []
        if test == EQUALS:  # Of two values that fit, the commoner is the one that stays the same.
            parameters = [float(own[(equals[column] - run[column] / rows).argmin()])]
        elif test == CUT:
            parameters = _cut(own[is_present[column]], int(cuts[column].argmin()))
        rule = Rule(test=test, target=target, parameters=parameters)
        fits.append(Fit(column, rule, errors[first, column]))
    return fits


def fit_lines(table: np.ndarray, labels: np.ndarray) -> list[Fit]:
    """The columns of which the label is a multiple, plus a constant, wherever they are filled."""
    if not len(steps := np.abs(np.diff(labels))[labels[1:] != labels[:-1]]):
        return []
    tolerance, is_present = TOLERANCE * float(np.median(steps)), ~np.isnan(table)
    present = is_present.sum(1)[:, None]
    with np.errstate(all="ignore"):  # An empty or constant column has no slope.
        x, y = np.where(is_present, table, 0), labels * is_present
        x_mean, y_mean = x.sum(1)[:, None] / present, y.sum(1)[:, None] / present
        x, y = (x - x_mean) * is_present, (y - y_mean) * is_present
        slopes = (x * y).sum(1)[:, None] / (x * x).sum(1)[:, None]
        errors = (~(np.abs(y - slopes * x) <= tolerance)).sum(1)
        lines = np.hstack([slopes, y_mean - slopes * x_mean])
    return [
        Fit(
            at, Rule(test=LINE, target=0.0, parameters=[*lines[at].tolist(), tolerance]), errors[at]
        )
        for at in (errors <= MOST_ERRORS * len(steps)).nonzero()[0].tolist()
        if present[at, 0] >= FEWEST_POINTS and changes(labels[is_present[at]]) > 2
    ]


def _errors(rows: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Of predicting a group by its majority."""
    return np.minimum(hits, rows - hits)


def _since_last(is_last: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Running totals along each row, less what they were at the previous mark."""
    before = np.zeros(is_last.shape, int)
    before[:, 1:] = np.maximum.accumulate(is_last * totals, 1)[:, :-1]
    return totals - before


def _cut(ordered: np.ndarray, at: int) -> list[float]:
    low, gap = float(ordered[at]), float(ordered[at + 1] - ordered[at])
    return [low + gap / 2, gap / 4 if gap >= WIDE_GAP * (ordered[-1] - ordered[0]) else 0.0]
