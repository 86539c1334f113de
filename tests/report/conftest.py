"""A real Chromium, whose pages fail their test if they log an error or ask for anything else."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from driftline.report.writing import write_report

WIDE = {"width": 1200, "height": 800}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("There is no chromium on PATH.")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def visit(browser):
    page, problems = browser.new_page(viewport=WIDE), []
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("console", lambda said: "net::ERR" in said.text or problems.append(said.text))

    def visit(url):
        page.on("request", lambda asked: asked.url.startswith(url) or problems.append(asked.url))
        page.goto(url)
        return page

    yield visit
    page.close()
    assert not problems


@pytest.fixture
def report(visit):
    return lambda out: visit(write_report(out).as_uri())
