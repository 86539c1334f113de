"""Refuses or reports the settings that cannot take effect.

One that is given to the command itself is refused. One from the file or the environment only gets
a note, since those serve all of a pipeline's commands.
"""

import logging
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from driftline.cli.unused_rules import GROUP_REASONS, RULES, Rule, names_in
from driftline.errors import DriftlineError
lazy from driftline.service.logs import JsonFormatter


@dataclass(frozen=True)
class Use:
    """The command, or the function of the Python API, that settings are loaded for."""

    command: str
    source: object = None
    """Its SOURCE or its data frame."""


def never_used(command: str, groups: Collection[Any]) -> set[str]:
    """The settings that have no effect on a command, whatever else it is given."""
    return {name for rule in _rules(command, groups) if not rule.when for name in rule.settings}


def check_use(use: Use, groups: Collection[Any], values: dict[str, Any], given: set[str]) -> None:
    """`groups` are those that the command takes, and `given` names what it was given itself."""
    run = SimpleNamespace(**values, command=use.command, source=use.source)
    defaults = {name: value for group in GROUP_REASONS for name, value in vars(group()).items()}
    changed = {name for name, value in values.items() if value not in (defaults[name], "")}
    notes = []
    for rule in _rules(use.command, groups):
        names = rule.settings & changed
        if not names or (rule.when and not rule.when(run)):
            continue
        if rule.refuses and (refused := ", ".join(sorted(names & given))):
            raise DriftlineError(f"{refused} would have no effect on `{use.command}`: {rule.why}.")
        notes.append(f"{', '.join(sorted(names))} ({rule.why})")
        changed -= names
    if notes:
        note = f"These settings have no effect on `{use.command}`: {'; '.join(notes)}."
        _print_note(note, use.command, values)


def _rules(command: str, groups: Collection[Any]) -> Iterator[Rule]:
    """The rules that may hold for a command. The first that holds for a setting is its reason."""
    taken = {name for group in groups for name in names_in(group)}
    for group, why in GROUP_REASONS.items():
        yield Rule(names_in(group) - taken, why)
    yield from (rule for rule in RULES if not rule.commands or command in rule.commands)


def _print_note(note: str, command: str, values: dict[str, Any]) -> None:
    line = f"Note: {note}"
    if command in ("worker", "serve") and values["log_format"] == "json":  # Every line is JSON.
        formatter = JsonFormatter({"pipeline": values["name"], "worker": values["worker_id"]})
        line = formatter.format(logging.makeLogRecord({"levelname": "INFO", "msg": note}))
    print(line, file=sys.stderr)
