"""Keeps a mistyped secret out of error messages, which end up in logs and bug reports."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from itertools import pairwise, takewhile

import click

from driftline.errors import DriftlineError
from driftline.settings.kafka import KafkaSettings
from driftline.settings.serving import ServingSettings

SECRETS = [f.name for f in (*fields(KafkaSettings), *fields(ServingSettings)) if not f.repr]
ASSIGNMENT = re.compile(rf"({'|'.join(SECRETS).replace('_', '[_-]')})\s*[=:]", re.IGNORECASE)
URL_LOGIN = re.compile(r"(?<=://)(?:[^/\s]*:\S*|[^/\s]+)(?=@)")
BARE_LOGIN = re.compile(r"[^/\s=]*:(?!//)\S+(?=@)")  # As in USER:PASSWORD@HOST.
# The end of a secret's name, perhaps misspelt, and what stands after it in the same word.
MENTION = re.compile(r"(?:pas+w|pwd|secret|token|sasl.p|key.p)[\w-]*(?:[\s=:]+(.*)|$)", re.I | re.S)
BROKER = re.compile(r"(\w+://)?([\w.-]*|\[[\w:.%]+\])(:\d+)?/?")
ADVICE = "Give a secret in the environment, as in DRIFTLINE_SASL_PASSWORD, or in driftline.toml."


def refuse_misplaced(what: str, value: object) -> None:
    """Refuse a value that holds a secret, since any later message may quote such a value."""
    if URL_LOGIN.search(str(value)):
        raise DriftlineError(f"{what} cannot be a URL with a login.")
    if found := ASSIGNMENT.search(str(value)):
        raise DriftlineError(f"{what} has run together with {found[1]}. Give each on its own.")


def check_bootstrap(bootstrap: str) -> None:
    if not all(BROKER.fullmatch(address) for address in re.split(r"[\s,]+", bootstrap)):
        raise DriftlineError(
            "Setting bootstrap takes HOST:PORT, or several with commas. "
            "A login goes in sasl_username and sasl_password."
        )


@contextmanager
def hiding_secrets(words: list[str]) -> Iterator[None]:
    """Rewrite the errors of the command line `words`, so that they quote no likely secret."""
    for word, following in pairwise(words):
        if MENTION.search(word) and re.fullmatch(r"(--set=)?[\w-]+=", word) and _is_bare(following):
            # The secret could pass for a STREAM, and be sent to Kafka.
            raise click.UsageError("--set takes KEY=VALUE, with no space after the =.")
    try:
        yield
    except click.NoSuchOption as error:
        harmless = list(takewhile(lambda word: not MENTION.search(word), words))
        if harmless != words and error.option_name not in (w.partition("=")[0] for w in harmless):
            error.message = f"No such option. It is not shown, in case it is a secret. {ADVICE}"
            error.possibilities = None
        error.message = _hidden(error.message, words)
        raise
    except click.ClickException as error:
        error.message = _hidden(error.message, words)
        raise
    except (DriftlineError, OSError) as error:
        raise DriftlineError(_hidden(str(error), words)) from None


def _hidden(message: str, words: list[str]) -> str:
    for suspect in sorted(filter(None, _suspects(words)), key=len, reverse=True):
        for form in (repr(suspect)[1:-1], suspect):
            message = re.sub(rf"(?<!\w){re.escape(form)}(?!\w)", "***", message)
    return message


def _suspects(words: list[str]) -> Iterator[str]:
    """An address's login, and whatever follows a secret's name, up to the next option."""
    for at, word in enumerate(words):
        yield from URL_LOGIN.findall(word) + BARE_LOGIN.findall(word)
        if mention := MENTION.search(word):
            yield mention[1]
            yield from filter(lambda w: w != "=", takewhile(_is_bare, words[at + 1 :]))


def _is_bare(word: str) -> bool:
    return not word.startswith("--")
