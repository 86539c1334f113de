"""Every setting, declared once, in plain dataclasses that are quick to import.

Names are unique across the groups: the command line, driftline.toml and DRIFTLINE_* are flat.
"""

from dataclasses import field
from typing import Any


def setting(default: Any, help: str, *, flag: bool = False, **limits: Any) -> Any:
    """Declare a dataclass field as a setting.

    `flag` gives it an option of its own, beside `--set`. `limits` are pydantic's: ge, le, pattern…
    """
    metadata = {"description": help, "flag": flag, **limits}
    if isinstance(default, dict | list):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)
