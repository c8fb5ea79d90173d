"""From readings to sentences in Chromium, through a worker on Kafka and through `redwatch home`."""

import json
import re
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser import press, scrolls_sideways
from tests.console.conftest import DESKTOP, PHONE
from tests.console.homes import TOKEN, texts
from tests.console.test_guard import sign_in
from tests.forked import REDWATCH, ForkedServer
from tests.home.running import Running
from tests.kafka.harness import Pipeline, environment
from tests.mqtt.parts import Device, Mosquitto
from tests.support import need

KEY, FREEZER, LEAK = "house", "freezer_temperature", "sink_leak"
STEP, HOUR = timedelta(minutes=10), timedelta(hours=1)
PATIENCE = 120_000


def message(when, freezer, leak="dry"):
    return json.dumps({"time": when.isoformat(), FREEZER: freezer, "kitchen_temperature": 20.5, LEAK: leak})


def history(now):
    """Six days. The freezer's door is open for 8 hours, and then it is dead for the last 57."""
    rng, messages = np.random.default_rng(0), []
    for steps in range(6 * 144, -1, -1):
        ago, value = steps * STEP, round(rng.normal(-18, 0.4), 1)
        if 82 * HOUR < ago <= 90 * HOUR:
            value = -1.5 if ago == 85 * HOUR else value + 13
        elif ago <= 57 * HOUR:
            value = 2.0 if not steps else 4.6 if ago == 20 * HOUR else round(value / 2 + 11, 1)
        fields = json.loads(message(now - ago, value)) | {
            "kitchen_temperature": round(rng.normal(20.5, 0.3), 1)
        }
        messages.append(json.dumps(fields))
    return messages


def on_kafka(request, stack, folder):
    pipeline = stack.enter_context(Pipeline(request.getfixturevalue("kafka").address, folder, flags=()))
    command = [*REDWATCH, "console", "--port", 0, "--broker", pipeline.broker, "--name", pipeline.name]
    settings = environment({"console_token": TOKEN}) | {"XDG_DATA_HOME": str(folder)}
    console = stack.enter_context(ForkedServer(command, folder / "console.log", settings))
    console.wait_until(lambda: "Waiting for a first worker" in console.output())
    pipeline.start()
    console.wait_until(lambda: "The console is at" in console.output(), 400)
    address = re.search(r"is at (\S+)/", console.output())[1]
    return SimpleNamespace(address=address, send=lambda texts: pipeline.send([(KEY, text) for text in texts]))


def on_home(_, stack, folder):
    need("mosquitto", "the MQTT side")
    broker = stack.enter_context(Mosquitto(folder))
    device = stack.enter_context(Device(broker, "nothing"))
    home = stack.enter_context(Running(folder / "data", "--mqtt", broker.url, console_token=TOKEN))
    home.wait_until(lambda: "subscribed to" in home.output(), 400)
    return SimpleNamespace(
        address=f"http://127.0.0.1:{home.port}",
        send=lambda texts: [device.publish(KEY, text) for text in texts],
    )


@pytest.fixture(scope="module", params=[on_kafka, on_home], ids=["kafka", "home"])
def driver(request, tmp_path_factory, browser):
    with ExitStack() as stack:
        driver = request.param(request, stack, tmp_path_factory.mktemp("driver"))
        # The latest reading is 2 to 12 minutes old, so that the live ones come after it.
        driver.now = datetime.fromtimestamp((time.time() - 120) // 600 * 600, UTC)
        driver.send(history(driver.now))
        driver.page = stack.enter_context(browser.new_context(viewport=PHONE)).new_page()
        driver.page.set_default_timeout(PATIENCE)
        driver.page.goto(driver.address)
        sign_in(driver.page)
        eventually(driver, f"home?key={KEY}", "#alerts h2", f"{FREEZER} is 2, above its limit of -10")
        yield driver


def eventually(driver, path, selector, text):
    """The archive is filled apart from the status, so a page may lack something at first."""
    deadline = time.monotonic() + PATIENCE / 1000
    while driver.page.goto(f"{driver.address}/{path}") and not any(
        text in t for t in texts(driver.page, selector)
    ):
        assert time.monotonic() < deadline, driver.page.inner_text("body")
        time.sleep(0.5)
    assert not scrolls_sideways(driver.page)
    return driver.page


def times_in(text, now):
    """The times of day that a sentence gives, as hours before now, modulo a day."""
    clocks = (datetime.strptime(each, "%H:%M") for each in re.findall(r"\d\d:\d\d", text))
    return [(now - now.replace(hour=each.hour, minute=each.minute)) / HOUR % 24 for each in clocks]


@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_the_sentences_and_charts_are_those_of_the_readings(driver, size):
    driver.page.set_viewport_size(size)
    page = eventually(driver, f"home?key={KEY}", "#alerts figcaption", "limit")
    assert texts(page, "#alerts h2") == [f"{FREEZER} is 2, above its limit of -10"]
    (story,) = texts(page, "#alerts .story")
    assert re.match(r"critical Since [^.]*, for 5[78] hours so far\. At its worst it was 4\.6\.", story)
    assert times_in(story, driver.now)[0] == pytest.approx(57 % 24, abs=0.4)

    page = eventually(driver, f"timeline?key={KEY}", "h3", "rose to -1.5")
    assert texts(page, "[id^=incident] h3") == [
        f"{FREEZER} is 2, above its limit of -10 still open",
        f"{FREEZER} rose to -1.5, above its limit of -10",
    ]
    story = texts(page, "[id^=incident] .story")[1]
    assert times_in(story, driver.now)[:2] == pytest.approx([90 % 24, 82 % 24], abs=0.4)
    assert re.search(
        r"for (7 hours [45]0 minutes|8 hours( [12]0 minutes)?)\..* It went back to normal\.", story
    )

    page = eventually(driver, f"sensor?key={KEY}&name={FREEZER}&span=week", "#about dd", "Freezer (its name")
    shades = page.locator("path.incident").evaluate_all("nodes => nodes.map(node => node.getBBox().width)")
    assert sorted(shades) == pytest.approx([1000 * 8 / 168, 1000 * 57 / 168], abs=6)


def test_a_leak_appears_on_an_open_page_and_each_answer_takes_effect(driver):
    page = eventually(driver, f"home?key={KEY}", f"#sensor-{LEAK}", "all clear")
    driver.send([message(datetime.now(UTC), 2.0, "wet")])
    card = page.locator("#alerts section", has_text=LEAK)
    expect(card.locator("h2")).to_have_text(f"{LEAK} is raising the alarm", timeout=PATIENCE)
    with page.expect_navigation():
        card.get_by_role("button", name="Mute").click()
    expect(card.locator("h2")).to_have_text(f"{LEAK} is still raising the alarm", timeout=PATIENCE)
    expect(page.locator("#notice")).to_contain_text(f"{LEAK} is muted until")
    assert times_in(page.inner_text("#notice"), datetime.now(UTC) + STEP)[0] == pytest.approx(1 / 6, abs=0.1)

    press(page, "#alerts >> text=Replaced…")
    press(page, "text=Yes")
    eventually(driver, f"timeline?key={KEY}", ".story", "The sensor was replaced.")

    page.goto(f"{driver.address}/sensor?key={KEY}&name=kitchen_temperature")
    page.fill("[name=above]", "26.5")
    page.fill("[name=below]", "")
    press(page, "text=Save limits")
    expect(page.locator("#limits")).to_contain_text("Above 26.5, it alerts after 1 hour.", timeout=PATIENCE)


@pytest.mark.parametrize("driver", [on_kafka], ids=["kafka"], indirect=True)
def test_a_link_works_until_its_tenant_moves_out(driver, page):
    operator = driver.page
    operator.goto(f"{driver.address}/manage?key={KEY}")
    operator.fill("[name=since]", "")
    press(operator, "text=Issue a link")
    page.goto(operator.inner_text("#issued"))
    assert (page.inner_text("h1"), page.locator("#sensors li").count()) == (KEY, 3)
    operator.check("#move-out [type=checkbox]")
    press(operator, "button:text('Move out')")
    assert "1 link was revoked" in operator.inner_text("main")
    expect(page.locator("h1")).to_have_text("Sign in", timeout=PATIENCE)
