"""Fetches files from Maven Central or a mirror of it, and accepts only the expected bytes."""

import hashlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from filelock import FileLock

from driftline.errors import DriftlineError

CENTRAL = "https://repo.maven.apache.org/maven2"
MIRROR_VARIABLE = "DRIFTLINE_MAVEN_MIRROR"
TIMEOUT = 30


def fetch(pins: Mapping[str, str], folder: Path) -> list[Path]:
    """The files in `folder`, after downloading those that are absent or not as pinned.

    `pins` has each file's SHA-256, by its path in the repository.
    """
    files = {path: folder / Path(path).name for path in pins}
    folder.mkdir(parents=True, exist_ok=True)
    if any(_sha256(files[path]) != pins[path] for path in pins):
        with FileLock(f"{folder}.lock"):
            # Another process may have fetched them while this one waited for the lock.
            if needed := [path for path in pins if _sha256(files[path]) != pins[path]]:
                print(f"Fetching what is missing or damaged in {folder}.", file=sys.stderr)
            for path in needed:
                _download(path, pins[path], files[path])
    return list(files.values())


def _sha256(file: Path) -> str | None:
    if not file.exists():
        return None
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _download(path: str, sha256: str, file: Path) -> None:
    import requests  # Slow to import, and a full cache never needs it.

    repository = (os.environ.get(MIRROR_VARIABLE) or _mavens_mirror() or CENTRAL).rstrip("/")
    try:
        response = requests.get(f"{repository}/{path}", timeout=TIMEOUT)
        problem = None if response.ok else f"HTTP {response.status_code}"
    except (requests.RequestException, ValueError) as error:
        problem = type(error).__name__  # Its text quotes the URL, which can hold a password.
    if not problem and hashlib.sha256(response.content).hexdigest() != sha256:
        problem = "what came does not have the pinned SHA-256"
    if problem:
        raise DriftlineError(
            f"Cannot fetch {file.name} from {repository.rpartition('@')[2]}: {problem}. Check the "
            f"network, name a mirror in {MIRROR_VARIABLE}, or use a Kafka of your own."
        )
    partial = file.with_name(f"{file.name}.partial")
    partial.write_bytes(response.content)
    partial.replace(file)


def _mavens_mirror() -> str | None:
    """The mirror of Central in the user's Maven settings."""
    file = Path.home() / ".m2" / "settings.xml"
    if not file.exists():
        return None
    try:
        mirrors = ElementTree.parse(file).findall("{*}mirrors/{*}mirror")
    except ElementTree.ParseError as error:
        raise DriftlineError(f"{file} is not valid XML: {error}.") from None
    found = []
    for mirror in mirrors:
        names = {name.strip() for name in mirror.findtext("{*}mirrorOf", "").split(",")}
        url = mirror.findtext("{*}url", "").strip()
        if names == {"central"}:  # Maven prefers this to any pattern or list.
            return url
        if names & {"central", "*", "external:*"} and "!central" not in names:
            found.append(url)
    return found[0] if found else None
