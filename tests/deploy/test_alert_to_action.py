"""A freezer warms, a phone is told, and the owner answers: through real programs from end to end."""

import json
import math
import random
import re
import time
from contextlib import ExitStack

import msgspec

from deploy.local.monitoring import ALERTMANAGER, alertmanager, answers, prometheus
from deploy.local.process import free_port
from pipeline.decode import Decoder
from pipeline.engine import Engine
from pipeline.events import AnomalyEvent, DensityEvent, moment
from pipeline.kafka.peek import peek
from pipeline.records import DAY, HOUR, MINUTE
from tests.browser import chromium, press
from tests.deploy.phone import phone
from tests.forked import REDWATCH, ForkedServer
from tests.mqtt.parts import Device, Mosquitto, Site
from tests.support import need

TOPIC = "zigbee2mqtt/freezer"


def reports(now):
    """Three weeks up to `now` and eight days after. It is warm for the last three hours, and a week later."""
    noise = random.Random(0)
    for at in range(now - 21 * DAY, now + 8 * DAY, 10 * MINUTE):
        warm = any(end - 3 * HOUR < at <= end for end in (now, now + 7 * DAY))
        # Under the freezer's limit, which no answer would move.
        temperature = (-12 if warm else -19) + 0.6 * math.sin(at / (13 * MINUTE)) + noise.gauss(0, 0.15)
        fields = {"temperature": round(temperature, 1), "battery": 90, "linkquality": 120}
        yield at, json.dumps(fields | {"last_seen": moment(at).isoformat()})


def opened_by(end, anomalies):
    """The incidents that opened in the warm hours that end then."""
    span = moment(end - 3 * HOUR), moment(end + HOUR)
    return [event for event in anomalies if event.state == "open" and span[0] < event.time < span[1]]


def test_a_warm_freezer_reaches_a_phone_and_that_was_fine_ends_it_for_good(kafka, tmp_path):
    for program in ("mosquitto", "prometheus", ALERTMANAGER):
        need(program, "the way from an alert to an action")
    now = int(time.time()) * 1000
    story = list(reports(now))
    metrics_port, console_port = free_port(), free_port()
    console = f"http://127.0.0.1:{console_port}"
    with ExitStack() as running:
        enter = running.enter_context
        mosquitto = enter(Mosquitto(tmp_path))
        site = enter(Site(kafka, mosquitto.url, tmp_path))
        site.bridge()
        worker = site.start("worker", metrics_port=metrics_port, console_url=console)
        worker.wait_until(lambda: answers(f"http://127.0.0.1:{metrics_port}/readyz"), seconds=600)
        flags = ["--broker", kafka.address, "--name", site.name, "--port", console_port]
        enter(ForkedServer([*REDWATCH, "console", *flags], tmp_path / "console.log"))
        ntfy = enter(phone(tmp_path))
        alerts = enter(alertmanager(tmp_path, ntfy=ntfy.url))
        enter(prometheus(tmp_path, f"127.0.0.1:{metrics_port}", alerts))
        freezer = enter(Device(mosquitto))

        def events(topic, kind):
            records = peek(site.settings.changed(topic=(f"{site.name}.{topic}",)), None)
            return [msgspec.json.decode(record.payload, type=kind) for record in records]

        freezer.publish(TOPIC, *(payload for at, payload in story if at <= now))
        worker.wait_until(ntfy.messages)
        (message,) = ntfy.messages()
        sentence, link = message["message"].split("\n")
        assert re.fullmatch(
            r"(?i)freezer: .*temperature .*-1[123](\.\d+)? °C.*expected -[12]\d\S* to -1\d\S* °C.*", sentence
        )
        assert link.startswith(f"{console}/incident?")

        with chromium() as browser:
            page = browser.new_page(viewport={"width": 390, "height": 800})
            page.goto(link)
            assert re.search(r"temperature is -1[123]\S* °C; expected", page.inner_text("h1"), re.I)
            assert page.locator(".chart path.band").count() > 0
            press(page, "button:text('That was fine')")
            worker.wait_until(lambda: page.reload() and "was marked as fine" in page.inner_text("main"), 60)
        worker.wait_until(lambda: len(ntfy.messages()) == 2)
        assert ntfy.messages()[1]["title"] == "Resolved: freezer"

        freezer.publish(TOPIC, *(payload for at, payload in story if at > now))
        afterwards = moment(now + 7 * DAY + 12 * HOUR)
        worker.wait_until(
            lambda: time.sleep(1) or max(e.time for e in events("density", DensityEvent)) > afterwards
        )
        anomalies = events("anomalies", AnomalyEvent)
        (incident,) = opened_by(now, anomalies)
        assert [event.reason for event in anomalies if event.id == incident.id] == [None, "accepted"]
        assert opened_by(now + 7 * DAY, anomalies) == []

    decoder = Decoder(site.settings)
    readings = [r for at, text in story for r in decoder.decode("mqtt", TOPIC.encode(), text.encode(), at)]
    unanswered = Engine(site.settings).process(readings).anomalies
    assert opened_by(now + 7 * DAY, unanswered), "without the owner's answer, the second warmth alerts too"
