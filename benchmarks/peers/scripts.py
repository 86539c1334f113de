"""Peers that cannot share Driftline's environment are scripts that declare their own."""

import os
import subprocess
from functools import cache
from pathlib import Path


@cache
def python_for(script: Path | str) -> str:
    """Has uv make the script's environment, and gives its interpreter."""
    uv = os.environ.get("UV", "uv")
    subprocess.run([uv, "sync", "--quiet", "--script", script], check=True)
    return subprocess.check_output([uv, "python", "find", "--script", script], text=True).strip()
