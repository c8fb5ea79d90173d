"""Limits, and faults that must not end by growing old."""

import json

import numpy as np
import pytest

from pipeline.decode import Decoder
from pipeline.engine import Engine
from pipeline.records import DAY, HOUR, MINUTE, About, Kind, Limits, Reading
from pipeline.settings import Settings
from tests.engine.homes import PER_DAY, START, columns, command, day, readings, rows, run, story

FREEZER, LOUNGE = "freezer_temperature", "lounge_temperature"
every_form = pytest.mark.parametrize("form", [{}, {"every": "10m"}], ids=["whole", "sampled"])


def hours_to(event, first_day):
    return (event.time - day(first_day)).total_seconds() / 3600


def dead_freezer(days, dies=14, repaired=None):
    table, hours = columns(days), (np.arange(days * PER_DAY) - dies * PER_DAY) / 6
    broken = (hours >= 0) & (hours < 24 * ((repaired or days) - dies))
    table["freezer_power"] = np.where(broken, 1.0, table.pop("fridge_power"))
    table[FREEZER] += broken * 37 * (1 - np.exp(-abs(hours) / 20))
    return table


@pytest.mark.slow
@every_form
def test_a_dead_freezer_is_one_incident_that_escalates_and_stays_open(form):
    engine, output = run(readings(dead_freezer(26)), **form)
    first, escalated, second = output.anomalies
    assert (first.severity, escalated.reason, escalated.id) == ("warning", "escalated", first.id)
    assert (second.kind, second.severity, second.follows) == ("limit", "critical", first.id)
    assert (second.started, second.time) == (first.started, escalated.time)
    assert (second.variables[0].name, second.variables[0].above) == (FREEZER, -10)
    assert "freezer_power" in [cause.name for cause in second.variables]
    assert hours_to(first, 14) < 4 < 6 < hours_to(second, 14) < 7
    (now,) = engine.status("home").incidents
    assert (now.id, now.variables[0].value > 17) == (second.id, True)


@pytest.mark.slow
@pytest.mark.parametrize("batch", [97, 100_000])
def test_its_shift_lasts_as_long_and_its_repair_is_no_new_shift(batch):
    engine, all_readings = Engine(Settings()), readings(dead_freezer(32, repaired=25))
    outputs = (engine.process(all_readings[at : at + batch]) for at in range(0, len(all_readings), batch))
    shifted = [event for output in outputs for event in output.shifts if event.shifted]
    assert [event.window for event in shifted if event.window != 25] == list(range(14, 25))
    assert all(event.repeats_incident for event in shifted)


def test_its_repair_ends_it_and_is_no_new_alert():
    output = run(readings(dead_freezer(30, repaired=20)))[1]
    assert [event.reason or event.kind for event in output.anomalies] == [
        *("unusual", "escalated", "limit", "recovered")
    ]
    last = output.anomalies[-1]
    assert 0 < hours_to(last, 20) < 8
    assert abs((last.ended - day(20)).total_seconds()) < 3 * 3600
    assert last.variables[0].worst > 17


def test_a_harmless_change_becomes_normal_and_says_that_it_is_still_there():
    table = columns(20)
    table[LOUNGE][14 * PER_DAY :] += 8
    opened, resolved = run(readings(table))[1].anomalies
    assert (resolved.reason, round((resolved.time - opened.time).total_seconds() / 86_400)) == (
        "new_normal",
        3,
    )
    assert "is still 2" in resolved.summary


@every_form
@pytest.mark.parametrize(
    ("name", "value", "hours", "severity"),
    [
        (FREEZER, -4, 1, "critical"),
        ("fridge_temperature", 14, 2, "critical"),
        (LOUNGE, 5, 1, "critical"),
        ("bedroom_humidity", 88, 48, "warning"),
    ],
)
def test_built_in_limits_hold_from_the_first_reading(form, name, value, hours, severity):
    table = {name: value + np.random.default_rng(0).normal(0, 0.2, 8 * PER_DAY)}
    (event,) = run(readings(table), **form)[1].anomalies
    assert (event.kind, event.severity, event.started, hours_to(event, 0)) == (
        "limit",
        severity,
        day(0),
        hours,
    )


def test_a_door_that_is_opened_and_an_error_code_cross_no_limit():
    table = {FREEZER: np.full(PER_DAY, -19.0), LOUNGE: np.full(PER_DAY, 20.0)}
    table[FREEZER][np.arange(PER_DAY) % 18 < 4] = 2
    table[LOUNGE][40:80] = -127
    assert [event for event in run(readings(table))[1].anomalies if event.kind == "limit"] == []


def test_airing_a_damp_room_does_not_start_the_count_again():
    damp = np.where(np.arange(3 * PER_DAY) % PER_DAY < 6, 65, 86 + np.arange(3 * PER_DAY) % 3 / 10)
    assert ("limit", "bedroom_humidity") in story(run(readings({"bedroom_humidity": damp}))[1])


def test_frost_in_every_room_is_one_incident_and_reads_well_while_away():
    table = columns(20, away=range(14, 20))
    table[LOUNGE][15 * PER_DAY :] = np.linspace(14, 2, 5 * PER_DAY)
    table["hall_temperature"] = table[LOUNGE] + 3
    (event,) = run(readings(table), command("away", 14))[1].anomalies
    assert event.severity == "critical"
    assert event.summary.endswith("and has been below 7 for 60 min")


@pytest.mark.parametrize(("low", "full"), [(4.0, 100.0), ("low", "ok")])
def test_a_low_battery_alerts_though_it_is_not_modelled(low, full):
    charges = [full, low, low, full, full]
    stream = [
        Reading("home", START + 8 * HOUR * i, {"contact": "off"}, True, batteries={"battery": charge})
        for i, charge in enumerate(charges)
    ]
    engine, output = run(stream)
    assert story(output) == [("limit", "battery"), ("recovered", "battery")]
    assert (output.anomalies[0].severity, output.anomalies[0].time) == ("warning", day(16 / 24))
    assert {event.dimensions for event in output.density} <= {0, 1}
    assert [each.sensor_class for each in engine.status("home").variables] == ["opening", "battery"]


@pytest.mark.without_jit
def test_a_rule_sets_and_lifts_limits():
    table = {"wine": np.full(PER_DAY, 18.0), LOUNGE: np.full(PER_DAY, 3.0)}
    about = {"wine": About(limits=Limits(16.0, 8.0, "2h")), LOUNGE: About(limits=Limits())}
    (event,) = run(readings(table, about=about))[1].anomalies
    assert (event.summary, hours_to(event, 0)) == ("wine is 18, and has been above 16 for 2 h", 2)


@pytest.mark.without_jit
def test_a_limit_on_a_meter_is_on_its_rate():
    used = np.where(np.arange(PER_DAY) < 72, 1.0, 50.0).cumsum()
    stream = readings({"water": used}, kinds={"water": Kind.COUNTER})
    (event,) = run(stream, command("limit", 0.1, variable="water", above=100.0))[1].anomalies
    assert (event.variables[0].value, hours_to(event, 0.5) < 0.5) == (300, True)


@pytest.mark.without_jit
def test_a_command_sets_a_limit_at_once_and_fine_does_not_move_it():
    stream = readings({"tank": np.where(np.arange(PER_DAY) // 24 % 2, 50.0, 70.0)})
    engine, _ = run(stream[:10])
    engine.tell(command("limit", variable="tank", above=65.0))
    assert story(engine.process(stream[10:11])) == [("limit", "tank")]
    assert story(engine.tell(command("fine", variable="tank"))) == [("accepted", "tank")]
    assert story(engine.process(stream[11:60])) == [("limit", "tank")]
    assert story(engine.tell(command("limit", variable="tank"))) == [("accepted", "tank")]
    assert engine.status("home").variables[0].limits is None


def test_a_sensor_that_sleeps_between_readings_is_watched():
    stream = []
    for step in range(2 * PER_DAY):
        time, value = START + step * 10 * MINUTE, -19.0 + step % 3 / 10 + 14 * (step > PER_DAY)
        stream += [
            Reading("home", time, {FREEZER: value}, True),
            Reading("home", time + 3000, {}, True, clears=""),
        ]
    output = Engine(Settings()).process(stream)
    assert len(output.density) > 0.95 * 2 * DAY / MINUTE
    assert story(output)[-1] == ("limit", FREEZER)


def test_nothing_is_learned_while_a_fault_is_muted():
    table = columns(20)
    table[LOUNGE][rows(14, 144)] += 9
    engine, output = run(readings(table), command("mute", 14.2, variable=LOUNGE, until=day(19)))
    assert story(output) == [("unusual", LOUNGE), ("muted", LOUNGE), ("unusual", LOUNGE)]
    assert (output.anomalies[2].time, output.anomalies[2].variables[0].high < 26) == (day(19), True)
    assert engine.status("home").incidents


def test_a_short_use_of_a_meter_that_reports_only_changes_crosses_no_limit():
    kinds, about = {"water": Kind.COUNTER}, {"water": About(limits=Limits(100.0, None, "1h"))}
    stream = [Reading("home", START + i * MINUTE, {"hall": 20 + i % 7 / 10}, True) for i in range(600)]
    stream += [
        Reading("home", START + (100 + i) * MINUTE + 1, {"water": 10.0 * i}, True, kinds, about=about)
        for i in range(6)
    ]
    assert run(sorted(stream, key=lambda reading: reading.time))[1].anomalies == []


def test_a_cool_room_that_was_fine_alerts_again_before_it_freezes():
    falling = np.r_[np.full(PER_DAY, 6.5), np.linspace(6.5, 1, 2 * PER_DAY)] + np.arange(3 * PER_DAY) % 2 / 50
    output = run(readings({LOUNGE: falling}), command("fine", 0.5, variable=LOUNGE))[1]
    assert [kind for kind, _ in story(output)] == ["limit", "accepted", "limit"]
    assert 2 < output.anomalies[2].variables[0].value < 2.6


def test_a_freezer_whose_last_word_was_too_warm_alerts_by_the_wall_clock():
    engine, _ = run(
        [Reading("home", START + i * HOUR, {FREEZER: v}, True) for i, v in enumerate((-19.0, -4.0))]
    )
    assert story(engine.tick(START + 2 * HOUR - MINUTE)) + story(engine.tick(START + 2 * HOUR)) == [
        ("limit", FREEZER)
    ]
    assert not engine.stream("home").needs_tick(START + 5 * HOUR)


def test_a_freezer_in_celsius_beside_a_sensor_in_fahrenheit_keeps_its_limit():
    table = {"temperature_F": np.full(PER_DAY, 70.0), FREEZER: np.repeat([-18.0, 8.0], PER_DAY // 2)}
    assert ("limit", FREEZER) in story(run(readings(table))[1])


@pytest.mark.without_jit
def test_a_probe_that_is_not_connected_is_no_frost():
    assert run(readings({LOUNGE: np.zeros(PER_DAY)}))[1].anomalies == []


@pytest.mark.parametrize(("first", "alerts"), [(90, True), (3.1, False)], ids=["percent", "volts"])
def test_a_battery_at_three_is_low_only_if_it_has_spoken_in_percent(first, alerts):
    decode = Decoder(Settings()).decode
    messages = (json.dumps({"a": hour % 3, "battery": 3 if hour else first}).encode() for hour in range(12))
    stream = [
        r for hour, each in enumerate(messages) for r in decode("t", b"home", each, START + hour * HOUR)
    ]
    assert story(run(stream)[1]) == [("limit", "battery")] * alerts
