"""Using the page: the address, sorting, the keyboard, and what a refresh keeps."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from driftline.report.board import Board
from driftline.report.server import serving
from tests.report.made import alarm, metrics, write_run
from tests.report.pages import card, check_layout, plotted

RIGHT = {f"shop {n}": 80 + n for n in range(12)}


@pytest.fixture
def board():
    board = Board("p", 100)
    board.notice, board.is_loading = None, False
    board.add_pulse(0, 0, 0)
    for name, right in RIGHT.items():
        for window in range(20):
            board.add_metrics(metrics(name, window, right, right / 100))
    return board


@pytest.fixture
def page(board, visit):
    server = serving(board, "127.0.0.1", 0, [])
    with ThreadPoolExecutor(1) as thread:  # Playwright's event loop has this thread.
        page = visit(thread.submit(server.__enter__).result())
        expect(page.locator("#status")).to_contain_text("Live")
        yield page
        thread.submit(server.__exit__, None, None, None).result()


def of_chart(page, expression):
    holder = card(page, "Accuracy over time").locator(".chart").first
    return holder.evaluate(
        f"(holder) => {{ const plot = charts.get(holder); return {expression} }}"
    )


def test_a_link_a_reload_and_back_keep_the_stream_and_the_search(page):
    title, search = page.locator("#choices h2"), page.get_by_label("Find a stream")
    first = title.text_content()
    search.press_sequentially("  SHOP 7 ")
    search.press("Enter")
    expect(title).to_have_text("Stream shop 7")
    page.reload()
    expect(title).to_have_text("Stream shop 7")
    expect(search).to_have_value("  SHOP 7 ")
    page.go_back()
    expect(title).to_have_text(first)

    search.fill("shop 1")
    expect(page.locator("#stream-list td button")).to_have_count(3)
    search.press("Enter")
    expect(title).to_have_text("Stream shop 1")
    page.evaluate("location.hash = 'stream=gone'")
    expect(page.locator("#notice")).to_contain_text("no stream “gone”")


def test_the_address_keeps_a_comparisons_learner(report, tmp_path):
    for name, right in [("one", 70), ("two", 80)]:
        (tmp_path / name).mkdir()
        write_run(tmp_path / name, [metrics("s", 0, right)], model=name, seconds=1)
    (tmp_path / "summary.json").write_text(json.dumps({"compared": ["one", "two"]}))
    page = report(tmp_path)
    page.locator("#choices").get_by_role("button", name="two").click()
    page.reload()
    assert plotted(card(page, "Accuracy over time"), "Model") == [0.8]
    page.go_back()
    expect(page.locator("#choices [aria-pressed=true]")).to_have_text("one")


def test_a_column_sorts_all_the_streams_and_stays_sorted(page, board):
    listed = page.locator("#stream-list td button")
    by_need, heading = listed.all_text_contents(), page.get_by_role("button", name="Lately")
    heading.click()
    expect(listed).to_have_text(list(RIGHT)[:10])
    heading.press("Enter")
    expect(listed).to_have_text(list(RIGHT)[:1:-1])
    board.add_metrics(metrics("shop 11", 20, 91, 0.91))
    expect(page.locator("#stream-list tbody tr").first).to_contain_text("2,100")
    expect(heading).to_be_focused()
    heading.click()
    expect(listed).to_have_text(by_need)


def test_a_refresh_keeps_the_zoom_the_hidden_lines_and_the_focus(page, board):
    name, scores = page.evaluate("chosen.stream"), card(page, "Accuracy over time")
    (over := scores.locator(".u-over")).scroll_into_view_if_needed()
    over.hover(position={"x": 300, "y": 50})
    page.mouse.down()
    over.hover(position={"x": 500, "y": 50})
    page.mouse.up()
    page.mouse.move(0, 0)
    zoom = of_chart(page, "[plot.scales.x.min, plot.scales.x.max]")
    assert 500 < zoom[0] < zoom[1] < 1500
    scores.get_by_role("button", name="Model").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    shown = of_chart(page, "plot.series.map(({ show }) => show)")
    assert shown.count(False) == 1

    board.add_metrics(metrics(name, 20))
    page.evaluate("refresh()")
    assert len(plotted(scores, "Model")) == 21
    assert of_chart(page, "[plot.scales.x.min, plot.scales.x.max]") == zoom
    assert of_chart(page, "plot.series.map(({ show }) => show)") == shown
    expect(scores.locator("[aria-pressed=false]")).to_be_focused()
    over.dblclick()
    board.add_metrics(metrics(name, 21))
    page.evaluate("refresh()")
    assert of_chart(page, "[plot.scales.x.min, plot.scales.x.max]") == [99, 2199]


def test_a_pause_and_a_warning_stay_in_sight(page, board):
    page.get_by_role("button", name="Pause").click()
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(page.locator("h1")).not_to_be_in_viewport()
    expect(page.get_by_text("Paused")).to_be_in_viewport()
    expect(page.locator("#status")).not_to_contain_text("Live")
    board.notice = "Kafka is gone."
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_text("Kafka is gone.")).to_be_in_viewport()
    expect(page.locator("h1")).not_to_be_in_viewport()


def test_workers_that_are_far_behind_do_not_look_live(page, board):
    board._pulses.clear()
    board.add_pulse(100, 60_000, 0)
    page.evaluate("refresh()")
    expect(page.locator("#notice")).to_contain_text("60,000 messages wait, which is about 10 min")
    expect(page.locator("#stream-list")).not_to_contain_text("Fine")


def test_charts_show_event_time_at_the_rows_that_have_it(report, tmp_path):
    hours = [n if n < 50 else 24 * n for n in range(401)]  # So many that points merge.
    records = [metrics("s", n, time=1_700_000_000_000 + 3_600_000 * h) for n, h in enumerate(hours)]
    page = report(write_run(tmp_path, records, [alarm("s", 99)]))
    assert of_chart(page, "plot.series[0].value(plot, 399)") == "399, at 2023-11-15 01:13:20"
    assert of_chart(page, "plot.series[0].value(plot, 40099)") == "40,099, at 2024-12-18 22:13:20"
    ticks = of_chart(page, "plot.axes[0]._values")
    assert len(ticks) > 5 and all(re.fullmatch(r"202[34]-\d\d-\d\d\n[\d.K]+", t) for t in ticks)
    check_layout(page)


def test_names_that_begin_alike_can_be_told_apart_on_a_phone(report, tmp_path):
    names = [f"{'customer_support_' * 5}{end}" for end in ("one", "two", "three", "four", "five")]
    records = [metrics(s, n, classes=(c, names[0])) for s in names for n, c in enumerate(names)]
    page = report(write_run(tmp_path, records))
    check_layout(page)
    for selector in ("#stream-list td button", ".matrix tbody th", ".matrix thead th[scope]"):
        assert len(set((shown := page.locator(selector)).all_inner_texts())) == 5
        assert shown.evaluate_all("(all) => all.every((n) => n.scrollWidth <= n.clientWidth + 1)")
