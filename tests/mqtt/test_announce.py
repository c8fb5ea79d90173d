"""From the status topic to retained MQTT messages, and from a button to the control topic."""

import json
from datetime import UTC, datetime

import msgspec

from pipeline.decode import Decoder
from pipeline.events import AnomalyEvent, ShiftCause, ShiftEvent
from pipeline.kafka.forwarder import Forwarder
from pipeline.kafka.peek import peek
from pipeline.mqtt.discovery import Discovery, problems
from pipeline.settings import Settings
from pipeline.status import KeyStatus
from tests.forked import REDWATCH, ForkedServer
from tests.mqtt.parts import Device

KEY = "flat #1/{{ küche }}"


def incident(name, score, severity="warning"):
    plain = {
        "key": KEY,
        "seq": 1,
        "time": datetime.now(UTC),
        "kind": "unusual",
        "state": "open",
        "variables": [],
    }
    return AnomalyEvent(id=name, score=score, severity=severity, summary=f"{name} is wrong", **plain)


def status(key=KEY, **fields):
    return KeyStatus(key=key, time=None, **fields)


def write(site, kind, key=None, content=None):
    with Forwarder(site.settings, f"{site.name}.{kind}") as out:
        if key:
            out.send(key.encode(), content and msgspec.json.encode(content), lambda _: None)
            assert out.flush(60) == 0


def test_a_key_appears_updates_takes_commands_and_goes(site, mosquitto):
    for kind in ("control", "rejected"):
        write(site, kind)
    write(site, "status", KEY, status())
    write(site, "status", "old", status("old"))
    bridge = site.bridge("--announce", "--subscribe", "tele/#")
    with Device(mosquitto, "#") as home:

        def entities():
            configs = [
                json.loads(text) for topic, text in list(home.heard.items()) if "config" in topic and text
            ]
            return {(config["device"]["name"], config["name"]): config for config in configs}

        bridge.wait_until(lambda: len(entities()) == 8)
        problem, button = (entities()[f"redwatch {KEY}", name] for name in ("Problem", "That was fine"))
        state = lambda: json.loads(home.heard.get(problem["state_topic"], "{}"))  # noqa: E731
        bridge.wait_until(lambda: state().get("problem") == "OFF")
        write(site, "status", KEY, status(away=True, incidents=[incident("a", 3), incident("b", 9)]))
        bridge.wait_until(lambda: state()["problem"] == "ON")
        assert (state()["summary"], state()["away"]) == ("b is wrong", "ON")
        assert home.heard[problem["availability_topic"]] == b"offline", "no worker runs"

        home.publish(button["command_topic"], "PRESS")
        control = site.settings.changed(topic=(f"{site.name}.control",))
        bridge.wait_until(lambda: list(peek(control, None)))
        [sent] = [json.loads(record.payload) for record in peek(control, None)]
        assert (sent["key"], sent["command"], sent["id"]) == (KEY, "fine", "b")

        bridge.kill()
        write(site, "status", "old")
        write(site, "status", KEY, status(incidents=[incident("a", 3), incident("c", 1)]))
        bridge = site.bridge("--announce", "--subscribe", "tele/#")
        bridge.wait_until(lambda: len(entities()) == 4)
        topic = entities()[f"redwatch {KEY}", "Incident"]["state_topic"]
        told = lambda: [json.loads(text)["id"] for name, text in list(home.all) if name == topic]  # noqa: E731
        bridge.wait_until(lambda: "c" in told())
        assert told() == ["a", "b", "c"], "each once, across a restart"
        write(site, "status", KEY)
        bridge.wait_until(lambda: not entities())
    assert site.forwarded() == []


def test_it_waits_for_a_first_worker_tells_each_alarm_and_is_unavailable_without_one(site, mosquitto):
    bridge = site.bridge("--announce", mqtt_discovery_prefix="ha")
    with Device(mosquitto, "#") as home:

        def said(ending):
            return [text for topic, text in list(home.all) if topic.endswith(ending)]

        bridge.wait_until(lambda: "waiting for a first worker" in bridge.output())
        flags = ["--broker", site.settings.broker, "--name", site.name, "--port", 0]
        console = ForkedServer([*REDWATCH, "console", *flags], site.folder / "console.log")
        site.started.append(console)
        console.wait_until(lambda: "Waiting for a first worker" in console.output())
        worker = site.start("worker", kafka_session_timeout="3s")
        bridge.wait_until(lambda: b"online" in said("/bridge"), 600)
        console.wait_until(lambda: "The console is at" in console.output())
        for count, (leak, smoke) in enumerate([(False, False), (True, False), (True, True)]):
            home.publish("cellar", json.dumps({"water_leak": leak, "smoke": smoke}))
            bridge.wait_until(lambda count=count: len(said("/incident")) == count)
        bridge.wait_until(lambda: "moke" in json.loads(said("/state")[-1])["summary"])
        leak, smoke = map(json.loads, said("/incident"))
        assert ("leak" in leak["summary"].lower(), "moke" in smoke["summary"]) == (True, True)
        assert leak["event_type"] == smoke["event_type"] == "critical"
        worker.kill()
        bridge.wait_until(lambda: said("/bridge")[-1] == b"offline")
    assert {topic for topic, _ in site.forwarded()} == {"cellar"}


def test_an_alarm_comes_first_and_a_shift_last():
    blank = dict.fromkeys(("window_start", "window_end", "jdd", "critical_value", "ratio", "p_value"))
    shift = ShiftEvent(key=KEY, window=1, n=9, shifted=True, variables=[ShiftCause(name="x")], **blank)
    found = problems(status(shift=shift, incidents=[incident("a", 9), incident("leak", 1, "critical")]))
    assert [problem.acceptance.id or problem.acceptance.variable for problem in found] == ["leak", "a", "x"]
    assert problems(status(shift=msgspec.structs.replace(shift, repeats_incident=True))) == []


def test_what_is_announced_is_no_reading_whichever_bridge_brings_it_back():
    messages = Discovery("red.watch", "homeassistant").messages(status(incidents=[incident("a", 3)]))
    decoder = Decoder(Settings())
    assert [decoder.decode("mqtt", topic.encode(), text, 1) for topic, text in messages.items()] == [[]] * 5
