"""The settings for reading a SOURCE: a dataset's name or a file. Some serve a topic too."""

from dataclasses import dataclass
from typing import Literal

from driftline.settings import setting

DEFAULT_STREAM = "default"
"""The stream of a row that names none."""


@dataclass(frozen=True, kw_only=True)
class DateSettings:
    """For a file's reader, which can look ahead, and for a stream, which cannot."""

    date_order: Literal["day-first", "month-first"] | None = setting(
        None, "How to read dates such as 01/02/2024. Default: detected."
    )


@dataclass(frozen=True)
class SourceSettings(DateSettings):
    stream_by: str | None = setting(
        None, "The column whose value names a row's stream. Default: one stream.", flag=True
    )
    id: str | None = setting(None, "The column that identifies a row.", flag=True)
    event_time: str | None = setting(
        None,
        "The column that says when a row happened. Default: the date column that a file's rows "
        "follow, or a record's Kafka timestamp.",
        flag=True,
    )
    ignore: list[str] = setting([], "A column that is no feature. Repeat for more.", flag=True)
    limit: int | None = setting(None, "Stop after this many rows.", flag=True, ge=1)
    label_delay: int | str = setting(
        0, "Send each label this many rows late, or a time later such as 30m, 12h or 7d.", flag=True
    )
    labels: str | None = setting(None, "A file of labels, joined to the rows by id.", flag=True)
    labels_id: str | None = setting(
        None, "The field of `labels` or labels_topic with the id. Default: `id`."
    )
    labels_field: str | None = setting(None, "Their field with the label. Default: `label`.")
    labels_value: str | None = setting(
        None, "The label that each of their records stands for, where it has no such field."
    )
    labels_time: str | None = setting(
        None, "Their field that says when a label became known. Default: its Kafka timestamp."
    )
    data_dir: str | None = setting(None, "A folder with copies of datasets, as NAME.csv.gz.")
    encoding: str = setting("utf-8-sig", "A text file's encoding, such as cp1252 or utf-16.")
    sheet: str | None = setting(None, "Which sheet of a workbook. Default: the one with a table.")
    separator: str | None = setting(
        None, "A character, `tab` or `space`. Default: detected.", pattern=r'^([^"\r\n]|tab|space)$'
    )
    header: bool | None = setting(None, "Whether the first row holds names. Default: detected.")
    decimal: Literal["point", "comma"] | None = setting(
        None, "The decimal mark, for numbers such as 1,234. Default: detected."
    )
    missing: list[str] = setting([], "More ways that a CSV file spells a missing value, as -200.")
