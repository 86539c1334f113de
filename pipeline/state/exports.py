"""What an exported file holds: all of a stream but its kept versions."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from driftline.errors import RejectedError
from driftline.settings.model import ModelSettings
from driftline.state.stream_state import StreamState, read_state, write_state
from driftline.storage import portable, snapshot
from driftline.training.faults import describe
from driftline.training.steps import Steps


def export(
    name: str, state: StreamState, store: snapshot.ChunkStore, settings: ModelSettings
) -> bytes:
    tree, segments = write_state(state), state.join.index.chunks
    tree["training"]["versions"]["kept"] = []
    return portable.write(
        {
            "stream": name,
            "options": {"preset": settings.preset, "learner": settings.learner} | _told(settings),
            "memory": tree,
            "waiting": {number: snapshot.get(store, names) for number, names in segments.items()},
        }
    )


def _told(settings: ModelSettings) -> dict[str, Any]:
    """The other settings that it needs to predict and learn alike outside its pipeline."""
    names = ["label"] if settings.horizon else ["default_label", "wait_days"]
    if settings.task == "classification":
        names += ["positive", "flag_rate" if settings.flag_rate else "threshold"]
    own, usual = vars(settings), vars(ModelSettings())
    return {name: own[name] for name in names if own[name] != usual[name]}


def read_stream(file: bytes, steps: Steps, store: snapshot.ChunkStore) -> StreamState:
    """Its waiting rows go into `store`."""
    tree = portable.read(file)
    state = read_state(tree["memory"], steps)
    state.join.index.chunks = {
        number: snapshot.put(store, f"waiting{number}", rows)
        for number, rows in tree["waiting"].items()
    }
    return state


def read_model(file: bytes, steps: Steps) -> StreamState:
    with refusing():
        donor = read_state(portable.read(file)["memory"], steps)
        if not donor.training.model.version:
            raise RejectedError("The file's stream has not been trained yet.")
        donor.training.model.check_finite(steps)
    return donor


@contextmanager
def refusing() -> Iterator[None]:
    """A file states its own sizes, so even a lack of memory is a reason to refuse it."""
    try:
        yield
    except RejectedError:
        raise
    except snapshot.MisfitError as misfit:
        raise RejectedError(f"The file's model {misfit.how}.") from None
    except (OSError, sqlite3.Error):
        raise
    except Exception as error:
        raise RejectedError(f"The file's model cannot be used: {describe(error)}.") from None
