"""Refuses settings that would give a pipeline's models another meaning."""

import shlex
from collections.abc import Mapping
from typing import Any

from driftline.errors import DriftlineError, StateError

CHANGEABLE = (
    *("source_topic", "label", "default_label"),
    *("labels_topic", "labels_field", "labels_value"),
)
RENAMED = "If both mean the same, as after a rename"


def check_formerly(formerly: Mapping[str, Any]) -> None:
    for name in formerly:
        if name not in CHANGEABLE and not name.startswith("learner."):
            raise DriftlineError(
                f"formerly takes {', '.join(CHANGEABLE)} or learner.NAME, and not {name!r:.50}."
            )


def refuse_changes(
    pipeline: str,
    stored: Mapping[str, Any],
    present: Mapping[str, Any],
    formerly: Mapping[str, Any] | None = None,
    when: str = RENAMED,
) -> None:
    """Raise if a stored setting differs from the present one.

    `formerly` is the setting of that name, which allows changes from the values that it gives.
    Without it no change is allowed. `when` tells the user in what case to use it.
    """
    changed = {
        name: _text(value)
        for name, value in stored.items()
        if value != present.get(name)
        if not (formerly and name in formerly and _text(formerly[name]) == _text(value))
    }
    if not changed:
        return
    told = "; ".join(
        f"{name} {old}, not {_text(present.get(name))}" for name, old in changed.items()
    )
    message = (
        f"The pipeline {pipeline} was run with {told}. Go back to that, or start a new "
        "pipeline with another --name."
    )
    if formerly is not None:
        options = (f"--set {shlex.quote(f'formerly.{n}={old}')}" for n, old in changed.items())
        message += f" {when}, add {' '.join(options)}."
    raise StateError(message)


def _text(value: Any) -> str:
    """As it would be typed."""
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
