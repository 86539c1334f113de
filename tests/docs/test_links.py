import re
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, spans, tokens


def anchors(page):
    """As GitHub makes them."""
    titles = Counter(
        re.sub(r"[^\w -]", "", "".join(s.content for s in title.children).lower()).replace(" ", "-")
        for opening, title in pairwise(tokens(page))
        if opening.type == "heading_open"
    )
    return {f"{title}-{n}" if n else title for title, count in titles.items() for n in range(count)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for span in spans(page, "link_open", "image"):
        link = urlsplit(unquote(span.attrs.get("href") or span.attrs["src"]))
        target = page.parent / link.path if link.path else page
        if link.scheme:
            continue
        has_anchor = link.fragment and target.suffix == ".md"
        if not target.exists() or (has_anchor and link.fragment not in anchors(target)):
            broken.append(link.geturl())
    assert not broken
