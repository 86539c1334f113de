"""Merges the settings: options first, then DRIFTLINE_*, then the TOML file, then the defaults."""

import json
import os
import sys
import tomllib
from collections.abc import Iterable
from dataclasses import MISSING, Field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_origin

import pydantic

from pipeline.errors import DriftlineError
from pipeline.settings.model import ModelSettings

DEFAULT_FILE = Path("driftline.toml")
STRICTNESS = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


def load_settings(
    groups: Iterable[Any],
    wanted: Iterable[Any],
    options: dict[str, Any],
    pairs: Iterable[str],
    file: Path | None,
) -> list[Any]:
    """Check the settings of all the groups, and return those of the wanted ones."""
    declared = {setting.name: setting for group in groups for setting in fields(group)}
    definitions: Any = {name: (s.type, _field(s)) for name, s in declared.items()}
    schema = pydantic.create_model("Settings", __config__=STRICTNESS, **definitions)
    assignments = [_parse(pair, declared) for pair in (*_environment(declared), *pairs)]
    merged: dict[str, Any] = {}
    for layer in (_read(file), *assignments, options):
        for name, value in layer.items():
            nested = isinstance(value, dict) and isinstance(merged.get(name), dict)
            merged[name] = merged[name] | value if nested else value
    values = _validate(schema, merged, "")
    loaded = [group(**{s.name: values[s.name] for s in fields(group)}) for group in wanted]
    return [_with_learner(group) if isinstance(group, ModelSettings) else group for group in loaded]


def _with_learner(settings: ModelSettings) -> ModelSettings:
    """Check the model's name, and give its options their types."""
    from pipeline.learners.registry import find_learner

    if ":" in settings.model:
        sys.path.append(str(Path.cwd()))
    options = fields(find_learner(settings.model).Options)
    definitions: Any = {option.name: (option.type, _field(option)) for option in options}
    schema = pydantic.create_model("Options", __config__=STRICTNESS, **definitions)
    values = _validate(schema, settings.learner, "learner.")
    return replace(settings, learner={name: values[name] for name in settings.learner})


def _field(setting: Field[Any]) -> Any:
    default = setting.default if setting.default_factory is MISSING else setting.default_factory()
    return pydantic.Field(default, **{k: v for k, v in setting.metadata.items() if k != "flag"})


def _validate(
    schema: type[pydantic.BaseModel], values: dict[str, Any], prefix: str
) -> dict[str, Any]:
    for name in values.keys() - schema.model_fields:
        close = get_close_matches(name, schema.model_fields, 1)
        hint = f" Did you mean {prefix}{close[0]}?" if close else ""
        raise DriftlineError(f"Unknown setting {prefix}{name}.{hint}")
    try:
        return dict(schema.model_validate(values))
    except pydantic.ValidationError as error:
        problem = error.errors()[0]  # Its input is left out, since that may be a secret.
        raise DriftlineError(f"Setting {prefix}{problem['loc'][0]}: {problem['msg']}.") from None


def _read(file: Path | None) -> dict[str, Any]:
    if file is None and not DEFAULT_FILE.exists():
        return {}
    try:
        table = tomllib.loads((file or DEFAULT_FILE).read_text("utf-8-sig"))
    except ValueError as error:
        raise DriftlineError(f"{file or DEFAULT_FILE} is not valid TOML: {error}.") from None
    return {
        # As text, true and false serve for a switch and for a class alike.
        name.replace("-", "_"): str(value).lower() if isinstance(value, bool) else value
        for name, value in table.items()
    }


def _environment(declared: dict[str, Field[Any]]) -> list[str]:
    """DRIFTLINE_KEY and DRIFTLINE_TABLE__KEY, as `--set` would take them.

    Other names are left alone: Kubernetes, for one, sets DRIFTLINE_PORT for a service so named.
    """
    return [
        f"{key}={value}"
        for name, value in os.environ.items()
        if name.startswith("DRIFTLINE_") and value
        if (key := name.removeprefix("DRIFTLINE_").lower().replace("__", ".")).split(".")[0]
        in declared
    ]


def _parse(pair: str, declared: dict[str, Field[Any]]) -> dict[str, Any]:
    """KEY=VALUE, KEY=A,B for a list, or TABLE.KEY=VALUE, where VALUE may be JSON."""
    key, equals, text = pair.partition("=")
    if not equals:
        raise DriftlineError("--set takes KEY=VALUE.")
    name, dot, inner = key.replace("-", "_").partition(".")
    if dot:
        try:
            return {name: {inner: json.loads(text)}}
        except ValueError:
            return {name: {inner: text}}
    is_list = name in declared and get_origin(declared[name].type) is list
    return {name: text.split(",") if is_list else text}
