import tomllib

from pipeline.decode import Decoder, encode_reading
from pipeline.records import Reading
from pipeline.settings import Settings
from pipeline.settings.checking import check_settings
from tests.decode.samples import ANGLE, COUNTER, RECEIVED, T0, decode, part, state


def rules(*tables):
    return check_settings(tomllib.loads("".join(f"[[rule]]\n{table}\n" for table in tables)))


def outline(readings):
    return [(reading.key, reading.values) for reading in readings]


def test_entities_go_to_rooms_under_short_names():
    settings = rules('match = "*.{room}_{what}"\nstream = "{room}"\nname = "{what}"')
    assert outline(decode(None, state("sensor.den_air_quality", "3"), settings)) == [
        ("den", {"air_quality": 3})
    ]
    assert outline(decode(None, state("sensor.rain", "3"), settings)) == [("sensors", {"sensor.rain": 3})]
    thermostat = decode(None, state("climate.den_valve", "unavailable", temperature=None), settings)
    assert thermostat == [part("den", {"valve": None, "valve.temperature": None}, T0, {}, "valve.")]


def test_devices_that_share_a_stream_keep_their_variables_apart_and_are_joined():
    settings = rules('match = ["zigbee2mqtt/den_*", "tele/plug/SENSOR", "diy"]\nstream = "den"')
    assert decode("zigbee2mqtt/den_a", {"co2": 1}, settings) == [part("den", {"den_a.co2": 1}, kinds={})]
    assert decode("diy", {"co2": 2}, settings) == [part("den", {"diy.co2": 2}, kinds={})]
    assert outline(decode("stat/plug/POWER", "ON", settings)) == [("den", {"plug.POWER": "on"})]


def test_a_device_that_goes_offline_clears_only_its_own_variables():
    settings = rules('match = ["zigbee2mqtt/air", "tele/plug/SENSOR", "shed"]\nstream = "den"')
    wills = {"air": "zigbee2mqtt/air/availability", "plug": "tele/plug/LWT", "shed": "shed/status"}
    for device, topic in wills.items():
        assert decode(topic, "offline", settings) == [part("den", {}, kinds={}, clears=f"{device}.")]


def test_a_source_with_a_stream_to_itself_stays_whole():
    settings = rules(
        'match = "homes/{home}/data"\nstream = "{home}"\nname = ""\nrename = { t = "temperature" }'
    )
    assert decode("homes/a/data", {"t": 1}, settings) == [
        Reading("a", RECEIVED, {"temperature": 1}, kinds={})
    ]


def test_tags_and_the_kafka_topic_pick_and_name_streams():
    settings = rules('topic = "sens{rest}"\ntags = { room = "*", kind = "air" }\nstream = "{rest}/{room}"')
    assert outline(decode(None, "m,kind=air,room=den a=1", settings)) == [("ors/den", {"air/den.m.a": 1})]
    assert outline(decode(None, "m,kind=gas,room=den a=1", settings)) == [("gas/den", {"m.a": 1})]
    assert outline(decode(None, "m,kind=air a=1", settings)) == [("air", {"m.a": 1})]


def test_later_rules_win_and_include_brings_back():
    settings = rules('ignore = "*"', 'match = "air"\ninclude = ["battery", "c*"]', 'ignore = "cost"')
    message = {"battery": 9, "co2": 6, "cost": 1, "voc": 2}
    assert outline(decode("zigbee2mqtt/air", message, settings)) == [("air", {"battery": 9, "co2": 6})]
    assert decode("zigbee2mqtt/other", message, settings) == []
    assert decode("zigbee2mqtt/other/availability", "offline", settings) == []
    person = decode(None, state("person.ann", "home"), rules('include = "person.*"'))
    assert outline(person) == [("sensors", {"person.ann": "home"})]


def test_variables_are_retyped():
    settings = rules('kinds = { "gas*" = "counter", vane = "angle", energy = "gauge", mode = "nominal" }')
    [reading] = decode("zigbee2mqtt/a", {"gas_m3": 1, "vane": "calm", "energy": 3, "mode": 2}, settings)
    assert reading.values == {"gas_m3": 1, "vane": None, "energy": 3, "mode": "2"}
    assert reading.kinds == {"gas_m3": COUNTER, "vane": ANGLE}


def test_a_nominal_written_as_a_number_has_one_spelling():
    settings = Settings(nominal=("a", "b", "c", "Day [n]"), ignore=("x*",))
    readings = decode("home", '{"a": 2, "b": 2.0, "c": "2.0", "Day [n]": 2.5, "x1": 1}', settings)
    assert outline(readings) == [("home", {"a": "2", "b": "2", "c": "2", "Day [n]": "2.5"})]


def test_a_tables_row_meets_the_same_rules():
    settings = rules('match = "diy"\nstream = "den"\nkinds = { gas = "counter" }')
    row = Decoder(settings).shape(Reading("diy", RECEIVED, {"gas": 2.0}))
    assert [row] == decode("diy", {"gas": 2}, settings)


def test_what_send_publishes_does_not_meet_the_rules_again():
    for settings in (rules('stream = "den"'), rules('rename = { a = "b", b = "a" }')):
        [reading] = decode("diy", {"a": 1, "b": 2}, settings)
        assert decode(reading.key, encode_reading(reading), settings) == [reading]
