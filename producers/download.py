"""Fetches a file, with a progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO
from urllib.request import urlopen

from rich.console import Console
from rich.progress import DownloadColumn, Progress

TIMEOUT = 30


@contextmanager
def download(url: str, title: str) -> Iterator[IO[bytes]]:
    """The response's body. What is not read is not fetched."""
    columns = *Progress.get_default_columns()[1:], DownloadColumn()
    with (
        urlopen(url, timeout=TIMEOUT) as response,
        Progress(f"Downloading {title}", *columns, console=Console(stderr=True)) as bar,
    ):
        yield bar.wrap_file(response, response.length or 0)
