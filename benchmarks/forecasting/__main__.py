"""`python -m benchmarks.forecasting [FOLDER]` prints the tables of docs/forecasting.md."""

from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import click
import numpy as np
import pandas as pd

import driftline
from benchmarks import markdown
from benchmarks.forecasting import generated

UNSCORED = 0.3
REAL = {
    "walmart": (1, [52]),
    "m4_hourly": (6, [24, 168]),
    "beijing_air": (6, [24, 168]),
    "tweet_volume": (3, [12, 288]),
}
GENERATED = {
    generated.intermittent: (1, [7]),
    generated.trends: (3, []),
    generated.weekdays: (2, [5]),
    generated.monthly: (1, [12]),
    generated.untimed: (4, [17]),
    generated.walks: (1, []),
    generated.uneven: (3, [24]),
    generated.promotions: (1, [7]),
}
"""Each fleet's horizon, and its seasons in rows. Only the naive forecasts are told those."""


class Scores(NamedTuple):
    relative_error: float
    coverage: float
    well_covered: float
    """The share of series whose coverage is 80 to 97%."""


def score(table: pd.DataFrame, horizon: int, seasons: list[int]) -> Scores:
    """For a table in time order, with the columns `series` and `label`."""
    table = table.reset_index(drop=True)
    run = driftline.evaluate(table, task="regression", horizon=horizon, series="series")
    issued = pd.DataFrame([(p.prediction, p.lower, p.upper) for p in run.predictions], dtype=float)
    present, series = table["label"], table["series"]
    labels = present.groupby(series).shift(-horizon)
    scored = (table.index >= UNSCORED * len(table)) & labels.notna()

    def by_series(values: pd.Series) -> pd.Series:
        return values[scored].groupby(series[scored]).mean()

    def against_present(forecasts: pd.Series) -> float:
        errors, naive = (by_series(abs(f.fillna(present) - labels)) for f in (forecasts, present))
        return geometric_mean((errors / naive)[naive > 0].clip(0.01, 100))

    naive = [present, *(present.groupby(series).shift(season - horizon) for season in seasons)]
    inside = labels.between(issued[1], issued[2])
    return Scores(
        against_present(issued[0]) / min(map(against_present, naive)),
        inside[scored].mean(),
        by_series(inside).between(0.8, 0.97).mean(),
    )


def page(fleets: dict[str, tuple[pd.DataFrame, int, list[int]]]) -> str:
    rows, errors = [], []
    for name, (table, horizon, seasons) in fleets.items():
        error, coverage, well_covered = score(table, horizon, seasons)
        sizes = f"{table['series'].nunique():,}", str(horizon)
        rows.append([name, *sizes, f"{error:.2f}", f"{coverage:.1%}", f"{well_covered:.0%}"])
        errors.append(error)
    rows.append(["geometric mean", "", "", f"{geometric_mean(errors):.2f}", "", ""])
    header = "fleet", "series", "horizon", "relative error", "coverage", "series at 80 to 97%"
    return markdown.table(header, rows)


@click.command()
@click.argument("folder", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--seed", default=0, help="Of the generated fleets.")
def main(folder: Path | None, seed: int) -> None:
    """Score the real fleets that FOLDER holds as NAME.csv.gz, and then the generated ones."""
    if folder:
        files = {name: file for name in REAL if (file := folder / f"{name}.csv.gz").exists()}
        if not files:
            raise click.UsageError(f"{folder} holds none of {', '.join(REAL)} as NAME.csv.gz.")
        click.echo(page({name: (pd.read_csv(f), *REAL[name]) for name, f in files.items()}) + "\n")
    made = {f.__name__: (f(np.random.default_rng(seed)), *told) for f, told in GENERATED.items()}
    click.echo(page(made))


if __name__ == "__main__":
    main()
