"""Incidents as an owner gets them, from readings."""

import numpy as np
import pytest

from pipeline.engine import Engine
from pipeline.events import moment
from pipeline.records import DAY, HOUR, MINUTE, About, Kind, Reading, Role
from pipeline.settings import Settings
from pipeline.simulate import simulate
from tests.engine.homes import (
    PER_DAY,
    PER_HOUR,
    START,
    STEP,
    columns,
    command,
    day,
    readings,
    rows,
    run,
    story,
)

FREEZER, FRIDGE = "freezer_temperature", "fridge_power"


def hours_to(event, first_day):
    return (event.time - day(first_day)).total_seconds() / 3600


def test_an_incident_says_what_is_wrong_in_the_producers_words():
    table = columns(22)
    table[FREEZER][rows(20, 30)] = -11.1 + np.arange(180) % 2 / 100
    engine, output = run(readings(table, about={FREEZER: About("Freezer", "°C")})[: 21 * PER_DAY])
    (event,), status = output.anomalies, engine.status("home")
    cause = event.variables[0]
    assert event.summary.startswith("Freezer has been -11.1 °C for 40 min; expected -")
    assert (event.started, event.severity, cause.label, cause.unit) == (day(20), "warning", "Freezer", "°C")
    assert -22 < cause.low < -19 < cause.high < -16
    (trace,) = status.traces
    assert ([each.id for each in status.incidents], trace.incident, len(trace.values)) == (
        [event.id],
        event.id,
        96,
    )
    assert [value > high for value, high in zip(trace.values, trace.high, strict=True)][1::47] == [
        False,
        True,
        True,
    ]


def test_the_larger_fault_has_the_higher_score():
    scores = []
    for warmth in (3, 6, 12):
        table = columns(21)
        table[FREEZER][rows(20, 6)] += warmth
        scores.append(run(readings(table))[1].anomalies[0].score)
    assert scores == sorted(set(scores))


@pytest.mark.parametrize(("power", "words"), [(1.0, "has not run"), (71.0, "has not rested")])
def test_a_dead_or_racing_compressor_is_one_incident_for_as_long_as_it_lasts(power, words):
    table = columns(26)
    table["mains_power"][rows(20, 60)] += power - table[FRIDGE][rows(20, 60)]
    table[FRIDGE][rows(20, 60)] = power
    output = run(readings(table))[1]
    assert story(output) == [("unusual", FRIDGE), ("recovered", FRIDGE)]
    assert words in output.anomalies[0].summary
    assert hours_to(output.anomalies[0], 20) < 4
    assert 60 < hours_to(output.anomalies[1], 20) < 64
    assert all(event.repeats_incident for event in output.shifts if event.shifted)


def test_a_pump_that_starts_too_often_is_an_incident():
    table, rng = columns(22), np.random.default_rng(0)
    steps = np.arange(22 * PER_DAY)
    table["pump_power"] = (steps % np.where(steps < 20 * PER_DAY, 18, 2) == 0) * rng.normal(
        600, 10, len(steps)
    )
    (event,) = run(readings(table))[1].anomalies
    assert event.summary.startswith(("pump_power has started", "pump_power has not had an hour's rest"))


def test_a_leak_on_a_water_meter_is_found_within_the_day():
    table, rng = columns(22), np.random.default_rng(0)
    used = (table["hall_motion"] == "on") * rng.exponential(15, 22 * PER_DAY)
    used[20 * PER_DAY :] += 10  # 60 litres an hour
    table["water"] = used.cumsum()
    output = run(readings(table, kinds={"water": Kind.COUNTER}, about={"water": About(unit="L")}))[1]
    assert story(output) == [("unusual", "water")]
    assert hours_to(output.anomalies[0], 20) < 8
    assert output.anomalies[0].variables[0].unit == "L/h"


def test_a_second_fault_is_a_second_incident():
    table = columns(22)
    table["bedroom_humidity"][rows(20, 12)] += 30
    table[FREEZER][rows(20.05, 6)] += 10
    assert story(run(readings(table))[1])[:2] == [("unusual", "bedroom_humidity"), ("unusual", FREEZER)]


def test_error_codes_open_nothing_and_hide_nothing():
    table, rng = columns(30), np.random.default_rng(0)
    for row in range(50, 28 * PER_DAY, 100):
        table[FREEZER][row : row + 2] = rng.choice([-127, 85, 65535])
    table[FREEZER][rows(28.5, 6)] += 6
    assert story(run(readings(table))[1]) == [("unusual", FREEZER), ("recovered", FREEZER)]


def test_a_weekly_job_is_learned():
    table, rng = columns(84), np.random.default_rng(0)
    table["sauna_power"] = np.zeros(84 * PER_DAY)
    for week in range(12):
        table["sauna_power"][rows(7 * week + 5.7, 4)] = rng.uniform(4000, 6000, 24)
    assert [event.time for event in run(readings(table))[1].anomalies if event.time > day(22)] == []


@pytest.mark.parametrize("joined", [False, True])
def test_a_sparse_sensor_alerts_on_its_first_grossly_wrong_report(joined):
    table = columns(22)
    table[FREEZER][20 * PER_DAY :] -= 12
    table[FREEZER][np.arange(22 * PER_DAY) % 5 > 0] = np.nan
    output = run(readings(table, joined=joined))[1]
    assert story(output) == [("unusual", FREEZER)]
    assert hours_to(output.anomalies[0], 20) < 50 / 60


@pytest.mark.parametrize(
    ("settings", "alerts"),
    [({}, False), ({"shifts": {"x": ["outdoor_*"]}}, True), ({"about": Role.WATCHED}, True)],
)
def test_the_weather_alerts_only_if_it_is_named(settings, alerts):
    table = columns(22)
    table["outdoor_temperature"][rows(20, 8)] -= 25
    about = {"outdoor_temperature": About(role=settings.pop("about", None))}
    assert bool(run(readings(table, about=about), **settings)[1].anomalies) == alerts


@pytest.mark.without_jit
@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize("first", [["off"] * 3, []], ids=["later", "at once"])
def test_a_leak_alerts_on_the_reading_itself_from_the_first_day(first, joined):
    stream = [
        Reading("home", START + i * MINUTE, {"water_leak": v}, joined) for i, v in enumerate([*first, "on"])
    ]
    engine, output = run(stream)
    (event,) = output.anomalies
    assert (event.severity, event.time, event.summary) == (
        "critical",
        day(len(first) / 1440),
        "water_leak is on; expected off",
    )
    status = engine.status("home")
    assert {each.value for each in status.variables} <= {"on"}
    assert all("on" in trace.labels for trace in status.traces)
    dry = engine.process([Reading("home", START + HOUR, {"water_leak": "off"}, joined)])
    assert story(dry) == [("recovered", "water_leak")]


@pytest.mark.without_jit
def test_a_leak_that_was_fine_alerts_again_the_next_time():
    states = ["off", "on", "on", "off", "on"]
    stream = [Reading("home", START + i * DAY, {"smoke": state}) for i, state in enumerate(states)]
    engine, output = run(stream[:2])
    assert story(output) + story(engine.tell(command("fine", variable="smoke"))) + story(
        engine.process(stream[2:])
    ) == [("unusual", "smoke"), ("accepted", "smoke"), ("unusual", "smoke")]


def test_a_quiet_alarm_is_never_forgotten_and_is_missed_when_it_is_unavailable():
    stream = readings({FREEZER: columns(50)[FREEZER]}, joined=True)
    stream[0].values["cellar_leak"] = "off"
    stream[45 * PER_DAY].values["cellar_leak"] = None
    output = run(stream, every="10m")[1]
    assert story(output) == [("silent", "cellar_leak")]
    assert output.anomalies[0].summary == "cellar_leak has been unavailable for 70 min"


def test_hourly_means_followed_by_readings_are_no_change():
    table = columns(40)
    del table["hall_motion"]
    means = readings(
        {name: values.reshape(-1, 6).mean(axis=1) for name, values in table.items()}, averaged=HOUR
    )
    for number, mean in enumerate(means):
        mean.time = START + number * 6 * STEP
    output = run(means[: 28 * 24] + readings(table)[28 * PER_DAY :])[1]
    assert story(output) == []
    assert not any(event.shifted for event in output.shifts)


@pytest.fixture(scope="module")
def failed_freezer():
    """Its power stops and it warms. The second to be found joins the incident once it has been published."""
    street = simulate(START + 40 * DAY + 20 * HOUR, homes=2)
    return [reading for reading in street.readings if reading.key == "home-2"], street.planted[1]


@pytest.mark.slow
@pytest.mark.parametrize("batch", [7, 10_000])
def test_a_variable_that_joins_an_incident_late_does_not_page_again_as_a_shift(failed_freezer, batch):
    history, _ = failed_freezer
    engine = Engine(Settings())
    outputs = [engine.process(history[start : start + batch]) for start in range(0, len(history), batch)]
    opened = [e for output in outputs for e in output.anomalies if e.state == "open" and not e.follows][-1]
    shift = [event for output in outputs for event in output.shifts][-1]
    assert [cause.name for cause in opened.variables] in (["freezer_power"], [FREEZER])
    assert (shift.variables[0].name, shift.repeats_incident) == (FREEZER, True)


def test_the_score_stays_high_for_as_long_as_a_fault_lasts(failed_freezer):
    history, fault = failed_freezer
    events = Engine(Settings()).process(history).density
    assert min(event.score for event in events if event.time > moment(fault.start + 8 * HOUR)) > 3


def test_a_young_keys_bands_stay_on_the_scale_of_their_sensors():
    engine, widest = Engine(Settings()), 0
    for reading in simulate(START + 40 * DAY + 20 * HOUR).readings[2 : 3 * 2 * PER_DAY : 3]:
        engine.process([reading])
        damp = (each for each in engine.status("home-3").variables if each.name.endswith("humidity"))
        widest = max([widest, *(each.high - each.low for each in damp if each.high is not None)])
    assert 1 < widest < 200


def test_an_ordinary_value_that_does_not_go_with_the_others_is_an_incident():
    rng = np.random.default_rng(0)
    running = (rng.random(22 * 24) < 0.5).repeat(PER_HOUR)
    running[rows(20, 6)], running[rows(19.9, 2.4)] = True, False
    open_valve = running.copy()
    open_valve[rows(20, 6)] = False
    noise = rng.normal(size=(3, len(running)))
    table = {"a": 900 * running + 9 * noise[0], "b": 30 + 20 * running + noise[1]}
    output = run(readings(table | {"valve": 100 * open_valve + noise[2]}))[1]
    opened = output.anomalies[0]
    assert (opened.variables[0].name, hours_to(opened, 20) < 4) == ("valve", True)
    assert opened.variables[0].expected == pytest.approx(100, abs=5)
