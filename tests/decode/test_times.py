from datetime import UTC

import pytest

from pipeline.decode.times import read_time
from pipeline.records import HOUR, UnreadableError
from pipeline.settings import Settings
from pipeline.settings.rules import Rule
from tests.decode.samples import RECEIVED, T0, decode, whole

# 02:30 comes twice in Berlin on this night.
FIRST_HALF_PAST_TWO = 1_792_888_200_000


@pytest.mark.parametrize(
    "written",
    [
        *("2026-03-02T07:15:00Z", "2026-03-02T08:15:00+01:00", "2026-03-02T02:15:00.000000123-0500"),
        *("2026-03-02 07:15:00 UTC", "2026-03-02 08:15:00 +0100", "2026-03-02T08:15+01:00[Europe/Berlin]"),
        *("2026-03-02T08:15:00", "2026/3/2 8:15", "20260302T071500Z", "20260302081500"),
        *("Mon, 02 Mar 2026 07:15:00 GMT", "1772435700", " 1772435700000 "),
        *(T0 / 1000, T0 // 1000, T0, T0 * 1000, T0 * 1_000_000),
    ],
)
def test_spellings_of_one_time(written):
    assert decode("home", {"time": written, "a": 1}) == [whole({"a": 1.0}, T0)]


@pytest.mark.parametrize("name", ["Time", "timestamp", "@timestamp", "ts", "date_time", "date", "measuredAt"])
def test_names_of_the_time(name):
    assert decode("home", {name: T0, "a": 1}) == [whole({"a": 1.0}, T0)]


def test_a_field_is_the_time_by_its_name_and_its_content():
    assert decode("home", {"date": 0.87, "t": 21, "time": 2.5}) == [
        whole({"date": 0.87, "t": 21, "time": 2.5})
    ]
    assert decode("home", {"time": 12, "timestamp": T0}) == [whole({"time": 12.0}, T0)]
    assert decode("home", {"bytes": T0}) == [whole({"bytes": T0})]
    assert [read_time(cell, UTC) for cell in ("0.87", "heat", "1970-01-01")] == [None, None, 0]


@pytest.mark.parametrize(
    "unset", ["1970-01-01T00:00:14", "0001-01-01T00:00:00Z", "9999-12-31", 0, 14, -1, None, ""]
)
def test_the_records_timestamp_stands_in_for_a_clock_that_is_not_set(unset):
    assert decode("home", {"time": unset, "a": 1}) == [whole({"a": 1.0}, RECEIVED)]


@pytest.mark.parametrize("timestamp", [None, -1, 0, 2**63 - 1])
def test_a_record_may_have_no_timestamp(timestamp):
    assert decode("home", {"a": 1}, timestamp=timestamp) == [whole({"a": 1.0}, None)]


def test_an_old_time_is_kept():
    assert decode("home", {"time": "1996-05-07T00:00:00Z", "a": 1})[0].time == 831_427_200_000


@pytest.mark.parametrize("wrong", ["yesterday", "2026-02-30T00:00:00Z", "02/03/2026", True])
def test_a_time_that_cannot_be_read_is_rejected(wrong):
    with pytest.raises(UnreadableError, match=r"`time` holds .*not a time"):
        decode("home", {"time": wrong, "a": 1})


@pytest.mark.parametrize("key", ["home", "tele/plug/SENSOR"])
@pytest.mark.parametrize("time", [FIRST_HALF_PAST_TWO, FIRST_HALF_PAST_TWO + HOUR])
def test_the_repeated_hour_is_settled_by_the_records_timestamp(key, time):
    assert decode(key, {"Time": "2026-10-25T02:30:00", "a": 1}, timestamp=time + 2000)[0].time == time


def test_each_key_has_its_own_zone():
    settings = Settings(keys={"tokyo": {"timezone": "Asia/Tokyo"}})
    message = {"time": "2026-03-02 07:15:00", "a": 1}
    assert [decode(key, message, settings)[0].time for key in ("home", "tokyo")] == [T0, T0 - 9 * HOUR]


@pytest.mark.parametrize("digits", [202603020815, 20260302081500, "202603020815"])
def test_a_dates_digits_are_no_count(digits):
    assert decode("home", {"time": digits, "a": 1}) == [whole({"a": 1.0}, T0)]


def test_a_date_and_a_time_of_day_are_read_together():
    assert decode("home", {"date": "2026-03-02", "time": "08:15", "a": 1}) == [whole({"a": 1.0}, T0)]


def test_a_device_that_is_ahead_of_its_record_cannot_make_others_late():
    assert decode("tele/plug/SENSOR", {"Time": "2026-03-02T09:15:00", "a": 1})[0].time == RECEIVED
    ahead, shared = {"time": T0 + HOUR, "a": 1}, Settings(rule=(Rule(stream="home"),))
    assert decode("plug", ahead, shared)[0].time == RECEIVED
    assert decode("plug", ahead)[0].time == T0 + HOUR
    assert decode("plug", {"time": T0 - HOUR, "a": 1}, shared)[0].time == T0 - HOUR
