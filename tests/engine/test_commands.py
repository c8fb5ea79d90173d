"""What each of the owner's commands does to a home's alerts."""

import numpy as np
import pytest

from pipeline.records import DAY, Reading
from tests.engine.homes import PER_DAY, START, columns, command, day, readings, rows, run, shifted, story

FREEZER, FRIDGE, LOUNGE = "freezer_temperature", "fridge_power", "lounge_temperature"
every_form = pytest.mark.parametrize("form", [{}, {"every": "10m"}], ids=["whole", "sampled"])


def test_without_commands_a_holiday_is_news():
    output = run(readings(columns(48, away=range(28, 42))))[1]
    assert output.anomalies
    assert shifted(output)


@pytest.mark.slow
@every_form
@pytest.mark.parametrize("seed", range(2))
def test_two_weeks_away_are_no_news_and_nor_is_the_return(seed, form):
    engine, output = run(
        readings(columns(48, seed, range(28, 42))), command("away", 28, until=day(42)), **form
    )
    assert ([event for event in output.anomalies if event.time >= day(28)], shifted(output)) == ([], [])
    assert [receipt.command.command for receipt in output.receipts] == ["away", "back"]
    assert not engine.status("home").away


@pytest.mark.slow
@pytest.mark.parametrize(("name", "value"), [(FREEZER, -6.0), (FRIDGE, 1.0), (LOUNGE, 3.0)])
def test_a_freezer_a_fridge_or_a_frost_still_alerts_while_away(name, value):
    table = columns(40, away=range(28, 42))
    # The frost comes slowly.
    table[name][36 * PER_DAY :] = np.linspace(14, value, 4 * PER_DAY) if name == LOUNGE else value
    table[name] += np.random.default_rng(0).normal(0, 0.05, 40 * PER_DAY)
    engine, output = run(readings(table), command("away", 28))
    assert story(output)[0] == ("limit" if name == LOUNGE else "unusual", name)
    assert engine.status("home").away


@pytest.mark.parametrize("when", [28.2, 28.6], ids=["while it lasts", "after it"])
def test_what_was_fine_does_not_alert_again_but_worse_does(when):
    table = columns(44)
    for first, warmth in ((28, 5), (35, 5), (42, 8.5)):
        table[FREEZER][rows(first, 6)] += warmth
    stream, cut = readings(table), round(when * PER_DAY)
    engine, before = run(stream[:cut])
    told = engine.tell(command("fine", id=before.anomalies[0].id))
    assert [receipt.state for receipt in told.receipts] == ["applied"]
    assert story(before) + story(told) == [
        ("unusual", FREEZER),
        ("accepted" if when < 28.3 else "recovered", FREEZER),
    ]
    after = engine.process(stream[cut:])
    assert story(after) == [("unusual", FREEZER), ("recovered", FREEZER)]
    assert after.anomalies[0].time > day(42)


@pytest.mark.slow
@every_form
def test_a_replaced_sensor_is_learned_afresh_quietly(form):
    table = columns(44)
    table[FREEZER][28 * PER_DAY :] -= 6
    table[FREEZER][rows(42, 6)] += 10
    output = run(readings(table), command("replaced", 28, variable=FREEZER), **form)[1]
    assert story(output) == [("unusual", FREEZER), ("recovered", FREEZER)]
    assert output.anomalies[0].time > day(42)
    assert [window for window, _ in shifted(output) if window < 42] == []


@every_form
def test_a_renamed_sensor_carries_on_with_its_model(form):
    table = columns(40)
    table[FREEZER][rows(29, 6)] += 5
    early = np.arange(40 * PER_DAY) < 28 * PER_DAY
    table["chest"], table[FREEZER] = (
        np.where(early, np.nan, table[FREEZER]),
        np.where(early, table[FREEZER], np.nan),
    )
    engine, output = run(readings(table), command("renamed", 28, variable=FREEZER, to="chest"), **form)
    assert story(output) == [("unusual", "chest"), ("recovered", "chest")]
    assert [window for window, _ in shifted(output) if window != 29] == []
    assert FREEZER not in [variable.name for variable in engine.status("home").variables]


def test_a_muted_variable_opens_nothing_until_its_time_is_up():
    table = columns(36)
    for first in (28, 30, 34):
        table[FREEZER][rows(first, 6)] += 8
    output = run(readings(table), command("mute", 28.1, variable=FREEZER, until=day(32)))[1]
    assert story(output) == [
        ("unusual", FREEZER),
        ("muted", FREEZER),
        ("unusual", FREEZER),
        ("recovered", FREEZER),
    ]
    assert output.anomalies[2].time > day(34)


def test_a_reset_ends_the_incidents_and_keeps_the_numbers():
    table = columns(22)
    table[FREEZER][20 * PER_DAY :] += 8
    output = run(readings(table), command("reset", 20.5))[1]
    assert story(output) == [("unusual", FREEZER), ("retired", FREEZER)]
    assert [event.seq for event in output.density] == list(range(22 * PER_DAY))
    assert output.density[round(20.6 * PER_DAY)].log_density is None


def test_a_mistyped_variable_or_incident_is_refused():
    engine, _ = run(readings(columns(1)))
    (receipt,) = engine.tell(command("mute", variable="freezer_temp")).receipts
    assert (receipt.state, receipt.reason) == (
        "refused",
        f"'home': it has no variable 'freezer_temp'; did you mean '{FREEZER}'?",
    )
    assert engine.tell(command("fine", id="home/1/0")).receipts[0].state == "refused"
    assert engine.status("home").receipts[0] == receipt


def test_an_end_that_has_passed_is_refused():
    engine, _ = run(readings(columns(1)))
    assert engine.tell(command("away", until=day(0.5))).receipts[0].state == "refused"
    assert not engine.status("home").away


def test_history_after_live_readings_is_not_learned_and_the_remedy_is_named():
    stream = readings(columns(12))
    engine, _ = run(stream[10 * PER_DAY : 11 * PER_DAY])
    late = engine.process(stream[: 11 * PER_DAY])
    assert (late.density, late.counts["far_behind"]) == ([], 11 * PER_DAY)
    assert len(late.notes) == 1
    assert "--relearn" in late.notes[0]
    assert len(engine.process(stream[11 * PER_DAY :]).density) == PER_DAY


def test_live_readings_wait_for_the_history_that_a_reset_announces():
    stream = readings(columns(12))
    history, live = stream[: 10 * PER_DAY + 1], stream[11 * PER_DAY :]
    engine, _ = run(live[:50])
    engine.tell(command("reset", until=day(10)))
    output = engine.process([*live[50:53], *history, *live[53:]])
    assert (len(output.density), output.counts["awaiting_history"]) == (len(history) + len(live) - 53, 3)


def test_a_history_that_never_comes_does_not_deafen_the_key():
    engine, _ = run([Reading("home", START - DAY, {"a": 1.0})])
    engine.tell(command("reset", until=day(-1)))
    assert len(engine.process(readings(columns(1))).density) == PER_DAY - 7
