"""Files with known faults go through `redwatch replay`, and the report's words and numbers are read back."""

import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from pipeline.cli import main
from tests.browser import chromium, scrolls_sideways
from tests.engine.homes import PER_DAY, columns, day, rows


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def report_of(table, browser, folder, width=1280):
    frame = pd.DataFrame(table).round(2)
    if "time" not in frame:
        frame.insert(0, "time", [day(row / PER_DAY).isoformat() for row in range(len(frame))])
    frame.to_csv(folder / "home.csv", index=False)
    result = CliRunner().invoke(
        main, ["replay", str(folder / "home.csv"), "--out", str(folder)], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    page = browser.new_page(offline=True, viewport={"width": width, "height": 800})
    page.goto((folder / "report.html").as_uri())
    return page


@pytest.fixture(scope="module")
def table():
    """Day 0 is 2 March."""
    table = columns(40)
    table["lounge_temperature"][rows(14 + 9 / 24, 8)] += 9
    thaw = table["freezer_temperature"][rows(20, 66)]
    thaw += np.minimum(np.arange(len(thaw)) / 4, 21)
    table["bedroom_humidity"][rows(28, 24 * 12)] += 20
    table["row_id"] = [f"id-{row}" for row in range(40 * PER_DAY)]
    return table


@pytest.fixture(scope="module")
def page(table, browser, tmp_path_factory):
    return report_of(table, browser, tmp_path_factory.mktemp("report"))


def card(page, name):
    return page.locator("article.incidents").filter(has=page.locator("h3", has_text=name)).first


def numbers(text):
    return [float(each) for each in re.findall(r"(?<![\w.])-?\d+(?:\.\d+)?", text)]


@pytest.mark.parametrize("width", [390, 1280])
def test_a_fault_has_its_own_span_and_its_worst_value(page, table, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert not scrolls_sideways(page)
    lounge = card(page, "lounge_temperature")
    # The last faulty reading is at 16:50, and the first good one at 17:00.
    assert lounge.locator(".when").inner_text().removesuffix(" It went back to normal.") in (
        "On 16 Mar 2026 from 09:00 to 16:50, for 7 hours 50 minutes.",
        "On 16 Mar 2026 from 09:00 to 17:00, for 8 hours.",
    )
    worst, low, high = numbers(lounge.locator("h3").inner_text())
    assert worst == pytest.approx(table["lounge_temperature"].max(), abs=0.06)
    assert low < np.median(table["lounge_temperature"][rows(13 + 9 / 24, 8)]) < high < worst


def test_a_long_fault_is_one_incident_with_a_chart_that_has_no_hole(page, table):
    assert page.locator("article.incidents h3", has_text="freezer_temperature").count() == 1
    freezer = card(page, "freezer_temperature")
    assert numbers(freezer.locator("h3").inner_text())[0] == pytest.approx(
        table["freezer_temperature"].max(), abs=0.06
    )
    assert re.search(
        r"From 22 Mar 2026, 0\d:\d\d to 24 Mar 2026, (17:50|18:00), for 6\d hours", freezer.inner_text()
    )
    assert freezer.locator("path.sensor").get_attribute("d").count("M") == 1
    line, shade = (
        freezer.locator(f"path.{kind}").evaluate("node => node.getBoundingClientRect().toJSON()")
        for kind in ("sensor", "incident")
    )
    # A day before the fault, and half a day after.
    assert (shade["x"] - line["x"]) / line["width"] == pytest.approx(24 / 101, abs=0.02)
    assert shade["width"] / line["width"] == pytest.approx(65 / 101, abs=0.02)


def test_a_change_that_lasts_to_the_files_end_is_not_told_as_over(page):
    told = page.locator("article").filter(has=page.locator("h3", has_text="bedroom_humidity"))
    spans = told.locator(".when").all_inner_texts()
    assert spans
    assert all(re.search("Since 30 Mar 2026, 00:[01]0", span) for span in spans)  # to within one step


def test_what_was_watched_and_left_out_is_listed(page, table):
    listed = page.inner_text(".variables")
    assert all(name in listed for name in table)
    assert re.search(r"Left out \(.+\): row_id", listed)
    assert re.search(r"Until \d Mar 2026, \d\d:\d\d it was learning", page.inner_text("#not-judged"))


def test_a_short_file_says_that_it_cannot_be_judged(browser, tmp_path):
    page = report_of({name: values[:19] for name, values in columns(1).items()}, browser, tmp_path, 390)
    assert "too short to judge" in page.inner_text(".verdict")
    assert "it has 3 hours" in page.inner_text("#not-judged")


def test_a_file_with_half_its_rows_rejected_says_so(browser, tmp_path):
    table = columns(10)
    times = [day(row / PER_DAY).isoformat() if row < 720 else "lost" for row in range(1440)]
    page = report_of({"time": times} | table, browser, tmp_path, 390)
    assert "720 of 1,440 rows or messages (50%) could not be read" in page.inner_text("#not-judged")
    assert page.inner_text(".verdict") == "No fault was found in the part that could be judged."
