import numpy as np
import pytest

from pipeline.limits import VARIABLES_PER_KEY
from pipeline.records import DAY
from tests.alerts.streams import PER_DAY, Watcher, block, episode, home, incidents, part, story

FAULT = 20 * PER_DAY


def faulty_home(days=25, fault=FAULT):
    columns = home(days)
    columns["hall"][fault:][:24] += 4
    return columns


def assert_only_the_fault_is_told(events, fault):
    """The hall's closest relative may be named too, since it no longer goes with the hall."""
    assert story(events)[0] == ("open", "hall")
    assert all(fault <= event.seq < fault + PER_DAY / 2 for event in events if event.state == "open")
    # It is held against the value before it, so a change of weather can put off its end.
    assert (events[-1].state, events[-1].seq < fault + 2 * PER_DAY) == ("resolved", True)
    assert {name for _, name in story(events)} <= {"hall", "living"}


@pytest.mark.slow
@pytest.mark.parametrize("wild", [1e300, -1e300, 1e20, -127])
@pytest.mark.parametrize("row", [0, 1, 2, 3, 10, 100, 1000, FAULT - 30])
def test_one_wild_value_opens_nothing_and_blinds_nothing(wild, row):
    columns = faulty_home()
    columns["hall"][row] = wild
    assert story(incidents(block(columns))) == episode("hall")


def test_a_run_of_absurd_values_is_one_incident():
    columns = faulty_home()
    columns["living"][10 * PER_DAY :][:30] = 1e300
    events = incidents(block(columns))
    assert story(events) == episode("living") + episode("hall")
    assert events[0].variables[0].value >= 1e30
    assert 15 < events[0].variables[0].expected < 27


def test_a_probe_that_was_unplugged_while_being_learned_is_watched_again_in_the_end():
    columns = faulty_home(45, 40 * PER_DAY)
    columns["hall"][100:140] = -127
    assert story(each for each in incidents(block(columns)) if each.seq > 2 * PER_DAY) == episode("hall")


@pytest.mark.slow
@pytest.mark.parametrize("level", [0.0, 21.5])
@pytest.mark.parametrize("duty", [1.0, 0.1])
def test_a_constant_that_starts_to_move_is_told_and_then_learned(level, duty):
    columns, rows = home(60, seed=1), np.arange(60 * PER_DAY)
    moving = (rows >= FAULT) & (rows % PER_DAY < duty * PER_DAY)
    columns["valve"] = level + moving * np.random.default_rng(0).uniform(1, 2, len(rows))
    events = incidents(block(columns))
    assert story(events) == (len(events) // 2 if duty < 1 else 1) * episode("valve")
    assert len(events) // 2 <= 8
    assert events[-1].seq < FAULT + 14 * PER_DAY
    assert events[0].variables[0].expected == pytest.approx(level, abs=0.1)


def test_values_missing_at_random_hide_no_fault():
    columns, rng = faulty_home(), np.random.default_rng(0)
    for values in columns.values():
        values[rng.random(len(values)) < 0.2] = np.nan
    assert story(incidents(block(columns))) == episode("hall")


def test_a_close_relative_that_goes_missing_for_days_and_returns_opens_nothing():
    columns = faulty_home()
    columns["living"][8 * PER_DAY : 15 * PER_DAY] = np.nan
    assert_only_the_fault_is_told(incidents(block(columns)), FAULT)


def test_variables_come_and_go():
    columns = faulty_home(45, 35 * PER_DAY)
    columns["freezer"][FAULT - 30 :] += 10
    early = {name: values[:FAULT] for name, values in columns.items() if name != "hall"}
    late = {name: values[FAULT:] for name, values in columns.items() if name != "freezer"}
    events = incidents(block(early), block(late, first_seq=FAULT))
    assert story(events) == episode("freezer") + episode("hall")
    assert events[1].seq == FAULT


@pytest.mark.parametrize("jump", [2 * DAY, -400 * DAY])
def test_a_gap_or_a_clock_that_steps_back_opens_nothing(jump):
    stream = block(faulty_home(30, 25 * PER_DAY))
    after = part(stream, 12 * PER_DAY, 30 * PER_DAY)
    times = after.times - 2 * DAY + jump
    events = incidents(part(stream, 0, 10 * PER_DAY), after._replace(times=times, clock=times, local=times))
    assert_only_the_fault_is_told(events, 25 * PER_DAY)


def test_a_nominal_variable_is_named_with_its_labels():
    columns = home(25)
    columns["leak"] = np.zeros(25 * PER_DAY)
    columns["leak"][FAULT:][:24] = 1
    opened, resolved = incidents(block(columns, labels={"leak": ["dry", "wet"]}))
    (cause,) = opened.variables
    assert (cause.name, cause.value, cause.expected, cause.low) == ("leak", "wet", "dry", None)
    assert resolved.variables[0].value == "dry"


def test_a_fan_that_runs_too_fast_for_any_mode_is_named():
    columns, rng = home(25), np.random.default_rng(0)
    mode = np.repeat(np.r_[0, 1, 2, 3, rng.integers(4, size=25 * 6 - 4)], 24)
    columns |= {"mode": mode, "fan": np.array([30.0, 0, 60, 10])[mode] + rng.normal(size=len(mode))}
    slow = FAULT + int(np.argmax(mode[FAULT:] == 2))
    columns["fan"][slow:][:24] += 70
    opened, _ = incidents(block(columns, labels={"mode": ["auto", "off", "boost", "night"]}))
    assert opened.variables[0].name == "fan"


@pytest.mark.slow
def test_the_most_variables_fit_a_bounded_state_and_a_fault_among_them_is_named():
    rows, rng = 8 * PER_DAY, np.random.default_rng(0)
    columns = {f"v{i}": rng.normal(size=rows) for i in range(VARIABLES_PER_KEY)}
    labels = {f"v{i}": list("abcdefghijkl") for i in range(60)}
    columns |= {name: rng.integers(12, size=rows) for name in labels}
    columns["v200"][7 * PER_DAY :] += 15
    watcher = Watcher()
    assert story(watcher.process(block(columns, labels=labels))[1]) == [("open", "v200")]
    assert len(watcher.stored()) < 4_000_000
