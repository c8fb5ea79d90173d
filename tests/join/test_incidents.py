import numpy as np
import pytest

from pipeline.records import DAY, HOUR, MINUTE
from tests.join.streams import START, part, run, whole

STEP = 10 * MINUTE
FAULT = range(10 * DAY, 12 * DAY)


def home(days=16):
    """Each time's values in a healthy home, with sensors that have good reasons to stand still."""
    rng = np.random.default_rng(5)
    for time in range(0, days * DAY, STEP):
        day, hour = time // DAY, time % DAY / HOUR
        away = day in (12, 13)
        wave = float(np.sin(hour / 24 * 2 * np.pi))
        noise = rng.normal(size=4).tolist()
        values = {
            "temperature": round(20 + wave + noise[0] / 10, 1),
            "humidity": round(50 + 5 * wave + noise[1], 1),
            "brightness": round(300 + 30 * noise[2], 0) if 7 < hour < 18 else 0.0,
            "tv": round(90 + noise[3], 1) if 19 < hour < 22 and not away else 0.0,
            "setpoint": 21.0 if 6 < hour < 22 and not away else 17.0,
            "mode": "heat" if day < 3 else "auto",
        }
        yield time, values


def as_whole(rows):
    return [whole(time, **values) for time, values in rows]


def one_by_one(rows):
    return [
        part(t, **{name: value}) for t, values in rows for name, value in values.items() if value is not None
    ]


def on_change(rows):
    last, readings = {}, []
    for reading in one_by_one(rows):
        if not reading.values.items() <= last.items():
            readings.append(reading)
            last |= reading.values
    return readings


def changed(during, days=16, **values):
    return [(time, row | values if time in during else row) for time, row in home(days)]


def hours_after(event, time):
    return (event.time.timestamp() * 1000 - START - time) / HOUR


every_form = pytest.mark.parametrize("form", [as_whole, one_by_one, on_change])


@every_form
def test_a_healthy_home_has_no_incidents(form):
    assert run(form(home())).events == []


@every_form
def test_a_silent_sensor_is_named_goes_missing_and_recovers(form):
    result = run(form(changed(FAULT, humidity=None)))
    assert result.story == [("silent", "open", ["humidity"]), ("silent", "resolved", ["humidity"])]
    opened, resolved = result.events
    assert 0 < hours_after(opened, FAULT.start) < 3
    assert 0 <= hours_after(resolved, FAULT.stop) < 1
    assert opened.id == resolved.id
    assert set(result.column("humidity")[opened.seq : resolved.seq - 20]) == {None}


@pytest.mark.parametrize("form", [as_whole, one_by_one])
def test_a_frozen_sensor_is_named_and_recovers(form):
    result = run(form(changed(FAULT, temperature=20.3)))
    assert result.story == [("stuck", "open", ["temperature"]), ("stuck", "resolved", ["temperature"])]
    assert result.events[0].variables[0].value == 20.3
    assert 0 < hours_after(result.events[0], FAULT.start) < 24


@pytest.mark.slow
@every_form
@pytest.mark.parametrize("value", [None, 20.3])
def test_a_fault_that_never_ends_is_reported_once_and_stays_open(form, value):
    result = run(form(changed(range(5 * DAY, 99 * DAY), days=20, temperature=value)))
    assert [(state, names) for _, state, names in result.story] == [("open", ["temperature"])]
    assert result.still_open == result.events


@every_form
def test_an_open_incident_is_listed(form):
    result = run(form(changed(FAULT, days=11, humidity=None)))
    assert len(result.events) == 1
    assert result.still_open == result.events


@pytest.mark.slow
@every_form
@pytest.mark.parametrize("hours", [14, 24 * 4])
def test_an_outage_is_one_incident_when_it_ends(form, hours):
    outage = range(7 * DAY + 8 * HOUR, 7 * DAY + (8 + hours) * HOUR)
    result = run(form([(time, row) for time, row in home() if time not in outage]))
    assert result.story == [("silent", "open", []), ("silent", "resolved", [])]
    assert hours_after(result.events[0], outage.stop) == 0


@pytest.mark.parametrize("form", [as_whole, one_by_one])
def test_sensors_that_fail_together_are_one_incident(form):
    result = run(form(changed(FAULT, temperature=None, humidity=None)))
    names = ["humidity", "temperature"]
    assert [(state, sorted(found)) for _, state, found in result.story] == [
        ("open", names),
        ("resolved", names),
    ]


def test_a_sensor_that_stays_silent_after_the_others_return_gets_its_own_incident():
    rows = changed(FAULT, temperature=None)
    result = run(as_whole([(t, row | {"humidity": None} if t >= FAULT.start else row) for t, row in rows]))
    assert [[cause.name for cause in event.variables] for event in result.still_open] == [["humidity"]]


@every_form
def test_a_new_habit_is_learned_after_two_reports(form):
    rows = [(time, row) for time, row in home() if time < 5 * DAY or time % DAY > 8 * HOUR]
    assert [state for _, state, _ in run(form(rows)).story] == ["open", "resolved"] * 2


def test_a_stream_without_times_counts_instances():
    result = run([whole(None, a=float(i), b=float(min(i, 3000))) for i in range(4000)])
    assert result.story == [("stuck", "open", ["b"])]
    assert result.events[0].time is None
