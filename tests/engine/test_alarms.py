"""Alarms are always heard, a silence is told while it lasts, and no answer or record does harm."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.commands import FIELDS, parse_command
from pipeline.engine import Engine, EngineState, Output
from pipeline.engine.entry import StreamEntry
from pipeline.engine.scoring import Scoring
from pipeline.engine.stored import Offsets
from pipeline.records import DAY, HOUR, MINUTE, About, Reading, UnreadableError
from pipeline.settings import Settings, StreamSettings
from pipeline.state import seal, unseal
from pipeline.state.packing import pack, unpack
from tests.engine.homes import PER_DAY, START, columns, command, day, readings, run, story

LEAK = "cellar_leak"


def says(hours, value, name=LEAK, **fields):
    return Reading("home", START + round(hours * HOUR), {name: value}, True, **fields)


@pytest.mark.parametrize(("wet", "dry"), [("Wet", "Dry"), (1.0, 0.0), ("nass", "trocken")])
def test_an_alarm_that_has_tripped_at_first_sight_alerts_and_recovers(wet, dry):
    engine, output = run([says(0, wet)])
    assert story(output) + story(engine.process([says(1, dry)])) == [("unusual", LEAK), ("recovered", LEAK)]


def test_a_burglar_alarms_modes_are_no_trips():
    states = ["disarmed", "armed_away", "disarmed", "triggered"]
    (event,) = run([says(hour, state, "alarm_status") for hour, state in enumerate(states)])[1].anomalies
    assert event.variables[0].value == "triggered"


def test_a_trip_with_a_wild_time_does_not_lock_the_alarm():
    stream = [*(says(hour, "off") for hour in range(4)), says(9600, "on"), says(5, "off"), says(6, "on")]
    assert [kind for kind, _ in story(run(stream)[1])] == ["unusual", "recovered", "unusual"]


@pytest.mark.without_jit
def test_a_trace_of_carbon_monoxide_is_no_trip_but_a_dose_is():
    stream = [says(hour, ppm, "carbon_monoxide") for hour, ppm in enumerate((0.0, 2.0, 1.0, 0.0, 80.0))]
    assert [event.variables[0].value for event in run(stream)[1].anomalies] == [80]


@pytest.mark.without_jit
@pytest.mark.parametrize(
    ("name", "about", "trips"),
    [
        ("sensor.hall", About(unit="ppm", device_class="carbon_monoxide"), True),
        ("co_ppm", None, True),
        ("CO (ppm)", About(unit="ppm"), True),
        ("co2_ppm", None, False),
        ("CO_2 (ppm)", About(unit="ppm"), False),
        ("sensor.city", About(unit="µg/m³", device_class="carbon_monoxide"), False),
    ],
)
@pytest.mark.parametrize("first", [0.0, 3.0])
def test_carbon_monoxide_in_parts_per_million_is_an_alarm(name, about, trips, first):
    levels = enumerate((first, 1.0, 4.0, 120.0, 2.0))
    stream = [says(hour, ppm, name, about=about and {name: about}) for hour, ppm in levels]
    told = [(event.severity, event.variables[0].value) for event in run(stream)[1].anomalies]
    assert told == [("critical", 120), ("critical", 2)] * trips


def test_an_alarm_stays_one_under_a_name_that_tells_nothing():
    engine, _ = run([says(hour, "off") for hour in range(5)])
    engine.tell(command("renamed", variable=LEAK, to="x9"))
    assert story(engine.process([says(6, "on", "x9")])) == [("unusual", "x9")]


def test_fine_for_a_freezers_silence_does_not_hide_the_next():
    table = {name: columns(14)[name] for name in ("freezer_temperature", "lounge_temperature")}
    table["freezer_temperature"][3 * PER_DAY : 8 * PER_DAY] = table["freezer_temperature"][12 * PER_DAY :] = (
        float("nan")
    )
    output = run(readings(table), command("fine", 7.9, variable="freezer_temperature"))[1]
    assert [kind for kind, _ in story(output)] == ["silent", "accepted", "silent"]


def test_smoke_during_a_leak_is_an_incident_of_its_own():
    assert story(run([says(0, "on"), says(0, "on", "smoke")])[1]) == [("unusual", LEAK), ("unusual", "smoke")]


def test_an_alarm_is_heard_while_a_reset_awaits_history_and_outlasts_that():
    engine, _ = run([says(240 + hour, "off") for hour in range(5)])
    engine.tell(command("reset", until=day(9)))
    assert story(engine.process([says(245, "on")])) == [("unusual", LEAK)]
    assert story(engine.process([says(hour, "off") for hour in range(217)])) == []
    assert story(engine.tell(command("reset"))) == []
    assert story(engine.process([says(246, "off")])) == [("recovered", LEAK)]


def test_an_alarm_is_heard_from_a_clock_two_days_behind():
    engine, _ = run(readings(columns(4), joined=True))
    now = START + 4 * DAY
    (event,) = engine.process([says(48, "on", received=now)]).anomalies
    assert (event.severity, event.time > day(3.9)) == ("critical", True)
    assert story(engine.process([says(48.1, "off", received=now + 6 * MINUTE)])) == [("recovered", LEAK)]


@pytest.mark.without_jit
def test_fine_for_an_old_incident_leaves_a_newer_leak_open():
    engine, output = run([says(0, "on"), says(1, "off"), says(5, "on")])
    told = engine.tell(command("fine", id=output.anomalies[0].id))
    assert (told.receipts[0].state, told.anomalies) == ("applied", [])
    assert [event.id for event in engine.status("home").incidents] == [output.anomalies[2].id]


def test_fine_for_a_warning_does_not_close_what_it_has_become():
    table = columns(15)
    table["freezer_temperature"][14 * PER_DAY :] += 14
    engine, output = run(readings(table))
    first = output.anomalies[0]
    assert output.anomalies[-1].follows == first.id
    (receipt,) = engine.tell(command("fine", id=first.id)).receipts
    assert (receipt.state, "has got worse" in receipt.reason) == ("refused", True)


@pytest.mark.parametrize("by", ["a reading", "the wall clock"])
def test_a_muting_ends_on_time_for_a_device_that_rarely_reports(by):
    engine, _ = run([says(0, "off"), says(18, "off"), says(36, "on")])
    engine.tell(command("mute", variable=LEAK, until=day(2)))
    assert engine.status("home").variables[0].muted_until == day(2)
    after = engine.process([says(54, "on")]) if by == "a reading" else engine.tick(START + 2 * DAY)
    assert story(after) == [("unusual", LEAK)]


def test_retire_ends_a_silence_for_good():
    table = columns(6)
    table["lounge_temperature"][4 * PER_DAY :] = float("nan")
    engine, output = run(readings(table), command("retire", 5, variable="lounge_temperature"))
    assert story(output) == [("silent", "lounge_temperature"), ("retired", "lounge_temperature")]
    assert "lounge_temperature" not in [each.name for each in engine.status("home").variables]


def ticks(engine, start, hours):
    times = range(start, start + hours * HOUR, 10 * MINUTE)
    return [event for now in times for event in engine.tick(now).anomalies]


def test_a_whole_home_that_falls_silent_is_told_once_while_it_lasts():
    stream = readings(columns(8))
    engine, _ = run(stream[: 4 * PER_DAY])
    (opened,) = ticks(engine, START + 4 * DAY, 48)
    assert (opened.kind, opened.variables, opened.time < day(4.1)) == ("silent", [], True)
    (resolved,) = engine.process(stream[6 * PER_DAY :]).anomalies
    assert (resolved.id, resolved.reason, resolved.time) == (opened.id, "recovered", day(6))


@pytest.mark.parametrize(
    ("heartbeats", "offline", "hours"), [(1, False, 48), (20, False, 106), (20, True, 1)]
)
def test_a_smoke_alarm_that_is_its_own_key_is_missed(heartbeats, offline, hours):
    stream = [says(18 * beat, "off", "smoke") for beat in range(heartbeats)]
    stream += [Reading("home", stream[-1].time + HOUR, {}, True, clears="")] * offline
    engine, output = run(stream)
    (opened,) = output.anomalies + ticks(engine, stream[-1].time, 15 * 24)
    assert opened.time.timestamp() * 1000 - stream[-1].time <= (hours + 6 * (heartbeats > 1 > offline)) * HOUR


def freezer_that_stops(name):
    table = {name: columns(9)[name], "lounge_temperature": columns(9)["lounge_temperature"]}
    table[name][8 * PER_DAY :] = {"fridge_power": 1.0, "freezer_temperature": float("nan")}[name]
    return readings(table)


@pytest.mark.parametrize(
    ("stream", "ticked"),
    [
        pytest.param([says(0, "on")], False, id="alarm"),
        pytest.param([says(hour, 4.0, "freezer_temperature") for hour in range(6)], False, id="limit"),
        pytest.param(freezer_that_stops("fridge_power"), False, id="stopped machine"),
        pytest.param(freezer_that_stops("freezer_temperature"), False, id="silent sensor"),
        pytest.param([says(0, "off", "smoke"), says(18, "off", "smoke")], True, id="silent key"),
    ],
)
def test_a_key_with_a_fault_expires_only_once_it_is_answered(stream, ticked):
    engine = Engine(Settings())
    events = engine.process(stream, at=stream[-1].time).anomalies
    opened = (events + ticks(engine, stream[-1].time, 24 * 5 * ticked))[-1]
    assert opened.state == "open"
    assert engine.process([], at=START + 400 * DAY).anomalies == []
    assert [each.reason for each in engine.tell(command("fine", id=opened.id)).anomalies] == ["accepted"]
    engine.process([], at=START + 400 * DAY)
    assert engine.status("home") is None


def test_a_stray_key_expires_though_its_silence_was_told():
    engine = Engine(Settings())
    engine.process([says(0, "off", "smoke"), says(0.01, "off", "smoke")], at=START)
    (opened,) = ticks(engine, START, 72)
    (resolved,) = engine.process([], at=START + 91 * DAY).anomalies
    assert (resolved.id, resolved.reason, engine.status("home")) == (opened.id, "expired", None)


def test_a_door_that_nobody_opens_is_not_missed():
    engine, _ = run([says(hour, "off", "front_door") for hour in range(48)])
    assert ticks(engine, START + 2 * DAY, 100) == []


def test_recovery_redoes_a_live_silence():
    entry, output = StreamEntry("home", StreamSettings(), Offsets()), Output()
    entry.load(output).process([says(0, "off")], output)
    sealed_offsets, body = entry.sealed_offsets(), entry.body()
    entry.saved()
    entry.tick(START + 3 * DAY, output)
    entry.offsets.progress += 1
    change = entry.change()
    again = StreamEntry.open(
        "home", StreamSettings(), sealed_offsets, body, [unpack(pack(change), type(change))]
    )
    assert again.incidents == output.anomalies != []


@pytest.mark.without_jit
def test_a_reading_on_which_the_engine_fails_is_rejected_and_the_rest_go_on(monkeypatch):
    def failing(self, block, events, process=Scoring.process):
        return 1 / 0 if (block.values == 666).any() else process(self, block, events)

    monkeypatch.setattr(Scoring, "process", failing)
    stream = [
        Reading("home", START + i * MINUTE, {"a": 666.0 if i == 5 else float(i), LEAK: "off"})
        for i in range(9)
    ]
    stream[5].values[LEAK] = "on"
    output = Engine(Settings()).process([*stream, Reading("flat", START, {"a": 1.0})])
    (rejected,) = output.rejected
    assert ("ZeroDivisionError" in rejected.reason, "666" in rejected.message) == (True, True)
    assert [event.key for event in output.density].count("home") == 8
    assert ("unusual", LEAK) in story(output)
    assert no_event_comes_twice(output.anomalies)


def no_event_comes_twice(events):
    states = [(event.id, event.state) for event in events]
    return len(set(states)) == len(states)


TIMES = st.sampled_from(
    ["9999-12-31T23:59:00-08:00", "0001-01-01T00:00:00+14:00", "1970-01-01T00:00:00Z"]
    + [day(number / 4).isoformat() for number in range(12)]
)
NAMES = st.sampled_from([LEAK, "freezer_temperature", "hall_motion", "battery", "nothing"])
VALUES = {
    "variable": NAMES,
    "to": NAMES,
    "id": st.just("?"),
    "until": TIMES,
    "above": st.floats(allow_nan=False, allow_infinity=False),
    "below": st.sampled_from([-1e308, -18, 5]),
    "for": st.sampled_from(["0s", "1h", "999999999w"]),
    "level": st.sampled_from(["less", "more"]),
}
COMMANDS = st.one_of(
    st.fixed_dictionaries(
        {"key": st.just("home"), "command": st.just(verb), **{field: VALUES[field] for field in needed}},
        optional={"time": TIMES, **{field: VALUES[field] for field in optional}},
    )
    for verb, (needed, optional) in FIELDS.items()
)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(COMMANDS, min_size=3, max_size=12), st.booleans())
def test_no_commands_stop_the_engine_or_leave_an_incident_unresolved(commands, joined):
    table = {name: columns(3)[name] for name in ("freezer_temperature", "hall_motion")}
    table["freezer_temperature"][PER_DAY // 2 :] += 15
    table[LEAK] = ["on" if row % 100 > 40 else "off" for row in range(3 * PER_DAY)]
    stream = readings(table, joined=joined, batteries={"battery": 3.0})
    engine, events, step = Engine(Settings(every="10m" if joined else None)), [], len(stream) // len(commands)
    for number, fields in enumerate(commands):
        outputs = [engine.process(stream[number * step :][:step])]
        events += outputs[0].anomalies
        try:
            told = parse_command(
                json.dumps(fields | {"id": events[-1].id} if events and "id" in fields else fields).encode()
            )
        except UnreadableError:
            continue
        outputs.append(engine.tell(unpack(pack(told), type(told))))
        events += outputs[1].anomalies
        assert [each for output in outputs for each in output.rejected] == []
        assert not any("fault to report" in (r.reason or "") for output in outputs for r in output.receipts)
        engine = Engine.restore(engine._settings, unseal(seal(engine.state()), EngineState))
        status = engine.status("home")
        resolved = {event.id for event in events if event.state == "resolved"}
        assert {e.id for e in events} - resolved == {e.id for e in (status.incidents if status else ())}
    assert no_event_comes_twice(events)
