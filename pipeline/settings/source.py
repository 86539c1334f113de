"""The settings for reading a SOURCE: a dataset's name or a file."""

from dataclasses import dataclass

from pipeline.settings import setting


@dataclass(frozen=True)
class SourceSettings:
    stream_by: str | None = setting(
        None, "The column whose value names a row's stream. Default: one stream.", flag=True
    )
    id: str | None = setting(None, "The column that identifies a row.", flag=True)
    ignore: list[str] = setting([], "A column that is no feature. Repeat for more.", flag=True)
    categorical: list[str] = setting([], "Columns whose numbers are names, such as postcodes.")
    limit: int | None = setting(None, "Stop after this many rows.", flag=True, ge=1)
    label_delay: int = setting(0, "Send each label this many rows late.", flag=True, ge=0)
