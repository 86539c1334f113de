"""JSON as real producers write it, with NaN, or with an emoji that was cut in half."""

import json
from typing import Any

from pydantic_core import from_json


def parse_json(text: bytes | str) -> Any:
    """Half of a surrogate pair, which UTF-8 cannot hold, becomes the replacement character.

    Raises ValueError or RecursionError.
    """
    try:
        return from_json(text)
    except (ValueError, TypeError):  # The quick parser takes only well-formed UTF-8.
        again = json.dumps(json.loads(text), ensure_ascii=False)
        return json.loads(again.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
