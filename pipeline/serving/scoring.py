"""Turns a request's events into rows as the intake would, and scores them."""

import asyncio
import logging
from collections import defaultdict
from http import HTTPStatus
from itertools import islice
from typing import Any

from driftline.errors import RejectedError
from driftline.features.discovery import check_size
from driftline.intake.feeds import row_of
from driftline.intake.fields import listed
from driftline.intake.plan import event_changes, event_fields
from driftline.reading.field_names import FieldNames
from driftline.records import Prediction, Row, is_missing
from driftline.serving.exported import columns_of, fields_of
from driftline.serving.source import RefusedError, Source
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings
from driftline.stream import Stream
from driftline.training.faults import describe

log = logging.getLogger(__name__)

PATIENCE = 3
"""A request takes this many turns of the event loop from its socket to the queue."""
MOST_TOGETHER = 64

Job = tuple[list[Row], asyncio.Future[list[Prediction]]]


class EventReader:
    def __init__(self, reading: SourceSettings, model: ModelSettings) -> None:
        self.model, self._reading = model, reading
        self._fields, self._names = event_fields(reading, model, False), FieldNames(reading, model)

    def read(self, record: Any) -> tuple[str | None, Row]:
        """The name of its stream, if events have a field for that, and its row."""
        if not isinstance(record, dict):
            raise RejectedError(f"An event is an object of fields, not {record!r:.50}.")
        # A new one each time, since it remembers the ids that it has seen.
        event = event_changes(self._names, self._reading, self.model).read(record, "")
        if event.skipped or event.is_label:
            raise RejectedError("The field 'op' says that the event creates no row.")
        name, row = row_of(event, self._fields.opened(event.values), self._fields, "", None)
        if not row.features and not (self.model.horizon and row.label is not None):
            raise RejectedError(f"The event has no features. Its fields: {listed(event.values)}.")
        row.id = row.id or None
        return name if self._fields.stream else None, row


class Scorer:
    """Requests that arrive together are scored together, which costs little more than one."""

    def __init__(self, source: Source, reading: SourceSettings) -> None:
        self._source, self._reading = source, reading
        self._reader: EventReader | None = None
        self._jobs: dict[Stream, list[Job]] = {}

    async def score(self, events: list[Any], named: str | None) -> tuple[list[Prediction], float]:
        """Also gives when the oldest model was made. `named` is the request's own stream."""
        rows, places = self._read(events, named)
        found: dict[int, Prediction] = {}
        made_at = []
        for name, own in places.items():
            stream = await self._source.find(name)
            for at in own:
                _check(stream, rows[at], at)
            made_at.append(self._source.made_at(name))
            found.update(zip(own, await self._queue(stream, [rows[at] for at in own]), strict=True))
            for at in own:  # New streams share one model.
                found[at].stream = stream.name if name is None else name
        oldest = min(made_at) if made_at else self._source.made_at()
        return [found[at] for at in range(len(rows))], oldest

    def _read(
        self, events: list[Any], named: str | None
    ) -> tuple[list[Row], dict[str | None, list[int]]]:
        if (settings := self._source.settings) is None:
            raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, str(self._source.trouble))
        if self._reader is None or self._reader.model is not settings:
            self._reader = EventReader(self._reading, settings)
        if named is not None and (field := self._reading.stream_by):
            message = f"The field {field!r} names an event's stream, so leave out ?stream=."
            raise RefusedError(HTTPStatus.BAD_REQUEST, message)
        rows, places = [], defaultdict(list)
        for at, event in enumerate(events):
            try:
                name, row = self._reader.read(event)
            except RejectedError as reason:
                raise RefusedError(HTTPStatus.UNPROCESSABLE_CONTENT, str(reason), at) from None
            rows.append(row)
            places[named if name is None else name].append(at)
        return rows, places

    def _queue(self, stream: Stream, rows: list[Row]) -> asyncio.Future[list[Prediction]]:
        loop = asyncio.get_running_loop()
        if not self._jobs:
            loop.call_soon(self._gather, 1, PATIENCE)
        self._jobs.setdefault(stream, []).append((rows, answer := loop.create_future()))
        return answer

    def _gather(self, before: int, patience: int) -> None:
        """Score once no further request is on its way through the event loop."""
        count = sum(map(len, self._jobs.values()))
        patience = PATIENCE if count > before else patience - 1
        if patience and count < MOST_TOGETHER:
            asyncio.get_running_loop().call_soon(self._gather, count, patience)
            return
        jobs, self._jobs = self._jobs, {}
        for stream, own in jobs.items():
            self._score(stream, [job for job in own if not job[1].cancelled()])

    def _score(self, stream: Stream, jobs: list[Job]) -> None:
        try:
            made = list(self._source.turns.score(stream, [row for job in jobs for row in job[0]]))
        except Exception as error:
            if len(jobs) == 1:
                log.error("The model failed on a request.", exc_info=error)
                message = f"The model raised {describe(error)}."
                jobs[0][1].set_exception(RefusedError(HTTPStatus.INTERNAL_SERVER_ERROR, message))
            else:  # One request must not fail the others.
                for job in jobs:
                    self._score(stream, [job])
            return
        for prediction in made:  # Each is scored as the next row.
            prediction.row = made[0].row
        rest = iter(made)
        for rows, answer in jobs:
            answer.set_result(list(islice(rest, len(rows))))


def _check(stream: Stream, row: Row, at: int) -> None:
    """A row of only unknown fields would get a score that says nothing about it."""
    features, state, most = row.features or {}, stream.state, stream.settings.max_columns
    try:
        if len(features) > most:
            check_size(features, state.features.columns, most)
        if (series := stream.settings.series) and is_missing(features.get(series)):
            raise RejectedError(f"The field {series!r}, which names the series, is missing.")
        is_trained, is_forecast = state.training.model.version, stream.settings.horizon
        has_present = is_forecast and row.label is not None
        if is_trained and not has_present and features.keys().isdisjoint(fields_of(stream)):
            raise RejectedError(
                f"None of the event's fields ({listed(features)}) is one of the model's columns "
                f"({listed(columns_of(stream))})."
            )
    except RejectedError as reason:
        raise RefusedError(HTTPStatus.UNPROCESSABLE_CONTENT, str(reason), at) from None
