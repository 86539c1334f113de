"""What the dashboard knows of a pipeline. One thread feeds it while another reads it."""

import time
from collections import Counter, OrderedDict, deque
from threading import Lock

from driftline.report.attention import Peers
from driftline.report.history import FEWEST_SCORED, History, Limits, Record, by_attention
from driftline.report.overall import Overall
from driftline.report.page import as_json
from driftline.report.timeline import rounded

LIMITS = Limits(points=100, alarms=50, mistakes=1_000)
PULSES = 300
LETTERS = 10
READING_PAST = "Reading the pipeline's past."


class Board:
    def __init__(self, name: str, most_streams: int) -> None:
        """Past that many streams, it forgets the one that has been silent longest."""
        self._name, self._most_streams = name, most_streams
        self._lock = Lock()
        self._streams = OrderedDict[str, History]()
        self._predicted: dict[str, int] = {}
        """Each stream's rows by its latest prediction, which is up to 99 ahead of its metrics."""
        self._counts = Counter[str]()
        self._refused = Counter[str]()
        """The dead letters of keys that are no stream."""
        self._letters = deque[Record](maxlen=LETTERS)
        self._pulses = deque[tuple[float, float | None, int | None, int | None]](maxlen=PULSES)
        self.notice: str | None = "Connecting to Kafka."
        """Why the figures are not up to date, if they are not."""
        self.is_loading = True

    def start_anew(self) -> None:
        """Forget what was read of the topics."""
        with self._lock:
            for kept in (self._streams, self._predicted, self._counts, self._refused):
                kept.clear()
            self._letters.clear()
            self.notice, self.is_loading = READING_PAST, True

    def add_prediction(self, stream: str, row: int) -> None:
        with self._lock:
            self._history(stream)
            self._predicted[stream] = row + 1

    def add_metrics(self, record: Record) -> None:
        with self._lock:
            name = record["stream"]
            if name in self._streams and record["row"] < self._streams[name].row:
                del self._streams[name]  # It expired, and a new stream has its name.
            self._history(name).add_metrics(record)

    def add_alarm(self, record: Record) -> None:
        with self._lock:
            self._history(record["stream"]).add_alarm(record)

    def add_dead_letter(self, letter: Record) -> None:
        with self._lock:
            self._counts["dead_letters"] += 1
            self._letters.appendleft(letter)
            if letter["stream"] is not None:
                self._count_refusal(letter["stream"])
            elif letter["key"] in self._streams:  # The user's own key can be anything.
                self._count_refusal(letter["key"])

    def _count_refusal(self, key: str) -> None:
        """A key may be junk, so it takes several letters to make it a stream."""
        if key in self._streams or key in self._refused or len(self._refused) < self._most_streams:
            self._refused[key] += 1
        if key in self._streams or self._refused[key] == LETTERS:
            self._history(key).add_dead_letters(self._refused.pop(key))

    def add_unreadable(self) -> None:
        with self._lock:
            self._counts["unreadable"] += 1

    def add_pulse(self, rate: float | None, lag: int | None, uncopied: int | None) -> None:
        """Rows predicted a second, the messages that wait, and the intake's part of those.

        They are None while Kafka does not answer.
        """
        with self._lock:
            self._pulses.append((round(time.time(), 1), rounded(rate), lag, uncopied))

    def state(self, stream: str | None, latest: bool) -> str:
        """As JSON, with the charts of that stream, or else of the one in most need."""
        with self._lock:
            peers = Peers((history.so_far for history in self._streams.values()), FEWEST_SCORED)
            lines = sorted((h.line(peers) for h in self._streams.values()), key=by_attention)
            if stream not in self._streams:
                stream = lines[0]["name"] if lines else None
            state = {
                "summary": self._summary(),
                "streams": [line | {"rows": self._rows(line["name"])} for line in lines],
                "view": None if stream is None else self._view(stream, peers, latest),
                "notice": self.notice,
                "loading": self.is_loading,
                "now": time.time(),
                "pulses": list(self._pulses),
                "letters": list(self._letters),
            }
            return as_json(state)

    def _view(self, stream: str, peers: Peers, latest: bool) -> Record:
        history = self._streams[stream]
        return history.view(peers, latest) | {"understood": history.understood}

    def _history(self, name: str) -> History:
        if name not in self._streams:
            self._streams[name] = History(name, LIMITS)
            if len(self._streams) > self._most_streams:
                self._predicted.pop(self._streams.popitem(last=False)[0], None)
                self._counts["forgotten"] += 1
        self._streams.move_to_end(name)
        return self._streams[name]

    def _rows(self, name: str) -> int:
        return max(self._streams[name].row + 1, self._predicted.get(name, 0))

    def _summary(self) -> Record:
        """The fields of a run's summary that the page uses, over the streams that are kept."""
        histories = self._streams.values()
        overall = Overall()
        for history in histories:
            overall.add(history)
        summary: Record = {
            "source": self._name,
            "rows": sum(map(self._rows, self._streams)),
            "streams": len(histories),
            "alarms": sum((history.alarm_counts for history in histories), Counter[str]()),
            **{name: self._counts[name] for name in ("dead_letters", "unreadable", "forgotten")},
        }
        return summary | {"overall": overall.view()}
