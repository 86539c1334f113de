"""All that a stream knows, and its plain form for snapshots and files."""

from dataclasses import dataclass, field, replace
from typing import Any

from pipeline.core import snapshot
from pipeline.core.alarms.watch import Watch
from pipeline.core.context import Context
from pipeline.core.examples import Examples
from pipeline.core.features import Columns
from pipeline.core.labels import Classes
from pipeline.core.metrics import Scoreboard
from pipeline.core.model import Model
from pipeline.core.scaling import Moments
from pipeline.core.steps import Steps
from pipeline.core.versions import Versions
from pipeline.core.waiting import Queue
from pipeline.settings.model import ModelSettings

FIXED_SETTINGS = ("model", "task", "window", "horizon")
KNOWLEDGE = ("settings", "columns", "classes", "moments", "model")
"""The fields that make up a model which can be kept, or given to another stream."""
OVERLAPPING = ("ahead", "unlearned", "unscored")
"""The lists whose rows are mostly in `recent` too."""


@dataclass
class Memory:
    settings: dict[str, Any]
    arrivals: int = 0
    reported: int = 0
    adopted: int = 0
    """The row at which its columns and classes were last replaced."""
    frozen: bool = False
    halted: str | None = None
    """The exception that its learner raised."""
    columns: Columns = field(default_factory=Columns)
    classes: Classes = field(default_factory=Classes)
    moments: Moments = field(default_factory=Moments)
    context: Context = field(default_factory=Context)
    recent: Examples = field(default_factory=Examples)
    ahead: Examples = field(default_factory=Examples)
    """The rows whose horizon has not yet come."""
    queue: Queue = field(default_factory=Queue)
    unlearned: Examples = field(default_factory=Examples)
    unscored: Examples = field(default_factory=Examples)
    model: Model = field(default_factory=Model)
    versions: Versions = field(default_factory=Versions)
    scoreboard: Scoreboard = field(default_factory=Scoreboard)
    watch: Watch = field(default_factory=Watch)
    warned: list[str] = field(default_factory=list)
    """The settings that it has raised a `data` alarm about, as NAME=VALUE."""

    @classmethod
    def new(cls, settings: ModelSettings) -> "Memory":
        return cls({key: getattr(settings, key) for key in FIXED_SETTINGS})

    @classmethod
    def unpack(cls, saved: dict[str, Any], steps: Steps) -> "Memory":
        """From `pack` or `knowledge`. Refuses what does not fit the settings."""
        memory = cls.new(steps.settings)
        for key, value in memory.settings.items():
            if (stored := saved["settings"][key]) != value:
                raise snapshot.MisfitError(f"was trained with --{key} {stored}, not {value}")
        if saved.get("scoreboard", {}).get("total") and steps.settings.positive is None:
            memory.scoreboard.tracked = [0, 1]  # Format 1 does not say, and always tracked these.
        snapshot.fill(memory, saved)
        values = {example.row: example.values for example in memory.recent}
        for name in OVERLAPPING:
            for example in getattr(memory, name):
                example.values = values.get(example.row, example.values)
        memory.model.resume(steps)
        return memory

    def pack(self) -> dict[str, Any]:
        """A row's values are stored once: `recent` has them for the other lists."""
        recent = {example.row for example in self.recent}
        lists: dict[str, Any] = {}
        for name in OVERLAPPING:
            rows = getattr(self, name)
            if all(example.row in recent for example in rows):
                lists[name] = Examples(replace(example, values=b"") for example in rows)
        return snapshot.plain(replace(self, **lists))

    def knowledge(self) -> dict[str, Any]:
        return {name: snapshot.plain(getattr(self, name)) for name in KNOWLEDGE}

    def summary(self) -> dict[str, Any]:
        """What `models list` shows."""
        return {
            "rows": self.arrivals,
            "version": self.model.version,
            "state": "halted" if self.halted else "frozen" if self.frozen else "learning",
            "reason": self.halted,
            "waiting": self.queue.size,
            "kept": [[kept["version"], kept["row"]] for kept in self.versions.kept],
        }
