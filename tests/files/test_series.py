"""Tables that hold several series in one column."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.records import DAY, HOUR, UnreadableError
from tests.files.reading import at, read

START = at("2026-03-02T00:00")


def table(header, *series, hours=6):
    """Each series is a row's text with a place for a number. They take turns."""
    rows = (
        f"{START + n * HOUR},{row.format(n * n % 7 + j / 4)}\n"
        for n in range(hours)
        for j, row in enumerate(series)
    )
    return f"timestamp,{header}\n" + "".join(rows)


def variables(text, **flags):
    result = read(text, **flags)
    assert result.rejected == []
    return sorted({(reading.key, name) for reading in result.readings for name in reading.values})


@pytest.mark.parametrize(
    ("header", "series", "names"),
    [
        ("kind,kWh", ["import,{}", "export,{}"], ["export", "import"]),
        ("TYPE,USAGE,UNITS,NOTES", ["Gas,{},therms,", "Electric,{},kWh,"], ["Electric", "Gas"]),
        ("MPAN,kWh", ["1200000001,{}", "1200000002,{}"], ["1200000001", "1200000002"]),
        ("meter_id,place,kWh", ["17,shed,{}", "18,house,{}"], ["house", "shed"]),
        ("phase,volts", ["1,{}", "2,{}", "3,{}"], ["1", "2", "3"]),
        ("room,what,value", ["a,t,{}", "a,h,{}", "b,t,{}", "b,h,{}"], ["a_h", "a_t", "b_h", "b_t"]),
        (
            "fuel,use,cost",
            ["gas,{},$0.10", "power,{},$0.20"],
            ["gas_cost", "gas_use", "power_cost", "power_use"],
        ),
    ],
)
def test_each_series_is_a_variable(header, series, names):
    assert variables(table(header, *series)) == [("default", name) for name in names]


def test_a_series_has_its_unit_and_equals_what_the_flags_give():
    text = table("type,use,unit", "gas,{},m³", "power,{},kWh")
    assert [about.unit for r in read(text).readings[:2] for about in r.about.values()] == ["m³", "kWh"]
    assert read(text) == read(text, variable=("type",), value="use")


def test_a_device_with_several_columns_is_a_stream_and_so_is_each_meter_of_a_fleet():
    text = table("device,t,door", "a,{},on", "b,{},off")
    assert read(text) == read(text, key="device")
    assert len(variables(table("LCLid,kWh", *(f"M{n},{{}}" for n in range(300))))) == 300
    assert ("M7", "kWh") in variables(table("LCLid,kWh", *(f"M{n},{{}}" for n in range(300))))


@pytest.mark.slow
def test_a_slow_series_after_many_rows_of_a_quick_one():
    rows = [f"{START + n * HOUR // 4},power,{n % 9}.5\n" for n in range(50_000)]
    rows += [f"{START + n * DAY},gas,{n % 5}.5\n" for n in range(500)]
    assert variables("timestamp,type,use\n" + "".join(rows)) == [("default", "gas"), ("default", "power")]


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.integers(2, 5), st.integers(2, 30), st.integers(0, 99))
def test_no_value_changes_series_whatever_the_order(count, hours, seed):
    cells = [(START + n * HOUR, f"s{j}x", n + j / 8) for n in range(hours) for j in range(count)]
    random.Random(seed).shuffle(cells)
    result = read("timestamp,kind,x\n" + "".join(f"{time},{name},{x}\n" for time, name, x in cells))
    assert sorted((r.time, *cell) for r in result.readings for cell in r.values.items()) == sorted(cells)


def test_two_ways_to_split_are_asked_about():
    rows = [("a", "x"), ("b", "y"), ("a", "y"), ("b", "x")] * 3
    text = "timestamp,side,rate,v\n" + "".join(
        f"{START + n // 2 * HOUR},{a},{b},{n}.5\n" for n, (a, b) in enumerate(rows)
    )
    with pytest.raises(UnreadableError, match=r"'side' or by 'rate'.*--variable.*--key.*--ignore"):
        read(text)
    assert variables(text, variable=("side",)) == [("default", "a"), ("default", "b")]


def test_a_variable_flag_that_leaves_series_merged_is_asked_about():
    with pytest.raises(UnreadableError, match="--variable 'what,room'"):
        read(table("room,what,value", "a,t,{}", "b,t,{}"), variable=("what",))


@pytest.mark.parametrize(
    "rows",
    [
        # The hour that daylight saving repeats, with a flag.
        [(hour, "Y" if n == 3 else "N") for n, hour in enumerate([0, 1, 2, 2, 3, 4, 5])],
        # Ten rows a second, and a mode that changes now and then.
        [(n // 10, ["heat", "idle"][n // 17 % 2]) for n in range(200)],
        # Two downloads that overlap.
        [(hour, ["peak", "night"][hour % 2]) for hour in [*range(8), *range(3, 12)]],
    ],
)
def test_times_that_repeat_for_other_reasons_split_nothing(rows):
    text = "timestamp,note,x\n" + "".join(f"{START + hour * HOUR},{note},{hour}.5\n" for hour, note in rows)
    assert variables(text) == [("default", "note"), ("default", "x")]


def test_a_meter_that_was_replaced_is_one_series():
    text = "timestamp,meter_id,x\n" + "".join(f"{START + n * HOUR},{70 + n // 4},{n % 3}\n" for n in range(8))
    assert variables(text) == [("default", "x")]


def test_repeated_times_that_nothing_explains_get_a_warning():
    assert "no column tells them apart" in read(table("x", "{}", "{}")).warnings[0]


def test_a_slip_is_missing_only_in_a_series_of_numbers():
    text = table("what,value", "level,{}", "mode,eco").replace("level,0.0", "level,about 1", 1)
    assert read(text).values[:2] == [{"level": None}, {"mode": "eco"}]


def test_a_unit_that_is_typed_another_way_is_no_other_series():
    text = table("USAGE,UNITS", "{},kWh") + f"{START + DAY},1.5,kwh.\n"
    assert read(text).values[-1]["USAGE"] == 1.5


def test_another_unit_is_another_series_even_at_other_times():
    text = table("TYPE,USAGE,UNITS", "Electric,{},kWh") + f"{START + DAY},Gas,1.5,therms\n"
    assert variables(text) == [("default", "Electric"), ("default", "Gas")]
