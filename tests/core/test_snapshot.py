import json

import pytest

from pipeline.conformance import scripts
from pipeline.core.snapshot import FORMAT, HEAD, PIECE_BYTES
from pipeline.errors import StateError
from tests.core.streams import new_stream


def saved_shelf(**settings):
    stream = new_stream(**settings)
    stream.consume(scripts.flipping(450, flip=450))
    stream.save()
    return stream.shelf


@pytest.mark.parametrize(
    "damage", [lambda piece: piece[:-1], lambda piece: piece[:-1] + b"?", lambda piece: b""]
)
def test_a_damaged_piece_is_refused(damage):
    shelf = saved_shelf()
    for name in shelf:
        with pytest.raises(StateError, match="damaged"):
            new_stream(shelf | {name: damage(shelf[name])})


def test_a_newer_format_is_refused():
    shelf = saved_shelf()
    shelf[HEAD] = json.dumps(json.loads(shelf[HEAD]) | {"format": FORMAT + 1}).encode()
    with pytest.raises(StateError, match="Upgrade"):
        new_stream(shelf)


def test_settings_that_do_not_fit_the_stored_model_are_refused():
    with pytest.raises(StateError, match="trained with --window 100, not 50"):
        new_stream(saved_shelf(), window=50)
    with pytest.raises(StateError, match="does not fit"):
        new_stream(saved_shelf(model="aoil"), model="aoil", learner={"units": 12})


def test_a_snapshot_rewrites_few_of_the_remembered_rows():
    rows, stream = scripts.flipping(10_200, flip=0), new_stream(model="committee")
    for row in rows:
        row.features |= {f"copy{n}": row.features["c"] * n for n in range(20)}
    stream.consume(rows[:10_100])
    before = stream.save()
    stream.consume(rows[10_100:])
    changed = stream.save() - before
    sizes = {name: len(piece) for name, piece in stream.shelf.items()}
    assert max(sizes.values()) <= PIECE_BYTES
    assert sum(sizes[name] for name in changed) < sum(sizes.values()) / 3
