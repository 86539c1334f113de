"""Merges the settings: options first, then DRIFTLINE_*, then the TOML file, then the defaults."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Collection, Iterable, Set
from dataclasses import MISSING, Field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args, get_origin

import pydantic

from driftline.cli.secrets import SECRETS, check_bootstrap, refuse_misplaced
from driftline.cli.unused import Use, check_use
from driftline.errors import DriftlineError
from driftline.settings.model import ModelSettings
lazy from driftline.learners.registry import find_learner

DEFAULT_FILE = Path("driftline.toml")
STRICTNESS = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


def load_settings(
    groups: Iterable[Any],
    wanted: Collection[Any],
    options: dict[str, Any],
    pairs: Iterable[str],
    file: Path | None,
    use: Use | None = None,
) -> list[Any]:
    """Check the settings of all the groups, and return those of the wanted ones.

    With a `use`, those that cannot take effect there are refused, or noted on standard error.
    """
    declared = {setting.name: setting for group in groups for setting in fields(group)}
    shared = [_read(file), *(_parse(pair, declared) for pair in _environment(declared))]
    given = [*(_parse(pair, declared) for pair in pairs), options]
    merged: dict[str, Any] = {}
    for layer in (*shared, *given):
        for name, value in layer.items():
            nested = isinstance(value, dict) and isinstance(merged.get(name), dict)
            merged[name] = merged[name] | value if nested else value
    _refuse_unknown(merged, declared.keys(), "")
    values = _validate(declared, merged, "")
    check_bootstrap(values["bootstrap"] or "")
    for name in merged.keys() - {*SECRETS, "bootstrap", "learner"}:  # A learner may need a login.
        refuse_misplaced(f"Setting {name}", values[name])
    loaded = [_group(kind, values) for kind in wanted]
    if use:
        taken = [(get_args(kind) or [kind])[0] for kind in wanted]
        check_use(use, taken, values, {name for layer in given for name in layer})
    return loaded


def _group(kind: Any, values: dict[str, Any]) -> Any:
    if kind == list[ModelSettings]:
        return _each_model(_filled(ModelSettings, values))
    if kind is not ModelSettings:
        return _filled(kind, values)
    if "," in values["model"]:
        raise DriftlineError("This command takes one model. Only `evaluate` compares several.")
    return _each_model(_filled(kind, values))[0]


def _filled(group: Any, values: dict[str, Any]) -> Any:
    return group(**{setting.name: values[setting.name] for setting in fields(group)})


def _each_model(settings: ModelSettings) -> list[ModelSettings]:
    """Check the models' names, and give each the options that it has, with their types."""
    if ":" in settings.model:
        sys.path.append(str(Path.cwd()))
    names = [name.strip() for name in settings.model.split(",")]
    options = [{o.name: o for o in fields(find_learner(name).Options)} for name in names]
    _refuse_unknown(settings.learner, {option for own in options for option in own}, "learner.")
    models = []
    for name, own in zip(names, options, strict=True):
        given = {option: value for option, value in settings.learner.items() if option in own}
        values = _validate(own, given, "learner.")
        models.append(replace(settings, model=name, learner={key: values[key] for key in given}))
    return models


def _field(setting: Field[Any]) -> Any:
    default = setting.default if setting.default_factory is MISSING else setting.default_factory()
    return pydantic.Field(default, **{k: v for k, v in setting.metadata.items() if k != "flag"})


def _refuse_unknown(values: dict[str, Any], known: Set[str], prefix: str) -> None:
    for name in values.keys() - known:
        # A name with other characters may be a name and a secret that ran together.
        shown = f" {prefix}{name}" if name.isidentifier() else ", with a space or sign in its name"
        raise DriftlineError(f"Unknown setting{shown}.{_hint(name, known, prefix)}")


def _hint(name: str, known: Set[str], prefix: str = "") -> str:
    close = get_close_matches(name, known, 1)
    return f" Did you mean {prefix}{close[0]}?" if close else ""


def _validate(
    declared: dict[str, Field[Any]], values: dict[str, Any], prefix: str
) -> dict[str, Any]:
    definitions: Any = {name: (s.type, _field(s)) for name, s in declared.items()}
    schema = pydantic.create_model("Settings", __config__=STRICTNESS, **definitions)
    try:
        return dict(schema.model_validate(values))
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
    # Raised here, it has no link to pydantic's error, whose input may be a secret.
    raise DriftlineError(f"Setting {prefix}{problem['loc'][0]}: {problem['msg']}.")


def _read(file: Path | None) -> dict[str, Any]:
    if file is None and not DEFAULT_FILE.exists():
        return {}
    file = file or DEFAULT_FILE
    # A UnicodeDecodeError would hold the whole file, with its secrets.
    text = file.read_text("utf-8-sig", errors="surrogateescape")
    if re.search(r"[\udc80-\udcff]", text):
        raise DriftlineError(f"{file} is not valid TOML: save it as UTF-8.")
    try:
        table = tomllib.loads(text)
    except ValueError as error:
        raise DriftlineError(f"{file} is not valid TOML: {error}.") from None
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
    if name not in declared:  # It is not shown, since a secret can end in "=" too.
        hint = _hint(name, declared.keys()) or " `driftline settings` lists them."
        raise DriftlineError(f"--set takes KEY=VALUE, and one KEY is no setting.{hint}")
    if dot:
        try:
            return {name: {inner: json.loads(text)}}
        except ValueError:
            return {name: {inner: text}}
    is_list = get_origin(declared[name].type) is list
    return {name: text.split(",") if is_list else text}
