"""The settings that decide what a stream makes of its rows."""

from dataclasses import dataclass
from typing import Any, Literal

from driftline.settings import setting
from driftline.settings.source import DateSettings


@dataclass(frozen=True, kw_only=True)
class KindSettings:
    """What is said of single columns. A sender may give these too."""

    categorical: list[str] = setting([], "Columns of names, kept exactly, such as postcodes.")
    text: list[str] = setting([], "Columns of free text, such as comments.")
    numeric: list[str] = setting([], "Columns of numbers, whatever their names suggest.")
    keep: list[str] = setting(
        [], "A field to copy into each prediction, even if ignored. Repeat for more.", flag=True
    )


@dataclass(frozen=True)
class ModelSettings(KindSettings, DateSettings):
    model: str = setting("committee", "The learner: a name, or package.module:Class.", flag=True)
    learner: dict[str, Any] = setting({}, "The learner's own options, as learner.NAME=VALUE.")
    preset: Literal["default", "paper"] = setting(
        "default", "`paper` gives a paper's learner its published settings.", flag=True
    )
    task: Literal["classification", "regression"] = setting(
        "classification", "Predict a class or a number.", flag=True
    )
    window: int = setting(100, "Train after this many labels.", flag=True, ge=1, le=10_000)
    seed: int = setting(0, "Seeds the learner and the generators.", flag=True, ge=0, lt=2**32)
    device: Literal["auto", "cpu", "cuda"] = setting(
        "auto", "`auto` gives a PyTorch learner a GPU where there is one.", flag=True
    )
    compile: Literal["auto", "on", "off"] = setting(
        "auto",
        "A PyTorch learner's compiled CPU steps give the same results, sooner. `auto` builds them "
        "in the background of a long run, and `on` waits for them.",
        flag=True,
    )
    compile_cache: str | None = setting(
        None, "The folder for compiled code. Default: driftline/compiled in the user's cache."
    )
    lanes: int | None = setting(
        None,
        "Streams that share one PyTorch step. Default: 16 on a GPU, and 1 on a CPU.",
        ge=1,
        le=1024,
    )
    label: str | None = setting(
        None,
        "The column to predict. In a file: the one named label, class or target, else the last.",
        flag=True,
    )
    horizon: int = setting(
        0, "Predict the label column's value this many rows ahead.", flag=True, ge=0, le=10_000
    )
    series: str | None = setting(
        None,
        "With horizon: the column that names each row's series. One model serves all.",
        flag=True,
    )
    estimate: Literal["mean", "median"] | None = setting(
        None, "What regression predicts. Default: the mean, or with horizon the median.", flag=True
    )
    positive: str | None = setting(
        None, "The class to flag, and to measure recall for. Default: the rarer of two.", flag=True
    )
    threshold: float = setting(
        0.5, "The probability of `positive` from which a row is flagged.", flag=True, gt=0, lt=1
    )
    flag_rate: float | None = setting(
        None, "Flag this share of a stream's rows, in place of threshold.", flag=True, ge=1e-4, lt=1
    )
    explain: int | None = setting(
        None,
        "Give each prediction this many reasons. Default: 3 for flagged rows, within a budget.",
        flag=True,
        ge=0,
        le=100,
    )
    explain_rows: Literal["all", "flagged"] | None = setting(
        None, "The rows that get reasons, whatever it costs. Default with explain: all."
    )
    false_alarms: float = setting(
        1.0, "Alarms to tolerate per million rows of a stream that does not change.", gt=0, le=1000
    )
    wait_days: float = setting(
        180.0, "How long a row waits for its label, in days of event time.", gt=0
    )
    max_waiting: int = setting(
        2_000_000, "The most rows of a stream that wait for labels. The oldest expire.", ge=1
    )
    default_label: str | None = setting(
        None, "The label of a row that expires without one. For when only positives are reported."
    )
    keep_every: int = setting(1_000, "Keep a version for rollback after this many labels.", ge=1)
    keep_versions: int = setting(
        8, "The most versions kept of a stream. Older ones are thinned out.", ge=0, le=100
    )
    template: str | None = setting(
        None, "A worker's new streams start from the model imported under this name."
    )
    expire_days: float | None = setting(
        None, "A worker deletes a stream that has had no row for this long.", gt=0
    )
    formerly: dict[str, Any] = setting(
        {}, "Lets a worker change a setting that its pipeline has stored, as formerly.NAME=OLD."
    )
    max_columns: int = setting(2_000, "The most columns in a stream. A date counts as 6.", ge=1)
    max_ids: int = setting(
        1_000_000, "The most ids whose histories a stream keeps. The least used go.", ge=1, le=10**8
    )
    max_classes: int = setting(1_000, "The most classes in a stream.", ge=2)
