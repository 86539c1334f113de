import pytest

from driftline.reading.json_text import parse_json


@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-8-sig", "utf-16"])
def test_half_an_emoji_is_replaced_and_all_else_is_kept(encoding):
    text = r'{"k\ud800": ["x\ud83d", "\ud83d\ude00", 1e999, 12345678901234567890123]}'
    found = parse_json(text.encode(encoding) if encoding else text)
    assert found == {"k\ufffd": ["x\ufffd", "😀", float("inf"), 12345678901234567890123]}
