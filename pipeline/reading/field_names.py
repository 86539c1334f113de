"""Settings may name a field of an envelope's row in full, as `after.id`, or in short, as `id`."""

from functools import lru_cache

from driftline.reading.envelopes import Envelope, Record
from driftline.reading.flatten import Leaves, leaves, open_inside, paths
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings


class FieldNames:
    """Gives a row's fields their short names, except where the settings spell them in full.

    So whatever looks a setting's field up needs to know nothing of envelopes.
    """

    def __init__(self, reading: SourceSettings, model: ModelSettings, *roles: str | None) -> None:
        """`roles` are further fields that, like the id, may lie in a change event's metadata."""
        roles = (
            *roles,
            model.label,
            reading.id,
            reading.stream_by,
            reading.event_time,
            model.series,
        )
        self._roles = [name for name in dict.fromkeys(roles) if name]
        self._others = [
            *reading.ignore,
            *model.categorical,
            *model.text,
            *model.numeric,
            *model.keep,
        ]
        named = [*self._roles, *self._others]
        named += [name.removeprefix("payload.").removeprefix("after.") for name in named]
        self._outers = sorted({outer for name in named for outer in paths(name) if outer != name})
        spelling = lru_cache(16_384)(self._spelling)
        self._spelt = lru_cache(16)(lambda names, prefix: [spelling(n, prefix) for n in names])
        self._outside = lru_cache(64)(self._named_outside)

    def values(self, row: Record, prefix: str) -> Leaves:
        """A JSON column is text, and is opened if a setting names a field inside it."""
        found = open_inside(leaves(row), self._outers)
        return dict(zip(self._spelt(tuple(found), prefix), found.values(), strict=True))

    def metadata(self, envelope: Envelope) -> tuple[Leaves, list[str]]:
        """The values outside the row that have a role, and the other settings' names there."""
        metadata = envelope.metadata or {}
        roles, others = self._outside(tuple(metadata), envelope.prefix.startswith("payload."))
        if not roles:
            return {}, others
        found = leaves({head: metadata[head] for _, _, head in roles})
        return {name: found[path] for name, path, _ in roles if path in found}, others

    def _spelling(self, short: str, prefix: str) -> str:
        """A field's name as the first setting that covers it has it."""
        spellings = prefix + short, prefix.removeprefix("payload.") + short, short
        for setting in (*self._roles, *self._others):
            for name in spellings:
                if f"{name}.".startswith(f"{setting}."):
                    return name
        return short

    def _named_outside(
        self, heads: tuple[str, ...], in_payload: bool
    ) -> tuple[list[tuple[str, str, str]], list[str]]:
        """Each role's name, path and outermost field, and the other names, among these fields."""

        def located(name: str) -> tuple[str, str, str]:
            path = name.removeprefix("payload.") if in_payload else name
            return name, path, path.partition(".")[0]

        roles = [role for role in map(located, self._roles) if role[2] in heads]
        beside = (*heads, "schema") if in_payload else heads
        return roles, [name for name in self._others if located(name)[2] in beside]
