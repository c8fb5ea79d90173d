"""Zigbee2MQTT's device list and statestream's attributes, which describe the values of other messages."""

import json

import msgspec
import pytest

from pipeline.decode import descriptions, encode_reading
from pipeline.engine import Engine
from pipeline.engine.stored import EngineState
from pipeline.records import MINUTE, Kind, Reading, Role
from pipeline.settings import Settings
from pipeline.settings.rules import Rule
from tests.decode.samples import T0, decode_fully
from tests.kafka.harness import Pipeline

PLAIN = Settings()


def expose(name, kind="numeric", access=1, **more):
    return {"type": kind, "name": name, "property": name, "access": access, **more}


def device(name, description, *exposes):
    return {"friendly_name": name, "definition": {"description": description, "exposes": exposes}}


DEVICES = [
    {"friendly_name": "Coordinator", "definition": None},
    device(
        "valve",
        "Water valve",
        {"type": "switch", "features": [expose("state", "binary", 7)]},
        expose("pressure", unit="kPa"),
        expose("power", unit="kW"),
        expose("countdown", access=7),
        expose("cycle", "composite", 3, features=[expose("minutes", access=3)]),
        expose("chip_heat", category="diagnostic"),
    ),
    device("cellar", "Water leak detector", expose("alarm_1", "binary"), expose("alarm", "binary", 3)),
    device("hall", "Motion sensor", expose("alarm_1", "binary")),
]
LIST = ("zigbee2mqtt/bridge/devices", DEVICES)
VALVE = {"state": "ON", "pressure": 910, "power": 1, "countdown": 5, "cycle": {"minutes": 2}, "chip_heat": 40}


def readings_of(messages, settings=PLAIN, start=T0):
    return [
        r for n, message in enumerate(messages) for r in decode_fully(*message, settings, start + n * MINUTE)
    ]


def described(key, *messages, settings=PLAIN):
    return descriptions.apply(
        {}, [reading for reading in readings_of(messages, settings) if reading.key == key]
    )


def test_a_definition_gives_units_and_classes_and_tells_settings():
    (reading,) = described("valve", LIST, ("zigbee2mqtt/valve", VALVE))
    assert {
        name: (reading.about[name].device_class, reading.about[name].unit) for name in reading.values
    } == {
        "state": ("switch", None),
        "pressure": ("pressure", "kPa"),
        "power": ("power", "kW"),
    }


def test_an_unnamed_alarm_takes_its_class_from_the_devices_description():
    (leak,) = described("cellar", LIST, ("zigbee2mqtt/cellar", {"alarm_1": True, "alarm": False}))
    assert (leak.values, leak.about["alarm_1"].device_class) == ({"alarm_1": "on"}, "moisture")
    (motion,) = described("hall", LIST, ("zigbee2mqtt/hall", {"alarm_1": True}))
    assert motion.about["alarm_1"].device_class == "motion"


def test_rules_come_before_a_definition():
    rule = Rule(
        match=("zigbee2mqtt/{n}",), stream="home", name="{n}", include=("countdown",), units={"power": "hp"}
    )
    (reading,) = described("home", LIST, ("zigbee2mqtt/valve", VALVE), settings=Settings(rule=(rule,)))
    assert "valve.countdown" in reading.values
    assert [reading.about[f"valve.{name}"].unit for name in ("power", "pressure")] == ["hp", "kPa"]


def test_without_a_definition_a_pipes_pressure_is_still_no_weather():
    readings = readings_of(("zigbee2mqtt/a", {"pressure": pressure}) for pressure in (310, 1013))
    assert [r.about["pressure"].device_class for r in readings] == ["pressure", "atmospheric_pressure"]


def test_a_description_survives_send():
    for reading in readings_of([LIST]):
        assert decode_fully(None, encode_reading(reading)) == [reading]


def test_a_key_keeps_its_definition_through_a_restart():
    engine = Engine(PLAIN)
    engine.process(readings_of([LIST, *[("zigbee2mqtt/valve", {"state": "ON"})] * 20]))
    engine = Engine(PLAIN, msgspec.msgpack.decode(msgspec.msgpack.encode(engine.state()), type=EngineState))
    engine.process(readings_of([("zigbee2mqtt/valve", VALVE)] * 10, start=T0 + 30 * MINUTE))
    variables = {variable.name: variable for variable in engine.status("valve").variables}
    assert sorted(variables) == ["power", "pressure", "state"]
    assert (variables["pressure"].unit, variables["pressure"].role) == ("kPa", Role.WATCHED)


def burst(entity, state, **attributes):
    topic = f"hass/{entity.replace('.', '/')}"
    return [
        (f"{topic}/state", state),
        *((f"{topic}/{name}", f'"{text}"') for name, text in attributes.items()),
    ]


def test_statestreams_attributes_describe_the_next_state():
    said = {
        "state_class": "total",
        "unit_of_measurement": "m³",
        "device_class": "gas",
        "friendly_name": "Gas",
    }
    _, reading = described("hass", *burst("sensor.boiler", "7", **said) * 2)
    about = reading.about["sensor.boiler"]
    assert (reading.values, reading.kinds) == ({"sensor.boiler": 7}, {"sensor.boiler": Kind.COUNTER})
    assert (about.label, about.unit, about.device_class) == ("Gas", "m³", "gas")


def test_a_stated_kind_outweighs_the_class_and_the_name():
    messages = burst("sensor.a_energy", "7", state_class="measurement", device_class="energy") * 2
    assert described("hass", *messages)[1].kinds is None


def test_a_battery_is_known_by_its_class():
    reading = described(
        "hass", *burst("sensor.pile", "3", unit_of_measurement="%", device_class="battery") * 2
    )[1]
    assert (reading.values, reading.batteries) == ({}, {"sensor.pile": 3})


def test_other_peoples_topics_are_not_taken_for_statestream():
    messages = [("home/sensor/den/temperature", "21"), ("homeassistant/sensor/diy/state", {"x": 1})]
    assert [(reading.key, reading.values) for reading in readings_of(messages)] == [
        ("home/sensor/den", {"temperature": 21}),
        ("homeassistant/sensor/diy/state", {"x": 1}),
    ]


@pytest.mark.parametrize(
    ("key", "gone", "silent"),
    [
        ("shed", ["rssi", "mac", "battery", "key"], []),
        ("home/omg/BTtoMQTT/A4", ["distance", "volt"], []),
        ("valve", ["countdown"], []),
        ("shed", ["rssi", "countdown"], ["countdown"]),
    ],
)
def test_a_variable_that_is_no_longer_read_is_retired_and_not_called_silent(key, gone, silent):
    def readings(steps, names):
        return [Reading(key, T0 + n * 10 * MINUTE, dict.fromkeys(names, 50.0 + n % 3), True) for n in steps]

    engine = Engine(PLAIN)
    engine.process(readings(range(400), ["x", *gone]))
    output = engine.process(readings_of([LIST], start=T0 + 4000 * MINUTE) + readings(range(400, 700), ["x"]))
    told = [event for event in output.anomalies if event.kind == "silent"]
    assert [cause.name for event in told for cause in event.variables] == silent
    named = {cause.name for incident in engine.status(key).incidents for cause in incident.variables}
    assert named == set(silent)
    assert [variable.name for variable in engine.status(key).variables] == ["x", *silent]


@pytest.mark.parametrize(("key", "silent"), [("homeassistant/sensor/den", False), ("home/sensor/den", True)])
def test_a_key_that_held_only_statestreams_attributes_is_not_called_silent(key, silent):
    engine = Engine(PLAIN)
    engine.process([Reading(key, T0 + n * 10 * MINUTE, {"raw_level": n % 3.0}, True) for n in range(400)])
    assert bool(engine.tick(T0 + 20_000 * MINUTE).anomalies) == silent


def test_leaks_under_other_names_are_critical():
    def bridged(water):
        return "tele/hub/SENSOR", {"ZbReceived": {"0x1A": {"Water": water, "Endpoint": 1}}}

    messages = [LIST]
    for wet in (False, False, True):
        messages += [
            *((f"zigbee2mqtt/{name}", {"alarm_1": wet}) for name in ("cellar", "hall")),
            bridged(int(wet)),
        ]
        messages += burst("binary_sensor.probe", "on" if wet else "off", device_class="moisture")
    events = Engine(PLAIN).process(readings_of(messages)).anomalies
    assert sorted(event.key for event in events if event.severity == "critical") == ["cellar", "hass", "hub"]


def test_a_definition_outlasts_the_worker_that_read_it(kafka, tmp_path):
    def alarm(wet):
        return "zigbee2mqtt/cellar", json.dumps({"alarm_1": wet})

    with Pipeline(kafka.address, tmp_path) as pipeline:
        pipeline.send([(LIST[0], json.dumps(DEVICES))])
        worker = pipeline.start()
        worker.wait_until(lambda: pipeline.committed(pipeline.source) == 1)
        assert worker.stop(60) == 0
        pipeline.send([alarm(False), alarm(True)])
        pipeline.start()
        pipeline.collect(lambda: any(kind == "anomalies" for kind, *_ in pipeline.copies))
        events = [copies[0] for (kind, *_), copies in pipeline.copies.items() if kind == "anomalies"]
        assert [(event["key"], event["severity"]) for event in events] == [("cellar", "critical")]
