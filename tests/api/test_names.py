import pytest

import driftline


def test_every_public_name_can_be_had_and_no_other():
    assert all(getattr(driftline, name) for name in dir(driftline))
    with pytest.raises(AttributeError):
        driftline.Stream  # noqa: B018
