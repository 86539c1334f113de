"""Questions that tests ask of a page, and of its server."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import expect


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def plotted(section, line):
    """The values of one line of a section's chart, which must have been painted."""
    return section.locator(".chart").first.evaluate(
        """(holder, line) => {
            const { series, data, ctx } = charts.get(holder);
            const { width, height } = ctx.canvas;
            const copy = new OffscreenCanvas(width, height).getContext("2d");
            copy.drawImage(ctx.canvas, 0, 0); // Chromium warns if one canvas is read often.
            const pixels = copy.getImageData(0, 0, width, height).data;
            return pixels.some(Boolean) && data[series.findIndex(({ label }) => label === line)];
        }""",
        line,
    )


def check_layout(page):
    """On a phone, nothing is cut off at the side. And no figure is missing from a sentence."""
    page.set_viewport_size({"width": 360, "height": 740})
    fitted = "[...charts].every(([holder, plot]) => Math.abs(plot.width - holder.clientWidth) < 2)"
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    assert page.evaluate(fitted) and page.evaluate("document.documentElement.scrollWidth") <= 360
    for word in ("NaN", "undefined", "null", "[object"):
        expect(page.locator("main")).not_to_contain_text(word)


def get(url, path, **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response, response.read()


def state(url, **query):
    return json.loads(get(url, f"/state?{urlencode(query)}")[1])
