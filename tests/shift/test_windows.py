from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as trials
from hypothesis import strategies as st

from pipeline.events import moment
from pipeline.models.jdd import Windows
from pipeline.models.jdd.calendar import Calendar
from pipeline.records import DAY, HOUR, MINUTE
from pipeline.state.packing import pack
from tests.shift.streams import MONDAY, block, closed_windows, events, paired, part, regular_times, settings

pytestmark = pytest.mark.without_jit


def utc(text):
    return int(np.datetime64(text, "ms").astype(np.int64))


def spans(times, clock=None, counts=None, **chosen):
    found = closed_windows([block(np.arange(len(times)), times, clock)], settings(**chosen), counts)
    return [(window.start, window.end, window.n) for window in found]


def test_days_start_at_local_midnight_and_the_last_stays_open():
    found = spans(regular_times(60, HOUR), timezone="Asia/Kolkata")
    assert found == [
        (utc("2026-01-04T18:30"), utc("2026-01-05T18:30"), 19),
        (utc("2026-01-05T18:30"), utc("2026-01-06T18:30"), 24),
    ]


@pytest.mark.parametrize(
    ("midnight", "window", "hours"),
    [
        ("2026-03-28T23:00", "1d", [23, 24]),
        ("2026-10-24T22:00", "1d", [25, 24]),
        ("2026-03-28T23:00", "6h", [5, 6, 6, 6, 6]),
        ("2026-10-24T22:00", "6h", [7, 6, 6, 6, 6]),
        ("2026-10-24T22:00", "1h", [1] * 30),
        ("2026-06-01T22:00", "7h", [7, 7, 7, 3, 7]),
    ],
)
def test_windows_follow_the_wall_clock(midnight, window, hours):
    found = spans(regular_times(60, HOUR, utc(midnight)), window=window, timezone="Europe/Berlin")
    assert [((end - start) / HOUR, n) for start, end, n in found[: len(hours)]] == [(h, h) for h in hours]


@trials(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from(
        [
            ("Europe/Berlin", "2026-03-29"),
            ("Europe/Berlin", "2026-10-25"),
            ("America/Havana", "2026-11-01"),  # repeats the hour after midnight
            ("America/Santiago", "2026-09-06"),  # skips midnight
            ("Australia/Lord_Howe", "2026-04-05"),  # moves by half an hour
            ("Pacific/Apia", "2011-12-30"),  # skipped a whole day
        ]
    ),
    st.sampled_from([25 * MINUTE, HOUR, 75 * MINUTE, 2 * HOUR, 150 * MINUTE, 6 * HOUR, DAY, 7 * DAY]),
)
def test_every_moment_is_in_exactly_one_window(change, length):
    zone, day = change
    times = regular_times(300, 15 * MINUTE, utc(day) - DAY).tolist()
    found = [Calendar(length, zone).bounds(time) for time in times]
    assert all(start <= time < end for time, (start, end) in zip(times, found, strict=True))
    assert all(Calendar(length, zone).bounds(end)[0] == end for _, end in set(found))
    assert all(earlier == later or earlier[1] <= later[0] for earlier, later in pairwise(found))


def test_a_reading_within_the_grace_period_counts_and_a_later_one_is_late():
    counts, minutes = Counter(), [0, 30, 61, 59, 64, 58, 65, 57, 130]
    found = spans([MONDAY + MINUTE * minute for minute in minutes], counts=counts, window="1h")
    assert [n for _, _, n in found] == [4, 3]
    assert counts == {"late_for_window": 1}


def test_the_grace_period_is_a_setting():
    times = [MONDAY + MINUTE * minute for minute in (0, 80, 59, 90)]
    assert spans(times, window="1h", grace="30m") == [(MONDAY, MONDAY + HOUR, 2)]


def test_a_time_ahead_of_the_clock_counts_only_if_the_clock_follows():
    times = MONDAY + HOUR * np.array([0, 1, 2, 5000, 3, 50, 51, 80])
    clock = MONDAY + HOUR * np.array([0, 1, 2, 2, 3, 3, 51, 80])
    assert [n for _, _, n in spans(times, clock)] == [4, 0, 2]


def test_a_gap_of_months_is_one_empty_window():
    times = np.concatenate([regular_times(3), regular_times(13, start=MONDAY + 200 * DAY)])
    resumed = MONDAY + 200 * DAY
    assert spans(times, window="1h") == [
        (MONDAY, MONDAY + HOUR, 3),
        (MONDAY + HOUR, resumed - HOUR, 0),
        (resumed - HOUR, resumed, 0),
        (resumed, resumed + HOUR, 6),
    ]


def test_a_first_time_of_1970_makes_no_window():
    times = [0, MONDAY, MONDAY + HOUR, MONDAY + 25 * HOUR]
    assert spans(times, clock=[0, 0, *times[2:]]) == [(MONDAY, MONDAY + DAY, 2)]


def test_windows_resume_when_the_clock_steps_back():
    times = np.concatenate([regular_times(30, HOUR, MONDAY + 700 * DAY), regular_times(30, HOUR)])
    assert spans(times, clock=times)[1:] == [(MONDAY, MONDAY + DAY, 24)]


def test_without_times_a_window_is_a_thousand_instances():
    found = events([block(paired(15), timed=False)])
    assert [(e.window, e.n, e.window_start, e.window_end) for e in found] == [
        (number, 1000, None, None) for number in (0, 1)
    ]


def test_a_window_by_count_spans_its_instances():
    second = events(paired(1), settings(50))[1]
    assert second.window_start == moment(MONDAY + 500 * MINUTE)
    assert second.window_end == moment(MONDAY + 990 * MINUTE)


@pytest.mark.parametrize("changed", [settings("6h"), settings(100), settings(timezone="Asia/Tokyo")])
def test_a_new_shape_of_window_starts_afresh_and_numbers_carry_on(changed):
    whole, windows = block(paired(8)), Windows("home", settings(), first_number=7)
    assert [w.first for w in windows.process(part(whole, 0, 500), Counter())] == [True, False, False]
    after = Windows("home", changed, windows.state()).process(part(whole, 500), Counter())
    assert [(w.number, w.first) for w in after[:2]] == [(10, True), (11, False)]


def test_memory_does_not_grow_with_the_window():
    def size(rows):
        windows = Windows("home", settings())
        windows.process(block(np.ones((rows, 4)), regular_times(rows, 100)), Counter())
        return len(pack(windows.state()))

    assert size(64 * 3000) <= size(64 * 3) + 8


def test_each_slot_keeps_the_last_value_that_a_variable_had_in_it():
    values = np.arange(2 * 1500.0).reshape(-1, 2)
    values[9::10, 1] = np.nan
    (window,) = closed_windows([block(values, regular_times(1500, MINUTE))])
    assert window.rows.T.tolist() == [values[9:1440:10, 0].tolist(), values[8:1440:10, 1].tolist()]


def test_a_variable_that_comes_or_goes_leaves_the_others_alone():
    values, times = paired(2), regular_times(288)
    blocks = [block(values[:100, :3], times[:100]), block(values[100:, [3, 2, 0]], times[100:], names="dca")]
    (window,) = closed_windows(blocks)
    values[:100, 3] = np.nan
    assert window.names == ["d", "c", "a"]
    assert window.rows == pytest.approx(values[:144, [3, 2, 0]], nan_ok=True)


def test_there_is_room_up_to_the_end_of_the_window():
    whole, by_time, by_count = block(paired(2)), Windows("home", settings()), Windows("home", settings(100))
    for windows in (by_time, by_count):
        windows.process(part(whole, 0, 30), Counter())
    assert by_time.room() == (MONDAY, MONDAY + DAY, np.inf)
    assert by_count.room() == (-np.inf, np.inf, 69)
