"""What each sensor is taken for."""

import numpy as np
import pytest

from pipeline.records import About, Role, SensorClass
from pipeline.variables import role_of
from pipeline.variables.classes import classify
from tests.engine.homes import PER_DAY, PER_HOUR, readings, run

CELSIUS = About(unit="°C", device_class="temperature")
NAMES = {
    "freezer": "freezer_temperature outdoor_kitchen_freezer_temperature freezer_door_temperature freezer "
    "Gefrierschrank_Temperatur Tiefkühltruhe.temp temperature_congelateur_garage vriezer_temperatuur "
    "temperatura_congelador fridge_freezer_temperature frys_temperatur "
    "TK_Keller_Temperatur temperatura_zamrażarki",
    "fridge": "fridge_temp esp32_fridge_temperature Kuehlschranktemperatur "
    "temperature_frigo koelkast_temperatuur",
    "room": "sun_room_temperature livingRoomTemp Wohnzimmertemperatur temperature_salle_de_bain "
    "slaapkamer_temperatuur temperatura_dormitorio room3_temperature Küche_Temperatur "
    "guest_room_temperature first_floor_bedroom_temperature bedroom_switchbot_temperature "
    "weather_station_indoor_temperature Wohnzimmer_Heizkörper_Temperatur temperature_salle_d_eau",
    "cellar": "basement_temperature boiler_room_temperature Kellertemperatur",
    "room_humidity": "bedroom_humidity Luftfeuchtigkeit_Bad humidite_chambre",
    "outdoor": "OutdoorTemp Außentemperatur aussen_luftfeuchte temperature_exterieure buitentemperatuur "
    "wind_speed outdoor_kitchen_temperature weather_station_temperature wind_gust",
    "temperature": "wine_fridge_temperature freezer_plug_temperature tank_temperature garage_temperature "
    "smoker_temperature floor_temperature probe_2_temperature freezer_mcu_temperature "
    "chicken_house_temperature tesla_inside_temperature",
    "setting": "hall/set_point freezer_target_temperature Solltemperatur_Bad "
    "bedroom_frost_protection_temperature",
    "price": "electricity_price Strompreis",
    "solar": "pv_power solar_yield",
    "power": "freezer_power garden_pump_power window_fan_power",
    "other": "T1 solar_pump_speed gas_meter leakage_current tank_level bedroom_dewpoint smoke terrain "
    "bedroom_temperature_correction temperature_point_de_rosee_salon",
}


@pytest.mark.parametrize(("name", "expected"), [(n, c) for c, names in NAMES.items() for n in names.split()])
def test_a_gauge_is_known_by_its_name(name, expected):
    assert classify(name, None, "freezing" if name == "freezer" else "number").sensor_class == expected


@pytest.mark.parametrize(
    "name", ["czujnik dymu", "detektor kouře", "vannlekkasje", "vandlækage", "häkävaroitin"]
)
def test_an_alarm_is_known_in_the_form_that_its_language_gives_the_word(name):
    assert role_of(name, None, 0.0) is Role.CRITICAL


@pytest.mark.parametrize(
    ("name", "about", "key", "expected"),
    [
        ("temperature", None, "Chest freezer", "freezer"),
        ("sensor.probe_temperature", None, "freezer-street-4", "temperature"),
        ("DS18B20.Temperature", None, "freezer", "freezer"),
        ("ESP32.Temperature", None, "freezer", "temperature"),
        ("local_temperature", None, "Bedroom TRV", "room"),
        ("temperature", None, "shellyplug-s-freezer", "temperature"),
        ("sensor.x", About(unit="°C", area="Bedroom"), "", "room"),
        ("sensor.x", About(label="Outside temperature"), "", "outdoor"),
        ("sensor.x", About(unit="EUR/kWh"), "", "price"),
        ("sensor.x", About(unit="öre/kWh"), "", "price"),
        ("sensor.x", About(unit="lx"), "", "light"),
        ("sensor.freezer", About(unit="W"), "", "power"),
        ("bedroom_temperature", About(sensor_class=SensorClass.FREEZER), "", "freezer"),
    ],
)
def test_a_rule_a_producer_or_a_device_may_say_what_it_is(name, about, key, expected):
    assert classify(name, about, "number", key).sensor_class == expected


@pytest.mark.parametrize(
    ("name", "about", "first"),
    [
        *((name, None, 0.0) for name in ("smoke", "co_alarm", "cellar_leak", "gas_detector", "alarm_1")),
        *(
            (name, None, "off")
            for name in (
                *(
                    "water_heater_leak",
                    "leak2",
                    "waterleak",
                    "boiler_room_smoke",
                    "kitchen CO",
                    "Rauchmelder_Flur",
                ),
                *(
                    "wassermelder",
                    "detecteur_fumee",
                    "rookmelder",
                    "fuga_agua",
                    "brandvarnare",
                    "alarm_status",
                ),
            )
        ),
        ("sensor.x", About(device_class="moisture"), "off"),
        ("binary_sensor.boiler_switch_room", About(device_class="smoke"), "off"),
        ("binary_sensor.water_heater", About(device_class="moisture"), "off"),
        ("ZbReceived.0x1.Water", About(device_class="moisture"), 0.0),
        ("ZbReceived.0x1.Fire", About(device_class="smoke"), 1.0),
        ("binary_sensor.garden_shed", About(device_class="moisture"), "off"),
        ("binary_sensor.rain_barrel_leak", About(device_class="moisture"), "off"),
        ("binary_sensor.dishwasher_leak", About(device_class="problem"), "off"),
        ("leak_water_meter", None, "off"),
        ("sensor_de_agua", None, "off"),
        ("detect_wet", None, 1.0),
        ("unit_4_smoke", None, 0.0),
        ("lower_level_leak_by_the_door", None, "off"),
        ("water_sensor", None, "off"),
        ("x7", None, "Wet"),
        ("under_sink_water", None, "Dry"),
        ("front_door", About(role=Role.CRITICAL), "off"),
    ],
)
def test_these_are_alarms(name, about, first):
    assert role_of(name, about, first) is Role.CRITICAL


@pytest.mark.parametrize(
    ("name", "about", "first"),
    [
        *((name, None, 0.0) for name in ("leakage_current", "gas", "co", "smoke_density")),
        *(
            (name, None, "off")
            for name in (
                *(
                    "water_leak_buzzer",
                    "smoke_unit",
                    "gas_boiler",
                    "smoke_detector_battery_low",
                    "floodlight",
                ),
                *("alarm_clock", "fireplace", "smoke_test"),
            )
        ),
        ("binary_sensor.boiler_flame", About(device_class="heat"), "on"),
        ("binary_sensor.roof_rain", About(device_class="moisture"), "on"),
        ("binary_sensor.weather_warning", About(device_class="safety"), "on"),
        ("binary_sensor.regenmelder", About(device_class="moisture"), "on"),
        ("binary_sensor.meteoalarm", About(device_class="safety"), "on"),
        ("binary_sensor.chauffage", About(device_class="heat"), "on"),
        ("binary_sensor.smoke_detector_problem", About(device_class="problem"), "off"),
        ("smoke_detector_reachable", None, "on"),
        ("leak_sensor_motion", None, "on"),
        ("fire_tv", None, "on"),
        ("dryer_program", None, "Dry"),
        ("rain", None, "Wet"),
        ("plant", About(device_class="moisture", unit="%"), 0.0),
        ("cellar_leak", About(role=Role.CONTEXT), "off"),
    ],
)
def test_these_are_no_alarms(name, about, first):
    assert role_of(name, about, first) is not Role.CRITICAL


def test_a_freezing_value_tells_a_probe_from_its_device_and_its_room():
    assert classify("freezer_plug_probe_temperature", None, "freezing").sensor_class == "freezer"
    probe = classify("sensor.x", About(unit="°C", area="Kitchen"), "freezing")
    assert (probe.sensor_class, probe.tentative) == ("temperature", True)


def described(table, **fields):
    engine, output = run(readings(table, **fields))
    return {each.name: each for each in engine.status("home").variables}, output


def test_behaviour_tells_what_a_name_does_not():
    rng, hours = np.random.default_rng(0), np.arange(5 * PER_DAY) / PER_HOUR
    noise, daily = rng.normal(0, 0.3, (5, len(hours))), np.sin(hours * np.pi / 12)
    table = {
        "x1": noise[0] - 19,
        "t2_temperature": 21 + daily + noise[1],
        "t2_humidity": 50 + noise[2],
        "t3_temperature": 6 + 5 * daily + hours / 30 + noise[3],
        "t4_temperature": -19 + 7 * daily + hours / 30 + noise[4],
        "rssi_like": noise[0] - 70,
    }
    found, _ = described(table)
    assert [each.sensor_class for each in found.values()] == [
        *("freezer", "room", "room_humidity", "outdoor", "outdoor", "other")
    ]
    assert (found["x1"].class_reason, found["x1"].limits.above) == ("it behaves like one", -10)


@pytest.mark.parametrize("first", [68.0, 185.0], ids=["plain", "after a wild value"])
def test_a_home_in_fahrenheit_gets_its_limits_in_fahrenheit(first):
    rows = np.ones(PER_DAY)
    table = {"freezer_temp": 0 * rows, "fridge_temp": 38 * rows, "bedroom_temp": np.r_[first, 68 * rows[1:]]}
    found, output = described(table)
    limits = [(each.limits.above, each.limits.below) for each in found.values()]
    assert (limits, output.anomalies) == ([(14, None), (50, None), (None, 44.6)], [])


def test_a_thing_that_gets_hot_must_move_further_to_count():
    rows = np.full(PER_DAY, 21.0)
    expected = {"hall_temp": 2, "hall_radiator_temp": 10, "tank_temp": 10, "tank_level": 0}
    engine, _ = run(readings(dict.fromkeys(expected, rows)))
    assert {
        each.name: each.least_size for each in engine.stream("home")._joiner.registry.variables
    } == expected


def test_a_probe_that_starts_at_85_is_still_in_celsius():
    found, output = described({"bedroom_temp": np.r_[85.0, np.full(PER_DAY, 21.0)]})
    assert (found["bedroom_temp"].limits.below, output.anomalies) == (7, [])


def test_what_is_on_every_day_is_no_alarm_unless_it_is_named_as_one():
    on = np.where(np.arange(2 * PER_DAY) % 4 < 2, "off", "on")
    about = dict.fromkeys(("ebus_3", "kitchen_heat_alarm"), About(device_class="heat"))
    found, output = described(dict.fromkeys(about, on), about=about)
    opened = [event.variables[0].name for event in output.anomalies if event.severity == "critical"]
    assert (opened.count("ebus_3"), opened.count("kitchen_heat_alarm")) == (2 * 3, PER_DAY - 1)
    assert found["ebus_3"].class_reason == "it is on every day"
