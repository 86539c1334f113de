"""The manual's command lines and settings files. What needs a cluster is parsed, and not run."""

import json
import re
import shlex
from dataclasses import fields
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from driftline.cli import loading, options
from driftline.cli.main import driftline
from driftline.cli.options import GROUPS
from driftline.producers.datasets import DATASETS
from tests.docs.pages import PAGES, ROOT, blocks, spans
from tests.docs.samples import write_samples

pytestmark = pytest.mark.usefixtures("no_settings")

SHELL = blocks("sh", "bash", "shell")
TARGETS = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
SETTINGS = {setting.name for group in GROUPS for setting in fields(group)}


def commands(block):
    """The words of each command, with `make replay` as the command that it runs."""
    for line in block.text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars="&|;<>")
        lexer.whitespace_split = True
        for _, run in groupby(lexer, lambda word: set(word) <= set("&|;<>")):
            words = list(run)
            if words[:2] == ["make", "replay"]:
                given = dict(word.split("=", 1) for word in words[2:])
                arguments = [given.get("DATASET", "sea"), *shlex.split(given.get("ARGS", ""))]
                words = ["driftline", "replay", *arguments]
            while len(words) > 1 and re.match(r"(export$|[A-Z_]+=)", words[0]):
                yield [words.pop(0)]
            yield words[2:] if words[:2] == ["uv", "run"] else words


CALLS = [
    pytest.param(words[1:], id=f"{block} {' '.join(words[1:3])}")
    for block in SHELL
    for words in commands(block)
    if words[0] == "driftline"
]


def find_command(words):
    command = driftline
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def is_quick_and_offline(words):
    slow = {*DATASETS, "--compile", "--preset", "--start", "--config", "--labels", "cuda"}
    return words[0] in ("evaluate", "datasets", "settings") and slow.isdisjoint(words)


class SettingsLoaded(Exception):
    pass


def parse(words, monkeypatch):
    """Go as far as the command would before it does anything."""
    load_settings = loading.load_settings

    def load_and_stop(*arguments):
        load_settings(*arguments)
        raise SettingsLoaded

    monkeypatch.setattr(options, "load_settings", load_and_stop)
    monkeypatch.setattr(click.Path, "convert", lambda _, value, *__: Path(value))
    for word in words:
        if word.endswith(".toml"):
            Path(word).touch()
    command, rest = find_command(words)
    with command.make_context("driftline", [w for w in rest if w != "--help"]) as context:
        if "pairs" in context.params:
            with pytest.raises(SettingsLoaded):
                command.invoke(context)


@pytest.mark.parametrize("words", CALLS)
def test_a_command_line_works(words, monkeypatch):
    words = [re.sub(r"\$\{?\w+\}?", "value", word) for word in words]
    if not is_quick_and_offline(words):
        parse(words, monkeypatch)
        return
    write_samples(" ".join(words))
    monkeypatch.setenv("DRIFTLINE_LIMIT", "300")
    monkeypatch.setenv("DRIFTLINE_COMPILE", "off")
    done = CliRunner().invoke(driftline, words, catch_exceptions=False)
    assert done.exit_code == 0 and done.output, done.output
    for summary in Path().rglob("summary.json"):
        assert not json.loads(summary.read_text()).get("dead_letters")


@pytest.mark.parametrize(
    "mistake", ["worker --nmae x", "worker --set nmae=x", "tail", "models rollback a --too 3"]
)
def test_a_line_that_is_only_parsed_can_fail(mistake, monkeypatch):
    with pytest.raises((click.UsageError, loading.DriftlineError)):
        parse(mistake.split(), monkeypatch)


@pytest.mark.parametrize("block", SHELL, ids=str)
def test_targets_modules_and_variables_exist(block):
    for words in commands(block):
        match words:
            case ["make", target, *_]:
                assert target in TARGETS
            case ["python", "-m", module, *_]:
                assert find_spec(module)
            case [variable] if found := re.match(r"DRIFTLINE_(\w+?)(__|=)", variable):
                assert found[1].lower() in SETTINGS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_named_in_the_text_exist_with_their_options(page):
    for span in spans(page, "code_inline"):
        if span.content.startswith("driftline "):
            command, rest = find_command(span.content.split()[1:])
            known = {name for p in command.params for name in (*p.opts, *p.secondary_opts)}
            used = {word.partition("=")[0] for word in rest if word.startswith("--")}
            assert used <= {*known, "--help"}, span.content


@pytest.mark.parametrize("block", blocks("toml"), ids=str)
def test_a_settings_file_loads(block):
    (file := Path("driftline.toml")).write_text(block.text)
    assert loading.load_settings(GROUPS, GROUPS, {}, (), file) != [group() for group in GROUPS]
