"""The one page that is both the report and the dashboard, with its scripts and styles inside."""

import json
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from string import Template
from typing import Any

ASSETS = Path(__file__).with_name("assets")
STYLES = ("uplot/uPlot.min.css", "page.css", "verdicts.css")
SCRIPTS = (
    "uplot/uPlot.iife.min.js",
    "elements.js",
    "charts.js",
    "scores.js",
    "alarms.js",
    "mistakes.js",
    "threshold.js",
    "outstanding.js",
    "forecasts.js",
    "learner.js",
    "verdict.js",
    "overview.js",
    "comparison.js",
    "understood.js",
    "live.js",
    "address.js",
    "main.js",
)


def render(runs: list[dict[str, Any]] | None) -> bytes:
    """A report of those runs. With None, a dashboard, which asks its server for its data."""
    style = "\n".join(map(_read, STYLES))
    script = f"/*! uPlot\n{_read('uplot/LICENSE')}*/\n" + "\n".join(map(_read, SCRIPTS))
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; "
        f"base-uri 'none'; form-action 'none'; connect-src '{'self' if runs is None else 'none'}'"
    )
    # With no "<" in it, no name in the data can end its element.
    data = as_json(runs).replace("<", "\\u003c")
    page = Template(_read("page.html"))
    return page.substitute(policy=policy, style=style, script=script, data=data).encode()


def as_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def _read(name: str) -> str:
    return (ASSETS / name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
