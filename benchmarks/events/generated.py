"""Simulated events with ids and text, to measure on tables that no default was tuned on."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

ROWS = 30_000
SYLLABLES = [consonant + vowel for consonant in "bdgklmnprstv" for vowel in "aeiou"]


def clicks(random: Generator) -> pd.DataFrame:
    """Users, sites and adverts each shift the odds. Adverts come and go, and wear out."""
    user, site = _popular(random, 3_000), _popular(random, 200)
    age, position = random.integers(30, size=ROWS), random.integers(1, 6, ROWS)
    advert = np.arange(ROWS) // 100 + 30 - age
    odds = _effect(random, user) + 0.7 * _effect(random, site) + 0.7 * _effect(random, advert)
    clicked = random.random(ROWS) < expit(odds - 0.03 * age - 0.2 * position - 1.5)
    columns = _ids(user=user, site=site, advert=advert)
    return pd.DataFrame(columns | {"position": position, "label": clicked.astype(int)})


def tickets(random: Generator) -> pd.DataFrame:
    """A fifth of a message's made-up words are typical of its queue, as its customer may be."""
    words = np.array(["".join(word) for word in random.choice(SYLLABLES, (5_000, 3))])
    typical = random.integers(len(words), size=(6, 300))
    customer = _popular(random, 2_000)
    queue = np.where(random.random(ROWS) < 0.3, customer % 6, _popular(random, 6))
    common, own = _popular(random, len(words), 20), typical[queue, _popular(random, 300, 20)]
    messages = words[np.where(random.random(own.shape) < 0.2, own, common)].T
    lengths = random.integers(4, 21, ROWS)
    text = [" ".join(message[:length]) for message, length in zip(messages, lengths, strict=True)]
    return pd.DataFrame(_ids(customer=customer) | {"text": text} | _ids(label=queue))


def deliveries(random: Generator) -> pd.DataFrame:
    """Each courier has a pace and each kitchen a wait. Traffic rises and falls unseen."""
    courier, kitchen = random.integers(300, size=ROWS), _popular(random, 800)
    km = random.gamma(3, 1, ROWS).round(1)
    traffic = 1 + 0.2 * np.sin(np.arange(ROWS) / 400)
    riding = 3 * km * traffic * np.exp(0.25 * _effect(random, courier))
    minutes = riding + 10 * np.exp(0.4 * _effect(random, kitchen)) + random.gamma(2, 2, ROWS)
    columns = _ids(courier=courier, kitchen=kitchen)
    return pd.DataFrame(columns | {"km": km, "label": minutes.round(1)})


def _popular(random: Generator, count: int, each_row: int | None = None) -> np.ndarray:
    """Draws for each row from `count` values, of which the first are the commonest."""
    weights = 1 / np.arange(3, count + 3)
    return random.choice(count, (each_row, ROWS) if each_row else ROWS, p=weights / weights.sum())


def _effect(random: Generator, ids: np.ndarray) -> np.ndarray:
    return random.normal(size=ids.max() + 1)[ids]


def _ids(**columns: np.ndarray) -> dict[str, list[str]]:
    return {name: [f"{name[0]}{n}" for n in numbers] for name, numbers in columns.items()}


GENERATORS: dict[str, Callable[[Generator], pd.DataFrame]] = {
    generator.__name__: generator for generator in (clicks, tickets, deliveries)
}
