"""Made-up fleets, each of a kind that the real ones lack. All are tables in time order."""

import numpy as np
import pandas as pd
from numpy.random import Generator


def intermittent(random: Generator) -> pd.DataFrame:
    """Daily counts that are mostly 0, and higher at weekends."""
    days = pd.date_range("2023-01-02", periods=300)
    rates = random.lognormal(-1, 1, 200) * (1 + 0.6 * (days.day_of_week.to_numpy() > 4))[:, None]
    return _table(random.poisson(rates * np.exp(_walk(random, rates.shape, 0.02))), days)


def trends(random: Generator) -> pd.DataFrame:
    """Daily totals of very different sizes, whose slopes drift."""
    shape = 400, 100
    slopes = random.normal(0.5, 1, 100) + _walk(random, shape, 0.05)
    values = (500 + slopes.cumsum(0) + random.normal(0, 1, shape)) * random.lognormal(0, 2, 100)
    return _table(values, pd.date_range("2023-01-02", periods=400))


def weekdays(random: Generator) -> pd.DataFrame:
    """Monday to Friday, with a pattern for each series, and one row in ten missing."""
    days = pd.bdate_range("2023-01-02", periods=400)
    logs = random.normal(0, 0.3, (5, 100))[days.day_of_week] + _walk(random, (400, 100), 0.02)
    table = _table(100 * np.exp(logs + random.normal(0, 0.08, logs.shape)), days)
    return table[random.random(len(table)) > 0.1]


def monthly(random: Generator) -> pd.DataFrame:
    """Eight years of growth, with a yearly pattern."""
    months, shape = pd.date_range("2015-01-01", periods=96, freq="MS"), (96, 300)
    pattern = random.normal(0, 1, (12, 300)) * random.uniform(0, 0.2, 300)
    logs = pattern[months.month - 1] + _walk(random, shape, 0.02) + 0.005 * np.arange(96)[:, None]
    return _table(np.exp(random.normal(6, 1, 300) + logs + random.normal(0, 0.04, shape)), months)


def untimed(random: Generator) -> pd.DataFrame:
    """A wave of 17 steps, with no times."""
    turns = np.arange(800)[:, None] / 17 + random.random(50)
    waves = np.sin(2 * np.pi * turns) * random.uniform(0.5, 3, 50)
    return _table(waves + _walk(random, waves.shape, 0.1) + random.normal(0, 0.5, waves.shape))


def walks(random: Generator) -> pd.DataFrame:
    """Random walks, on which nothing beats the present value."""
    return _table(_walk(random, (600, 50), 1.0), pd.date_range("2023-01-02", periods=600))


def uneven(random: Generator) -> pd.DataFrame:
    """Roughly hourly readings with a daily cycle, each up to 15 minutes off, and with outages."""
    table = _table(np.zeros((1_500, 30)), pd.date_range("2023-01-02", periods=1_500, freq="h"))
    table["time"] += pd.to_timedelta(random.integers(-900, 900, len(table)), "s")
    days = (table["time"] - table["time"][0]).dt.total_seconds().to_numpy().reshape(-1, 30) / 86_400
    values = 5 * np.sin(2 * np.pi * (days + random.random(30))) + _walk(random, days.shape, 0.15)
    table["label"] = 20 + (values + random.normal(0, 0.5, days.shape)).ravel()
    is_up = (random.random((150, 30)) > 0.03).repeat(10, 0).ravel()
    return table[is_up].sort_values("time", kind="stable")


def promotions(random: Generator) -> pd.DataFrame:
    """Daily sales with a weekly pattern, and a column that announces tomorrow's promotion."""
    days, is_on = pd.date_range("2023-01-02", periods=300), random.random((301, 150)) < 0.15
    weekly = np.exp(random.normal(0, 0.2, 7))[days.day_of_week, None]
    table = _table(random.poisson(random.lognormal(4, 0.7, 150) * weekly * (1 + is_on[:-1])), days)
    return table.assign(promotion_tomorrow=is_on[1:].ravel().astype(int))


def _walk(random: Generator, shape: tuple[int, ...], step: float) -> np.ndarray:
    return random.normal(0, step, shape).cumsum(0)


def _table(values: np.ndarray, times: pd.DatetimeIndex | None = None) -> pd.DataFrame:
    """From [steps, series]."""
    steps, count = values.shape
    table = pd.DataFrame({"series": [f"s{n}" for n in range(count)] * steps})
    table["label"] = values.ravel()
    return table if times is None else table.assign(time=times.repeat(count))
