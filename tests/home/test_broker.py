"""`redwatch home --mqtt` with a real mosquitto."""

import json
import subprocess
import sys

import pytest

from pipeline.mqtt.discovery import slug
from tests.home.running import Running
from tests.mqtt.parts import Device, Mosquitto
from tests.support import need

STATE = f"redwatch/redwatch/keys/{slug('cellar')}/state"


@pytest.mark.server
def test_a_leak_is_announced_and_a_kill_loses_no_message(tmp_path):
    need("mosquitto", "the MQTT side")
    data = tmp_path / "data"
    with Mosquitto(tmp_path) as broker, Device(broker, "#") as device:

        def report(**values):
            device.publish("zigbee2mqtt/cellar", json.dumps(values | {"linkquality": 90}))

        def problem():
            return json.loads(device.heard.get(STATE) or "{}").get("problem")

        def events():
            return [json.loads(payload) for topic, payload in list(device.all) if topic.endswith("/incident")]

        with Running(data, "--mqtt", broker.url) as home:
            home.wait_until(lambda: "subscribed to" in home.output(), 400)
            report(water_leak=False)
            home.wait_for(lambda: problem() == "OFF")
            report(water_leak=True)
            home.wait_for(lambda: problem() == "ON" and events())
            device.publish(STATE.replace("/state", "/fine"), "PRESS")
            home.wait_for(lambda: problem() == "OFF")
            assert home.ask("tell", "cellar", "away") == "Applied: away for cellar\n"
            # It alerts nobody, and so is not stored before the kill.
            device.publish("zigbee2mqtt/attic", json.dumps({"temperature": 18.5, "linkquality": 90}))
            home.wait_for(lambda: "attic" in home.statuses())
            home.kill()
        device.publish("zigbee2mqtt/hall", json.dumps({"smoke": True, "linkquality": 90}))
        with Running(data, "--mqtt", broker.url) as home:
            home.wait_for(lambda: len(events()) == 2)
            statuses = home.statuses()
            assert statuses.keys() == {"cellar", "attic", "hall"}
            assert statuses["cellar"]["away"]
            assert home.stop() == 0
        assert [each["redwatch_key"] for each in events()] == ["cellar", "hall"]
        assert device.heard["redwatch/redwatch/bridge"] == b"offline"


@pytest.mark.slow
def test_one_home_imports_no_kafka_client():
    modules = "pipeline.cli.addon, pipeline.home.service, pipeline.home.broker, pipeline.home.folder"
    code = f"import sys, {modules}; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"faust", "aiokafka", "confluent_kafka"}.isdisjoint(imported.split())
