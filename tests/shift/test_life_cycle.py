"""Roles, owners' commands and ordinary life."""

import numpy as np
import pytest
from msgspec import structs

from pipeline.commands import Command
from pipeline.incidents.shifts import History
from pipeline.records import Role, SensorClass
from tests.shift.streams import ROWS, block, closed_windows, events, paired, part, settings, shifted


def days(first, end=None):
    return slice(int(first * ROWS), int((end or first + 1) * ROWS))


def told(blocks, after, **command):
    """The events, with a command after the window of that number, and the latest event just then."""
    history, found = History("home", settings()), []
    for window in closed_windows(blocks):
        found.append(history.test(window))
        if window.number == after:
            history.tell(Command(key="home", **command))
            latest = history.latest
    return found, latest


def with_variable(whole, j, **changes):
    variables = list(whole.variables)
    variables[j] = structs.replace(variables[j], **changes)
    return whole._replace(variables=tuple(variables))


@pytest.mark.parametrize("quiet", [{"role": Role.CONTEXT}, {"muted": True}])
def test_context_never_alerts_and_gets_no_neighbour_blamed(quiet):
    values = paired(40, 0.7)
    values[days(30, 34), 0] -= 8
    values[days(32), 2] += 3
    assert shifted(events([with_variable(block(values), 0, **quiet)])) == {32: ["c"]}


@pytest.mark.parametrize("until", [32, 70])
def test_what_was_fine_ends_and_does_not_alert_again_though_worse_does(until):
    values = paired(70)
    values[days(30.2, until), 0] += 3
    values[days(50, 52), 0] += 3 * (until < 50)
    values[days(60), 0] -= 9
    found, latest = told([block(values)], 30, command="fine", variable="a")
    assert (latest.window, latest.shifted, latest.summary) == (30, False, None)
    assert shifted(found) == {30: ["a"], 60: ["a"]}


def test_an_incident_that_was_fine_does_not_return_as_a_shift():
    values = paired(45)
    values[days(30.9, 45), 0] += 3
    assert not shifted(told([block(values)], 29, command="fine", variable="a")[0])


@pytest.mark.without_jit
def test_mute_ends_the_shift_of_one_variable_only():
    values = paired(32)
    values[days(30)] += [3, 0, 0, -6]
    found, latest = told([block(values)], 30, command="mute", variable="d")
    assert shifted(found) == {30: ["d", "a"]}
    assert shifted([latest]) == {30: ["a"]}
    assert latest.summary.startswith("a has averaged")


@pytest.mark.parametrize("command", ["reset", "forget"])
def test_reset_learns_afresh(command):
    values = paired(40)
    values[days(30, 40)] += 5
    found, latest = told([block(values)], 29, command=command)
    assert (latest, found[30].p_value, shifted(found)) == (None, None, {})
    assert found[-1].p_value is not None


def test_a_renamed_variable_stays_watched_and_a_replaced_one_starts_quietly():
    values = paired(33)
    values[days(30.5, 33), 2] += 10
    values[days(31), 0] += 3
    whole = block(values)
    after = with_variable(with_variable(whole, 0, name="z"), 2, identity="c 2")
    assert shifted(events([part(whole, 0, days(30.5).start), part(after, days(30.5).start)])) == {31: ["z"]}


@pytest.mark.parametrize("window", ["1d", "6h"])
def test_an_empty_home_is_no_news_and_is_not_learned(window):
    values = paired(53, 0.7)
    values[days(30.3, 45.2), :2] -= 6  # and slow to warm up
    values[days(50), :2] -= 6
    whole, left, back = block(values), days(30.3).start, days(44.7).start
    blocks = [part(whole, 0, left), part(whole, left, back)._replace(away=True), part(whole, back)]
    per_day = 4 if window == "6h" else 1
    assert min(shifted(events(blocks, settings(window)))) // per_day == 50


@pytest.mark.parametrize("raw_from", [30, 30.2, 30.95])
def test_hourly_means_and_then_raw_readings_are_no_shift(raw_from):
    values, cut = paired(45), days(raw_from).start
    values[days(42), 0] += 3
    means = block(values.reshape(-1, 6, 4).mean(axis=1).repeat(6, axis=0))._replace(averaged=True)
    assert shifted(events([part(means, 0, cut), part(block(values), cut)])) == {42: ["a"]}


def test_a_shift_repeats_an_incident_only_for_that_incidents_variables():
    values = paired(41)
    values[days(30, 32), 0] += 3
    values[days(35), 2] += 3
    values[days(39), 0] += 4
    windows, history = closed_windows([block(values)]), History("home", settings())
    windows[30].in_incident = windows[35].in_incident = ["a"]
    found = {e.window: e.repeats_incident for e in map(history.test, windows) if e.shifted}
    assert found == {30: True, 31: True, 35: False, 39: False}


@pytest.mark.parametrize(("first", "alerts"), [(2, []), (23, [23])])
def test_a_weekly_job_alerts_once_at_most(first, alerts):
    values = paired(80)
    for day in range(first, 80, 7):
        values[days(day + 0.2, day + 0.9), 0] += 5
    assert list(shifted(events(values))) == alerts


@pytest.mark.without_jit
def test_one_odd_saturday_neither_alerts_later_nor_blinds():
    values = paired(30)
    values[days(5.2, 5.8), 0] += 40
    values[days(26), 0] += 2
    assert shifted(events(values)) == {26: ["a"]}


@pytest.mark.slow
@pytest.mark.parametrize("window", ["5m", "25m"])
def test_windows_need_not_match_the_slots(window):
    values = paired(10)
    values[days(8.5, 10), 0] += 6
    found = events(values, settings(window))
    assert {name for names in shifted(found).values() for name in names} == {"a"}


def test_a_heater_that_starts_its_season_is_one_alert():
    values, rng = paired(90), np.random.default_rng(1)
    duty = np.clip((np.arange(90) - 30) / 60 + 0.2 + rng.normal(0, 0.05, 90), 0, 1) * (np.arange(90) >= 30)
    values[:, 0] = 2000 * (rng.random(len(values)) < duty.repeat(ROWS))
    assert list(shifted(events(values))) == [30, 31, 32]


def test_glitches_on_many_days_hide_no_fault():
    values = paired(32)
    values[:, 0] -= 19
    for day in range(1, 30):
        values[day * ROWS + 50 :][: 12 if day % 6 == 0 else 3, 0] = (-127, 85, 65535)[day % 3]
    values[days(30), 0] += 3
    assert shifted(events(values)) == {30: ["a"]}


@pytest.mark.slow
@pytest.mark.parametrize("width", [3, 256])
def test_a_wide_key_is_as_quiet_as_a_narrow_one(width):
    values = np.hstack([paired(40, 0.98, seed) for seed in range(-(-width // 4))])[:, :width]
    values[days(38), 2] += 6
    assert shifted(events([block(values, names=[f"v{j}" for j in range(width)])])) == {38: ["v2"]}


def holding(values, first, end, **changes):
    """The events, when `a` may not be learned from day `first` until day `end`: in an incident, or muted."""
    whole, start, stop = block(values), days(first).start, days(end).start
    held = with_variable(part(whole, start, stop), 0, learns=False, **changes)
    windows, history = (
        closed_windows([part(whole, 0, start), held, part(whole, stop)]),
        History("home", settings()),
    )
    for window in windows:
        window.in_incident = [] if changes else window.held
    return [history.test(window) for window in windows]


def test_a_harmful_shift_never_grows_old_and_its_repair_is_no_news():
    values = paired(95, 0.7)
    values[days(30.2, 85.6), 0] += 6
    values[days(88), 0] += 3
    assert shifted(holding(values, 30.3, 85.6)) == {day: ["a"] for day in (*range(30, 86), 88)}


def test_harm_to_one_variable_does_not_keep_anothers_shift_open():
    values = paired(40, 0.7)
    values[days(30, 40)] += [6, 0, 4, 0]
    found = shifted(holding(values, 30, 40))
    assert [day for day, names in found.items() if "c" in names] == [30, 31, 32]
    assert all("a" in found[day] for day in range(30, 39))


@pytest.mark.parametrize(("mended", "alerts"), [(50, []), (60, [50, 51, 52])])
def test_nothing_is_learned_while_muted(mended, alerts):
    values = paired(60, 0.7)
    values[days(30, mended), 0] += 4
    assert list(shifted(holding(values, 30, 50, muted=True))) == alerts


@pytest.mark.slow
@pytest.mark.parametrize("window", ["1d", "6h"])
@pytest.mark.parametrize("mended", [36, 45.1, 45.5, 45.85])
@pytest.mark.parametrize(("scale", "offset"), [(1, 8), (4, 0), (-1, 0)])
def test_the_way_back_from_a_new_normal_is_no_shift(window, mended, scale, offset):
    values = paired(56)
    values[days(25, mended), 0] = scale * values[days(25, mended), 0] + offset
    found = [number // (4 if window == "6h" else 1) for number in shifted(events(values, settings(window)))]
    assert 25 <= min(found) <= max(found) <= 29


def test_the_way_back_from_what_was_fine_is_no_shift():
    values = paired(60)
    values[days(30, 50.4), 0] += 4
    assert shifted(told([block(values)], 30, command="fine", variable="a")[0]) == {30: ["a"]}


@pytest.mark.parametrize("offset", [-12, 10])
def test_a_new_fault_after_a_new_normal_is_told(offset):
    values = paired(48)
    values[days(25, 48), 0] += 5
    values[days(45), 0] += offset
    assert list(shifted(events(values))) == [25, 26, 27, 45]


def test_a_long_patience_is_kept():
    values = paired(45)
    values[days(25, 45), 0] += 4
    assert list(shifted(events(values, settings(normal_after="12d")))) == list(range(25, 37))


@pytest.mark.parametrize("command", ["replaced", "retire"])
def test_a_sensor_that_is_gone_has_no_shift(command):
    values = paired(32)
    values[days(30), 0] += 4
    found, latest = told([block(values)], 30, command=command, variable="a")
    assert (found[30].shifted, latest.shifted) == (True, False)


def test_sensitivity_moves_the_ratio():
    values = paired(32)
    values[days(30), 0] += 3
    less, usual, more = (
        events([with_variable(block(values), 0, sensitivity=s)])[30].ratio for s in (-1, 0, 1)
    )
    assert less < usual < more


@pytest.mark.parametrize(
    ("sensor_class", "shares", "alerts"),
    [
        (SensorClass.SOLAR, [1, 0.5], True),
        (SensorClass.SOLAR, [0.1, 0.1], False),
        (SensorClass.LIGHT, [1, 0.5], False),
    ],
    ids=["one string halves", "snow on both", "one lamp is dimmed"],
)
def test_context_that_can_break_shifts_when_it_leaves_its_twin(sensor_class, shares, alerts):
    values, rng = paired(34, 0.9), np.random.default_rng(0)
    sun = np.maximum(-np.cos(np.arange(34 * ROWS) * 2 * np.pi / ROWS), 0) * rng.uniform(0.4, 1, 34).repeat(
        ROWS
    )
    values[:, :2] = 3000 * sun[:, None] * rng.normal(1, 0.02, (len(sun), 2))
    values[days(30, 33), :2] *= shares
    whole = block(values)
    for j in (0, 1):
        whole = with_variable(whole, j, role=Role.CONTEXT, sensor_class=sensor_class)
    found = shifted(events([whole]))
    assert bool(found) == alerts
    assert all(30 <= day < 33 and names in (["a"], ["b"]) for day, names in found.items())
