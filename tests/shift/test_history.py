import numpy as np
import pytest

from pipeline.events import moment
from pipeline.records import DAY, HOUR
from pipeline.settings.shifts import ShiftSettings
from pipeline.simulate import simulate
from tests.shift.streams import MONDAY, ROWS, block, events, paired, regular_times, settings, shifted

DAY_30 = slice(30 * ROWS, 31 * ROWS)
FROM_DAY_30 = slice(30 * ROWS, None)


@pytest.mark.slow
@pytest.mark.parametrize("phi", [0, 0.9, 0.99])
def test_p_values_are_honest_under_autocorrelation(phi):
    found = [event for seed in range(25) for event in events(paired(45, phi, seed))]
    p = np.array([event.p_value for event in found if event.p_value is not None])
    assert len(p) > 900
    assert 0.01 < (p <= 0.05).mean() < 0.065
    assert (p <= 0.01).mean() < 0.018
    assert sum(event.shifted for event in found) <= 0.006 * len(p)


@pytest.mark.parametrize(("scale", "offset"), [(1, 1.5), (-1, 0), (3, 0), (30, 100)])
def test_a_change_is_found_named_and_over_when_it_ends(scale, offset):
    values = paired(38, 0.7)
    values[DAY_30, 2] = scale * values[DAY_30, 2] + offset
    found = events(values)
    # A flipped sign cannot be pinned on one of a pair.
    assert shifted(found) in ([{30: ["c"]}] + [{30: ["d"]}] * (scale == -1))
    assert found[30].p_value < 0.001
    assert all(event.shifted == (event.ratio is not None and event.ratio > 1) for event in found)


def test_each_of_two_faulty_sensors_is_named_and_their_partners_are_not():
    values = paired(32)
    values[DAY_30] += [2, 0, 0, -6]
    assert shifted(events(values)) == {30: ["d", "a"]}


def test_variables_that_move_together_are_a_shift():
    values = paired(32)
    values[DAY_30, :2] += 1.5
    assert sorted(shifted(events(values))[30]) == ["a", "b"]


def test_a_small_change_is_significant_and_alerts_only_past_the_gate():
    values = paired(32)
    values[DAY_30, 0] += 0.4
    event = events(values)[30]
    assert event.p_value < 1e-3
    assert not event.shifted
    assert shifted(events(values, settings(min_effect=0.2))) == {30: ["a"]}


@pytest.mark.slow
@pytest.mark.parametrize(("normal_after", "days"), [("3d", 3), ("6d", 6)])
@pytest.mark.parametrize(("scale", "offset"), [(1, 3), (-1, 0), (1e6, 1e9)])
def test_a_lasting_change_becomes_normal(normal_after, days, scale, offset):
    values = paired(80)
    values[FROM_DAY_30, 0] = scale * values[FROM_DAY_30, 0] + offset
    assert list(shifted(events(values, settings(normal_after=normal_after)))) == list(range(30, 30 + days))


def test_a_fault_does_not_hide_the_next():
    values = paired(40, 0.7)
    values[20 * ROWS : 22 * ROWS, 0] += 500
    values[DAY_30, 0] += 1.5
    assert list(shifted(events(values))) == [20, 21, 30]


def test_slow_drift_is_caught():
    values = paired(75, 0.5)
    values[FROM_DAY_30, 1] += np.arange(45 * ROWS) / ROWS * 0.08
    found = shifted(events(values))
    assert 35 < min(found) < 50
    assert found[min(found)] == ["b"]


@pytest.mark.without_jit
@pytest.mark.parametrize(("start_day", "first"), [(0, 4), (1, 5), (5, 4)])
def test_a_new_key_says_what_it_waits_for(start_day, first):
    found = events([block(paired(9), regular_times(9 * ROWS, start=MONDAY + start_day * DAY))])
    assert [event.p_value is None for event in found[: first + 1]] == [True] * first + [False]
    assert found[1].reason == "learning how windows usually differ: 3 more needed"
    assert all((event.reason is None) == (event.p_value is not None) for event in found)
    assert all(event.jdd > 0 for event in found[1:])


def routine(days):
    """Warm afternoons, and a heater that starts two hours later at weekends."""
    day, hour = np.divmod(np.arange(days * ROWS) / 6, 24)
    values = paired(days, 0.7)
    values[:, 0] += 4 * np.sin(hour / 24 * 2 * np.pi)
    values[:, 2] += 8 * ((hour >= 6.5 + 2 * (day % 7 >= 5)) & (hour < 12))
    values[:, 3] += 4 * (day % 7 >= 5)
    return values


@pytest.mark.slow
@pytest.mark.parametrize("window", ["1d", "6h", "1h", "30m"])
def test_dawn_and_weekends_are_not_shifts(window):
    assert not shifted(events(routine(30), settings(window)))


@pytest.mark.slow
@pytest.mark.parametrize("window", ["6h", "1h", "7h"])
def test_short_windows_tell_sooner_and_end_within_a_day(window):
    values = routine(34)
    values[30 * ROWS : 30 * ROWS + 108, 1] += 5
    found = [event for event in events(values, settings(window)) if event.shifted]
    assert {event.variables[0].name for event in found} == {"b"}
    assert found[0].window_end <= moment(MONDAY + 30 * DAY + 18 * HOUR)
    assert found[-1].window_end < moment(MONDAY + 31 * DAY + 18 * HOUR)
    assert [event.window for event in found] == list(range(found[0].window, found[-1].window + 1))


def test_empty_and_thin_windows_are_not_tested():
    keep = np.ones(34 * ROWS, dtype=bool)
    keep[30 * ROWS + 40 : 32 * ROWS] = False
    found = events([block(routine(34)[keep], regular_times(len(keep))[keep])])
    assert [(event.n, event.reason) for event in found[30:]] == [
        (40, "fewer than half the usual readings in this window"),
        (0, "no readings in this window"),
        (144, None),
    ]


@pytest.mark.parametrize("kept", [0.2, 0.7])
def test_a_new_pace_is_no_shift_and_is_tested_again(kept):
    keep = np.random.default_rng(1).random(50 * ROWS) < kept
    keep[: 30 * ROWS] = True
    found = events([block(paired(50, 0.9)[keep], regular_times(len(keep))[keep])])
    assert not shifted(found)
    assert all(event.p_value > 0.001 for event in found[44:])


def test_missing_values_are_no_shift_and_hide_none():
    values, rng = paired(45, 0.5), np.random.default_rng(2)
    values[20 * ROWS : 24 * ROWS, 1] = np.nan
    values[26 * ROWS + 50 : 27 * ROWS, 2] = np.nan
    values[FROM_DAY_30][rng.random((15 * ROWS, 4)) < 0.2] = np.nan
    values[40 * ROWS : 41 * ROWS, 3] += 2
    found = events(values)
    assert shifted(found) == {40: ["d"]}
    assert min(event.p_value for event in found[20:40]) > 0.001


def test_variables_come_and_go():
    values, times = paired(50), regular_times(50 * ROWS)
    values[45 * ROWS : 46 * ROWS, 3] += 2
    cuts = [(0, 2000, [0, 1, 2]), (2000, 4000, [0, 1, 2, 3]), (4000, None, [1, 2, 3])]
    found = events([block(values[a:b, c], times[a:b], names=["abcd"[j] for j in c]) for a, b, c in cuts])
    assert shifted(found) == {45: ["d"]}
    assert all(event.jdd is not None for event in found[1:])


@pytest.mark.parametrize("wild", [-127, 1e308, -1e308])
def test_lone_wild_values_neither_alert_nor_blind(wild):
    values = paired(32)
    values[3::500, 0] = wild
    values[DAY_30, 0] += 1.5
    assert shifted(events(values)) == {30: ["a"]}


def test_a_wild_first_day_is_outgrown():
    values = paired(47)
    values[:100, 0] = 65535
    values[45 * ROWS : 46 * ROWS, 0] += 2
    assert shifted(events(values)) == {45: ["a"]}


@pytest.mark.without_jit
def test_a_first_window_of_minutes_does_not_blunt_the_test():
    values = routine(16)
    values[14 * ROWS : 15 * ROWS, 1] += 2
    found = events([block(values[ROWS - 3 :], regular_times(len(values))[ROWS - 3 :])])
    assert shifted(found) == {14: ["b"]}


def test_a_constant_alerts_when_it_moves_and_not_for_a_blip():
    values = paired(32)
    values[:, 0] = 21.5
    values[20 * ROWS : 20 * ROWS + 6, 0] = 23
    values[DAY_30, 0] = 18
    assert shifted(events(values)) == {30: ["a"]}


@pytest.mark.parametrize("labels", [[0, 0, 0, 0], [0, 1, 1, 1], [0, 64, 64, 64]])
def test_a_nominal_variable_shifts_with_its_shares(labels):
    values, rng = paired(33), np.random.default_rng(3)
    values[:, 3] = rng.integers(4, size=len(values))
    values[DAY_30, 3] = rng.choice(labels, ROWS)
    assert shifted(events([block(values, nominal="d")])) == {30: ["d"]}


@pytest.mark.parametrize(
    ("scale", "offset", "moved"),
    [
        ([1, 1, 1, 1], [2, 0, 0, 0], "x"),
        ([1, 1, 1, 1], [0, 2, 0, 0], "y"),
        ([1, 1, 1, 1], [2, 2, 0, 0], "both"),
        ([1, -1, 1, 1], [0, 0, 0, 0], "relation"),
        ([1, 1, -1, 1], [0, 0, 0, 0], "x"),  # a relation inside X
    ],
)
def test_groups_say_what_moved(scale, offset, moved):
    values = paired(32, 0.5)
    values[DAY_30] = values[DAY_30] * scale + offset
    assert {e.window: e.moved for e in events(values, settings(y=("b",))) if e.moved} == {30: moved}


def test_a_variable_in_neither_group_is_still_watched():
    values = paired(32)
    values[DAY_30, 3] += 2
    event = events(values, settings(x=("a",), y=("b",)))[30]
    assert (event.shifted, event.moved) == (True, None)


@pytest.mark.parametrize("days", [8, 21])
def test_the_simulated_freezer_is_named(days):
    readings = [r for r in simulate(MONDAY + 10 * HOUR, days, homes=2).readings if r.key == "home-2"]
    values = [[{"on": 1, "off": 0}.get(value, value) for value in r.values.values()] for r in readings]
    names, times = list(readings[0].values), [r.time for r in readings]
    found = shifted(events([block(values, times, names=names, nominal=["heating"])]))
    assert {window: causes[0] for window, causes in found.items()} == {days - 1: "freezer_temperature"}


def test_a_daylight_saving_day_is_no_shift():
    start = int(np.datetime64("2026-03-01T23:00", "ms").astype(np.int64))
    times = regular_times(32 * ROWS, start=start)
    wall = (times - start + HOUR * (times >= start + 27 * DAY + 2 * HOUR)) // (DAY // ROWS)
    for window in ("1d", "6h"):
        assert not shifted(events([block(routine(33)[wall], times)], settings(window, "Europe/Berlin")))


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"x": ("a",), "y": ("a",)}, "both `x` and `y`"),
        ({"min_effect": 0}, "`min_effect`"),
        ({"min_effect": float("nan")}, "`min_effect`"),
        ({"grace": "soon"}, "`grace`"),
        ({"normal_after": "3"}, "`normal_after`"),
    ],
)
def test_wrong_settings_are_named(wrong, named):
    with pytest.raises(ValueError, match=named):
        ShiftSettings(**wrong)


@pytest.mark.parametrize("groups", [{"x": ("typo",)}, {"y": ("typo",)}, {"x": ("typo",), "y": ("c",)}])
def test_a_group_that_matches_nothing_gives_no_verdict_on_what_moved(groups):
    values = paired(32)
    values[DAY_30, 2] += 3
    event = events(values, settings(**groups))[30]
    assert event.shifted
    assert event.moved is None


def test_a_burst_is_no_change_of_level_though_the_same_mean_held_all_day_is():
    # The day's spread is erratic, as a radiator's is, so that only the level can alert.
    spreads = np.exp(np.random.default_rng(0).normal(0, 0.7, 32)).repeat(ROWS)
    usual = paired(32)[:, :1] * spreads[:, None]
    usual /= usual[: 30 * ROWS].std()
    burst, held = usual.copy(), usual.copy()
    burst[30 * ROWS : 30 * ROWS + ROWS // 12] += 18
    held[DAY_30] += 1.5
    assert shifted(events(held)) == {30: ["a"]}
    assert shifted(events(burst)) == {}
