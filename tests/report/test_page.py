"""The report, as headless Chromium shows it with the network off."""

import math
from itertools import chain

import pytest
from playwright.sync_api import sync_playwright

from pipeline.events import Cause, RejectedEvent, Source
from pipeline.report import write_report
from tests.report.events import density, incident, windows, write
from tests.support import need

HUMID = Cause(name="bedroom_humidity", value=71.0, expected=46.2, low=41.0, high=52.5)
WAVE = [None] * 100 + [math.sin(seq / 23) - 5 for seq in range(100, 1440)]


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium", "the report in a browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def show(browser, tmp_path):
    page = browser.new_page(offline=True)
    requested, complaints = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def show(**events):
        page.goto(write_report(write(tmp_path, **events)).as_uri())
        return page

    yield show
    page.close()
    assert requested == [(tmp_path / "report.html").as_uri()]
    assert complaints == []


def test_the_summary_says_what_happened_where_and_when(show):
    page = show(
        density=chain(*(density(key, WAVE) for key in ("calm", "attic", "cellar"))),
        anomalies=chain(
            incident("attic", 720, 738, HUMID),
            incident("cellar", 1152, None, Cause(name="freezer"), kind="silent"),
        ),
        shifts=chain(windows("calm", [None] * 10), windows("cellar", [None, 0.4] * 4 + [1.5, 2.5])),
    )
    assert page.locator(".totals dd").all_inner_texts() == [
        "3",
        "4,320",
        "2 1 still open",
        "2 of 6 tested",
        "0",
    ]
    assert page.locator("#summary p").all_inner_texts() == [
        "freezer fell silent, at 24 Feb 2026, 00:00. Still open.",
        "The distribution shifted, most in power, from 24 Feb 2026, 00:00 to 26 Feb 2026, 00:00. "
        "Still shifted.",
        "bedroom_humidity was 71 where 41 to 52.5 was expected, at 21 Feb 2026, 00:00.",
    ]
    assert page.locator("details h2").all_inner_texts() == ["cellar", "attic", "calm"]
    assert page.locator("#stream-2 .incidents td").all_inner_texts()[1:4] == ["3 h", "unusual", "5.0"]
    assert "too few windows" in page.inner_text("#stream-3")


@pytest.mark.parametrize("timed", [True, False])
def test_the_charts_put_things_where_they_happened(show, timed):
    page = show(
        density=density("a", [-5.0] * 1080 + [-9e9] + [-5.0] * 359, timed),
        anomalies=incident("a", 1080, 1100, HUMID, timed=timed),
        shifts=windows("a", [0.5] * 7 + [2.0, 0.5, 0.5], timed=timed),
    )
    band, span, shifted, quiet, threshold, usual, value = (
        page.locator(selector).bounding_box()
        for selector in (".band", ".incident", ".shifted", ".quiet", ".threshold", ".usual", "circle")
    )
    assert (span["x"] - band["x"]) / band["width"] == pytest.approx(0.75, abs=0.01)
    assert band["height"] >= span["height"], "one outlier must reach the foot of the chart"
    assert shifted["x"] < span["x"] < shifted["x"] + shifted["width"]
    assert shifted["y"] < threshold["y"] < quiet["y"]
    assert value["x"] > usual["x"] + usual["width"]


def test_markup_in_any_name_stays_text(show):
    text = '<script>alert(1)</script><img src="x">"\'&amp; {{ 7 * 7 }}'
    page = show(
        density=density(text, WAVE),
        anomalies=incident(text, 500, None, Cause(name=text, value=text, expected=text)),
        shifts=windows(text, [2.0], variable=text),
        rejected=[RejectedEvent(source=Source(file=text, line=3), reason=text, message=text)],
    )
    assert page.locator("script, img").count() == 0
    assert page.inner_text("details h2") == text
    assert page.inner_text(".cause") == f"{text} was {text} where {text} was expected"
    assert page.locator("#rejected td").all_inner_texts() == ["1", text, f"{text}, line 3", text]


@pytest.mark.parametrize(
    ("values", "words"),
    [([], "no instances"), ([None] * 9, "still warming up"), ([None, -3.0], "no incident opened")],
)
def test_a_report_with_nothing_to_show_says_why(show, values, words):
    assert words in show(density=density("a", values)).inner_text("#summary")


def test_a_million_instances_make_a_small_page(show, tmp_path):
    page = show(density=density("a", map(math.sin, range(1_000_000)), timed=False))
    assert "1,000,000 instances" in page.inner_text("summary")
    assert (tmp_path / "report.html").stat().st_size < 50_000


def test_of_many_keys_the_troubled_come_first_and_few_are_drawn_at_once(show, tmp_path):
    keys = [f"room-{number}" for number in range(1010)]
    page = show(
        density=chain(*(density(key, WAVE[:300]) for key in keys)),
        anomalies=chain(*(incident(keys[-1], seq, seq + 1, HUMID, score=seq) for seq in range(101, 121))),
    )
    assert page.inner_text("#stream-1 h2") == keys[-1]
    assert page.locator("#stream-1 .incidents td").all_inner_texts()[3] == "120.0"
    assert "strongest 5 of 20" in page.inner_text("#stream-1")
    assert "Not shown: 10 quieter streams" in page.inner_text("body > p")
    assert (page.locator(".stream").count(), page.locator(".stream[open]").count()) == (1000, 5)
    assert (tmp_path / "report.html").stat().st_size < 5_000_000
    page.click("#stream-900 summary")
    assert page.locator("#stream-900 .chart").is_visible()
