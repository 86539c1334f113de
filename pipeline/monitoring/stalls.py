"""Says why a stream that should be learning is not.

Labels may rightly take weeks, come in batches, or be of one class for a while. So a stream is
judged by the pauses that it has had before, and a new one by how long its rows may wait.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from driftline.kernels import Doubles, checked_kernel
from driftline.labels.classes import known_name
from driftline.labels.clock import DAY
from driftline.labels.join import LabelJoin
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

ROWS, SOME_ROWS, UNMATCHED = 2_000, 500, 50
"""The least evidence: in rows, in rows where there is other evidence, and in labels with no row."""
ONLY_POSITIVES, LATER_RUN = 200, 10_000
"""Labels of one class: if they seem to be the positives alone, and if there has been another."""
PAST_WEEK, PAST_MONTH, MOST_DAYS = 10, 35, 90
"""In days: pauses that outlast a weekly and a monthly batch, and the wait for a first label."""
PAUSES, RARE = 3, 20
"""A pause is too long at this many times the longest, and this many times the mean."""
ID_PARTS = re.compile(r"\d+"), re.compile(r"[\da-fA-F]+")
CLASS, LENGTH, LONGEST = range(3)
"""Of a run of labels of one class: the last is of the earlier runs."""


@dataclass
class Mark:
    """The join's counts at some moment."""

    rows: int = stored("rows", 0)
    anonymous: int = stored("anonymous", 0)
    late_labels: int = stored("late_labels", 0)
    matched: int = stored("matched", 0)
    positives: int = stored("positives", 0)
    expired: int = stored("expired", 0)
    now: float | None = stored("now")

    def since(self, earlier: "Mark") -> "Mark":
        return Mark(
            self.rows - earlier.rows,
            self.anonymous - earlier.anonymous,
            self.late_labels - earlier.late_labels,
            self.matched - earlier.matched,
            self.positives - earlier.positives,
            self.expired - earlier.expired,
            None if self.now is None or earlier.now is None else self.now - earlier.now,
        )


@dataclass
class StallState:
    reason: str | None = stored("reason")
    """Why the stream does not learn, since an alarm said so."""
    window: Mark = stored("window", Mark)
    """At the last window's end."""
    taught: Mark = stored("taught", Mark)
    """When a label last found its row. With default_label, only a positive counts."""
    labels: int = stored("labels", 0)
    """How many have."""
    first: list[float] = stored("first", lambda: [0.0, 0.0])
    """The time of the first, and how long the stream had waited for it."""
    longest: list[float] = stored("longest", lambda: [0.0, 0.0])
    """Of the pauses between them, in rows and in time."""
    quiet_rows: int = stored("quiet_rows", 0)
    """The rows since then, up to the first label that found no row."""
    repeats: int = stored("repeats", 0)
    """The latest rows, as far back as they are all repeats."""
    run: np.ndarray = stored("run", lambda: np.zeros(3))


class Stalls:
    def __init__(self, state: StallState, join: LabelJoin, settings: ModelSettings) -> None:
        """It only reads `join`."""
        self.state, self._join, self._settings = state, join, settings

    def restart(self, row: int) -> None:
        """What came before is held against the stream no more."""
        state = self.state
        state.window = state.taught = self._mark(row)
        state.reason, state.repeats, state.quiet_rows, state.run[LENGTH] = None, 0, 0, 0

    def check(self, rows: range, labels: np.ndarray, classes: list[str]) -> str | None:
        """Take a window's rows and its scored labels. Gives a reason if it is news."""
        state, mark, has_default = (
            self.state,
            self._mark(rows.stop),
            self._join.fake_label() is not None,
        )
        news, state.window = mark.since(state.window), mark
        if classes and not has_default:
            _follow_runs(labels, state.run)
        state.repeats = 0 if news.rows or news.matched else state.repeats + len(rows)
        if state.taught.now is None and mark.now is not None:
            state.taught = replace(state.taught, now=mark.now)
        pause = mark.since(state.taught)
        if found := news.positives if has_default else news.matched or len(labels):
            lengths = [pause.rows, pause.now or 0]
            if not state.labels:  # That was a delay, and need not come again.
                state.first, lengths = [mark.now or 0, lengths[1]], [pause.rows / 2, 0]
            state.longest = list(map(max, state.longest, lengths))
            state.taught, state.labels, pause = mark, state.labels + found, Mark()
        if not pause.late_labels:
            state.quiet_rows = pause.rows
        reason = self._repeats() or self._pause(pause, classes) or self._one_class(classes)
        said, state.reason = state.reason, reason and (state.reason or reason)
        return None if said else reason

    def _mark(self, row: int) -> Mark:
        t = self._join.state.traffic
        rows = row if self._settings.horizon else t.rows  # A forecast's do not pass the join.
        counts = rows, t.anonymous, t.late_labels, t.matched, t.positives
        return Mark(*counts, self._join.state.expired, t.now)

    def _repeats(self) -> str | None:
        if self.state.repeats < ROWS:
            return None
        return (
            f"Each of its last {self.state.repeats:,} rows is a repeat: it had come before, with "
            "the same id and values. To learn from rows again, reset the model first."
        )

    def _pause(self, pause: Mark, classes: list[str]) -> str | None:
        if pause.rows < SOME_ROWS:
            return None
        if reason := self._unmatched(pause):
            return reason
        if not self._is_too_long(pause):
            return None
        days = f" and {pause.now / DAY:,.1f} days" if pause.now else ""
        span = f"its last {pause.rows:,} rows{days}"
        if pause.anonymous == pause.rows:
            return f"None of {span} had a label, or an id by which a later label could find it."
        if (default := self._join.fake_label()) is not None:
            return (
                f"All its labels are one class, {classes[int(default)]!r:.100}, which is "
                f"default_label: no other has been reported in {span}."
            )
        return f"Nothing has trained for long: no label has found its row in {span}."

    def _is_too_long(self, pause: Mark) -> bool:
        state, settings = self.state, self._settings
        if pause.rows < ROWS:
            return False
        if self._join.default is not None and self._join.fake_label() is None:
            return False  # A regression learns from each row that expires.
        if not state.labels:
            is_hopeless = pause.anonymous == pause.rows
            return is_hopeless or pause.expired >= SOME_ROWS or (pause.now or 0) > MOST_DAYS * DAY
        rows, time = state.longest
        if pause.rows < max(PAUSES * rows, RARE * state.taught.rows / state.labels):
            return False
        if pause.now is None or not state.taught.late_labels:
            return True
        (first, waited), delays = state.first, self._join.state.traffic.times.quantiles()
        least = min(PAUSES * max(delays, default=0), PAST_WEEK * DAY)
        if (state.taught.now or 0) - first < waited / 2:  # All labels so far may be one batch.
            least = PAST_MONTH * DAY
        return pause.now >= max(PAUSES * time, min(least, settings.wait_days * DAY))

    def _unmatched(self, pause: Mark) -> str | None:
        """A new pipeline's first labels are for rows from before it began, and find none."""
        state, before = self.state, self.state.taught
        strays = RARE * (before.late_labels - before.matched) / max(before.matched, 1)
        is_few = pause.late_labels < max(UNMATCHED, strays if before.matched else 0)
        if pause.matched or is_few or pause.rows - state.quiet_rows < SOME_ROWS:
            return None
        of_labels, of_rows = self._join.latest_ids()
        if not (before.matched or pause.expired or _differ_in_form(of_labels, of_rows)):
            days = min(self._settings.wait_days, MOST_DAYS) / 2
            if pause.rows < ROWS if pause.now is None else pause.now < days * DAY:
                return None
        advice = "They may come after their rows have expired: see wait_days and max_waiting."
        if of_labels and of_rows:
            advice = (
                f"The latest label's id is {of_labels[0]!r}, and the latest row's is "
                f"{of_rows[0]!r}. Check id and labels_id."
            )
        return f"No labels match: none of the last {pause.late_labels:,} found its row. {advice}"

    def _one_class(self, classes: list[str]) -> str | None:
        index, length, longest = self.state.run.tolist()
        if length < max(ONLY_POSITIVES, RARE * longest) or self._join.default is not None:
            return None
        name, positive = classes[int(index)], self._settings.positive
        is_positive = positive is not None and known_name(positive, classes) == name
        seem_positives = is_positive or self.state.window.expired > length
        if length < (LATER_RUN if longest else ONLY_POSITIVES if seem_positives else ROWS):
            return None
        reason = f"Its last {length:,.0f} labels are all one class, {name!r:.100}."
        if self.state.window.matched and not longest:
            reason += " If only that class is reported, name the other in default_label."
        return reason


def _differ_in_form(ids: list[str], others: list[str]) -> bool:
    """As "pay_17" and "17" do."""
    for part in ID_PARTS:
        forms, other_forms = ({part.sub("0", id) for id in group} for group in (ids, others))
        if len(forms) == len(other_forms) == 1 and forms != other_forms:
            return True
    return False


@checked_kernel
def _follow_runs(labels: Doubles, run: Doubles) -> None:
    for label in labels:
        if label != run[CLASS]:
            run[CLASS], run[LENGTH], run[LONGEST] = label, 0, max(run[LONGEST], run[LENGTH])
        run[LENGTH] += 1
