"""Settings given as keyword arguments."""

import os
from datetime import timedelta
from pathlib import Path
from typing import Any

from driftline.cli.loading import load_settings
from driftline.cli.options import GROUPS
from driftline.cli.unused import Use

AnyPath = str | os.PathLike[str]


def settings_of(
    caller: str,
    wanted: list[Any],
    keywords: dict[str, Any],
    config: AnyPath | None,
    data: object = None,
) -> list[Any]:
    """The wanted groups. Keywords stand where a command's options do, and are checked likewise.

    `caller` is the function of the API that they were given to, and `data` what it reads.
    """
    options = {name: _as_option(value) for name, value in keywords.items()}
    return load_settings(GROUPS, wanted, options, (), path_of(config), Use(caller, data))


def path_of(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def _as_option(value: Any) -> Any:
    match value:
        case bool():  # As text, true and false serve for a switch and for a class alike.
            return str(value).lower()
        case os.PathLike():
            return os.fspath(value)
        case timedelta():
            return f"{value.total_seconds():f}s"
        case type():
            return f"{value.__module__}:{value.__qualname__}"
    return value
