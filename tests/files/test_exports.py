"""Loggers', utilities' and other programs' tables, as their owners mean them."""

import io
import json
import random
import tracemalloc
from datetime import date, datetime, timedelta
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.decode import Decoder
from pipeline.files.source import InputFile
from pipeline.records import HOUR, About, Reading, UnreadableError
from pipeline.settings import Settings
from pipeline.settings.rules import Rule
from tests.files.reading import at, read

START = at("2026-03-02T07:00")
HOURS = [f"2026-03-02T{hour:02}:00:00" for hour in range(7, 11)]
TIMES = [START + n * HOUR for n in range(4)]
LEVELS = [20.5, 19.5, 21.5, 20.25]


def table(columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    st.dates(date(2001, 1, 1), date(2035, 1, 1)),
    st.integers(1, 40),
    st.sampled_from(["%y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%y-%m-%d"]),
)
def test_short_dates_are_read_rightly_or_asked_about(first, days, spelling):
    dates = [first + timedelta(n) for n in range(days)]
    text = table({"time": [f"{day:{spelling}} 08:00" for day in dates], "x": [1] * days})
    order = spelling[1::3].lower()
    expected = [at(f"{day}T08:00") for day in dates]
    assert read(text, date_order=order).times == expected
    try:
        times = read(text).times
    except UnreadableError as error:
        times = str(error).partition("--date-order")[2]
    assert times == expected or (days <= 12 and order in times)


@pytest.mark.parametrize("spelling", ["{}/{}/{}", "{}.{}.{}"])
def test_the_year_is_the_number_that_stays(spelling):
    for days in ([(25, "03", 30), (25, "03", 31)], [(30, "03", 25), (31, "03", 25)]):
        result = read(table({"time": [spelling.format(*day) + " 08:00" for day in days], "x": [1, 2]}))
        assert result.times == [at("2025-03-30T08:00"), at("2025-03-31T08:00")]


@pytest.mark.parametrize(
    ("name", "hours"),
    [
        ("Date Time, GMT-05:00", -5),
        ("Time (UTC+2)", 2),
        ("Timestamp GMT +0530", 5.5),
        ("Time (+01:00)", 1),
        ("timestamp_utc", 0),
        ("Date/time UTC", 0),
        ("Time [America/Los_Angeles]", -8),
        ("Local time", 9),
    ],
)
def test_a_zone_in_the_time_columns_name_beats_the_setting(name, hours):
    result = read(table({name: HOURS, "x": LEVELS}), timezone="Asia/Tokyo")
    assert result.times == [time - hours * HOUR for time in TIMES]


def test_an_abbreviation_in_the_name_is_the_streams_own_or_a_known_one_or_asked_about():
    def first_time(name, **settings):
        return read(table({name: HOURS, "x": LEVELS}), **settings).times[0]

    assert first_time("Zeit (MEZ)") == START - HOUR
    assert first_time("Time (PST)", timezone="Europe/Berlin") == START + 8 * HOUR
    assert first_time("Time (CST)", timezone="Asia/Shanghai") == START - 8 * HOUR
    with pytest.raises(UnreadableError, match="IST: name that zone with --timezone"):
        first_time("Time (IST)")


def test_in_a_table_of_days_the_sunrise_is_not_the_time():
    result = read("date,sunrise,x\n2026-03-02,06:51,1\n2026-03-03,06:49,2\n")
    assert (result.times[0], result.values) == (at("2026-03-02T00:00"), [{"x": 1}, {"x": 2}])


@pytest.mark.parametrize("name", ["Hour Start", "Period", "Von", "seen", "Horodate"])
def test_written_times_are_found_under_any_name(name):
    result = read(table({"exported": [HOURS[3]] * 4, "x": LEVELS, name: HOURS}))
    assert (result.times, result.values) == (TIMES, [{"x": level} for level in LEVELS])


def test_the_order_of_a_date_may_be_in_its_columns_name():
    assert read("Date (yy/mm/dd),x\n25/03/04,1\n").times == [at("2025-03-04T00:00")]


def test_a_logger_may_write_its_serial_number_once():
    assert read(f"time,x,Serial Number\n{HOURS[0]},1,010012345\n{HOURS[1]},2\n").values == [
        {"x": 1},
        {"x": 2},
    ]


def test_of_several_rows_of_names_the_one_with_a_timestamp_is_the_header():
    result = read("TIMESTAMP,a,b\nTS,Volts,Volts\n,Smp,Avg\n" + "".join(f"{hour},1,2\n" for hour in HOURS))
    assert (result.values, list(result.reasons)) == ([{"a": 1, "b": 2}] * 4, [2, 3])


def test_large_numbers_are_the_times_only_if_they_step_like_them():
    result = read(table({"moment": [time // 1000 for time in TIMES], "firmware": ["1.2.26"] * 4}))
    assert (result.times, list(result.values[0])) == (TIMES, ["firmware"])
    totals = [START // 1000 + used for used in (0, 410, 1630, 1700)]
    assert read(table({"imported": totals})).values == [{"imported": total} for total in totals]


@pytest.mark.parametrize(
    "columns",
    [
        {"DATE": ["2026-03-02"] * 4, "START TIME": [h[11:16] for h in HOURS], "END TIME": ["23:59"] * 4},
        {"Day": ["02.03.2026"] * 4, "Slot": [f"{h:02}:00 - {h + 1:02}:00" for h in range(7, 11)]},
        {"Period": [f"02.03.2026 {h:02}:00 - 02.03.2026 {h + 1:02}:00" for h in range(7, 11)]},
        {"Start": HOURS, "End": [*HOURS[1:], "2026-03-02T11:00:00"]},
        {"End time": [*HOURS[1:], "2026-03-02T11:00:00"], "Start time": HOURS},
        {"time": [h.replace("T0", "T1") for h in HOURS], "time_utc": HOURS},
        {"time": HOURS, "Unix epoch": [time // 1000 for time in TIMES]},
        {"time": HOURS, "Elapsed time (s)": [0, 3600, 7200, 10800]},
        {
            "time": HOURS,
            "server_ts": [time + 80 for time in TIMES],
            "Year": [2026] * 4,
            "Hour": [7, 8, 9, 10],
        },
        {"Meter": [483920] * 4, "Account": [88120] * 4, "time": HOURS},
        {"#": [1, 2, 3, 4], "time": HOURS},
        {"wann": [time // 1000 + n * n * 500 for n, time in enumerate(TIMES)], "time": HOURS},
        {"time": HOURS, "aansluiting": ["871000000000000042"] * 4, "punt": ["8.71E+17"] * 4},
        {"Fecha": ["2026-03-02"] * 4, "Hora": [8, 9, 10, 11]},
        {"Messung": [7, 8, 9, 10], "time": HOURS},
        {"time": HOURS, "RECORD": [310, 311, 313, 314]},
        {"time": HOURS, "entry_id": [5, 9, 12, 40]},
        {"time": HOURS, "No.": [4, 3, 2, 1]},
        {"time": HOURS, "MeterId": [17] * 4, "Serial Number": ["AB-17"] * 4, "Zählernummer": [4711] * 4},
        {"time": HOURS, "Premise": [5200417733] * 4, "MAC address": ["a4:c1:38:0f:22:9e"] * 4},
    ],
    ids=",".join,
)
def test_counters_identifiers_and_further_times_are_no_sensors(columns):
    assert read(table(columns | {"x": LEVELS})) == (
        [Reading("default", time, {"x": level}) for time, level in zip(TIMES, LEVELS, strict=True)],
        [],
        [],
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"Grid": [3] * 4, "humid": [1, 2, 3, 4], "NO": [4, 9, 2, 7], "UV index": [1, 2, 4, 5]},
        {"Error code": [0] * 4, "Export (Wh)": [12345678] * 4, "Reading": [10.5, 11.25, 11.75, 14.0]},
    ],
    ids=",".join,
)
def test_sensors_that_look_like_those_are_kept(columns):
    assert list(read(table({"time": HOURS} | columns)).values[0]) == list(columns)


def test_a_meter_that_stands_still_at_first_is_no_identifier():
    totals = [12345678] * 400 + [12345679]
    assert read(table({"gas": totals, "x": [1] * 401})).values[-1]["gas"] == 12345679


def test_an_identifier_that_varies_splits_the_table_unless_it_is_kept():
    text = table({"time": HOURS, "device_id": [7, 8, 7, 8], "x": LEVELS})
    assert read(text).values[:2] == [{"7": 20.5}, {"8": 19.5}]
    assert read(text, nominal=("device_id",)).values[0] == {"device_id": "7", "x": 20.5}
    assert "device_id" in read(text, rule=(Rule(include=("device_id",)),)).values[0]


def test_a_running_total_gets_a_hint_until_it_is_a_counter():
    text = table({"time": HOURS, "Total (kWh)": [10.5, 11, 12.5, 13], "warming": [1.5, 2, 3, 4]})
    (hint,) = read(text).warnings
    assert 'kinds = { "Total (kWh)" = "counter" }' in hint
    assert read(text, rule=(Rule(kinds={"Total (kWh)": "counter"}),)).warnings == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_blocks_out_of_order_are_sorted_wherever_they_start_and_across_files(seed):
    rng, rows = random.Random(seed), [f"{START + 60_000 * n},{n % 7}\n" for n in range(9000)]
    cuts = [0, *sorted(rng.sample(range(5000, 8990, 2), 3)), 9000]
    first, *rest = ("".join(rows[a:b]) for a, b in pairwise(cuts))
    clean = read("time,x\n" + "".join(rows))
    assert read("time,x\n" + first + "".join(reversed(rest))) == clean
    assert read(*("time,x\n" + block for block in (*rest, first))) == clean


def test_keys_one_after_another_are_not_sorted():
    rows = "".join(f"{key},{time},1\n" for key in "ab" for time in HOURS)
    assert read("key,time,x\n" + rows).times == TIMES * 2


@pytest.mark.parametrize("separator", [",", ";"])
def test_a_name_with_a_line_break(separator):
    text = "Title\n" + table({"Date\r\nand time": HOURS, "Tank\ntop": LEVELS}).replace(",", separator)
    result = read(text)
    assert (result.times, result.values) == (TIMES, [{"Tank top": level} for level in LEVELS])


@pytest.mark.parametrize(
    ("name", "about"),
    [
        ("Temp (°C)", About("Temp", "°C")),
        ("Temp, °F (LGR S/N: 1)", About("Temp (LGR S/N: 1)", "°F")),
        ("Power [W]", About("Power", "W")),
        ("meter_kwh", About("meter", "kWh")),
        ("RH%", About("RH", "%")),
        ("flat_c", None),
        ("Heater (A)", None),
    ],
)
def test_units_in_names(name, about):
    assert read(table({"time": HOURS, name: LEVELS})).readings[0].about == (about and {name: about})


def test_units_in_a_row_or_beside_the_numbers():
    (reading,) = read("time,t,co2,p\nUTC,[°C],ppm,\n2026-03-02 07:00,21,640,5 W\n", timezone="CET").readings
    assert (reading.time, reading.values) == (START, {"t": 21, "co2": 640, "p": 5})
    assert {name: about.unit for name, about in reading.about.items()} == {"t": "°C", "co2": "ppm", "p": "W"}


@pytest.mark.parametrize("header", ["Series;Time;Value", "Metric;Time;Value"])
def test_grafanas_series_as_rows(header):
    rows = "".join(
        f'"{name}";"{time}+00:00";{x}\n' for name, x in (("Top", 5.5), ("Low", "null")) for time in HOURS
    )
    expected = [
        Reading("default", time, one, True) for time in TIMES for one in ({"Top": 5.5}, {"Low": None})
    ]
    assert read(f"sep=;\n{header}\n{rows}") == (expected, [], [])


def reported(readings):
    return [(r.time, r.key, r.joined, *value) for r in readings for value in r.values.items()]


def assert_reads_as_telegrafs_live_metrics(text):
    lines = (
        f'air,host=pi,room={room} co2=640i,mode="eco" {t}000000' for t in TIMES for room in ("den", "loft")
    )
    live = Decoder(Settings()).decode("", None, "\n".join(lines).encode(), None)
    result = read(text)
    assert (sorted(reported(result.readings)), result.rejected) == (reported(live), [])
    assert result.times == sorted(result.times)


FIELDS = [("co2", "long", "640", "640i"), ("mode", "string", "eco", '"eco"')]


@pytest.mark.parametrize("annotated", [True, False])
def test_influxs_csv_reads_as_telegrafs_live_metrics(annotated):
    text = ""
    for number, (field, kind, value, _) in enumerate(FIELDS):
        text += annotated * (
            "#group,false,false,true,false,false,true,true,true,true\r\n"
            f"#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,{kind},string,string,string,string\r\n"
            "#default,_result,,,,,,,,\r\n"
        )
        tags = ["host,room", "room,host"][number]
        text += f",result,table,_start,_time,_value,_field,_measurement,{tags}\r\n"
        for room in ("loft", "den"):
            own = tags.replace("host", "pi").replace("room", room)
            text += "".join(f",,{number},{HOURS[0]}Z,{time}Z,{value},{field},air,{own}\r\n" for time in HOURS)
        text += "\r\n"
    assert_reads_as_telegrafs_live_metrics(text)
    assert list(read(text + ",,1,short\n").reasons.values()) == ["the row has 4 cells, and the header has 10"]


def test_influxs_csv_after_a_pivot():
    text = "#group,false,false,false,true,true,false,false\n,result,table,_time,_measurement,room,co2,mode\n"
    text += "".join(f",,0,{time}Z,air,{room},640,eco\n" for room in ("den", "loft") for time in HOURS)
    assert_reads_as_telegrafs_live_metrics(text)


def test_influxs_line_protocol_export_reads_as_telegrafs_live_metrics():
    text = "# DDL\nCREATE DATABASE home WITH NAME autogen\n# DML\n# CONTEXT-DATABASE:home\n" + "".join(
        f"air,host=pi,room={room} {field}={value} {time}000000\n"
        for room in ("den", "loft")
        for field, _, _, value in FIELDS
        for time in TIMES
    )
    assert_reads_as_telegrafs_live_metrics(text)
    assert list(read(text + "air co2=\n").reasons) == [21]


POINTS = [
    (
        "m³",
        "sensor",
        "boiler",
        {"value": 7.5, "state_class_str": "total_increasing", "device_class_str": "gas"},
    ),
    ("°C", "sensor", "attic", {"value": 9.5, "friendly_name_str": "2", "friendly_name": 2.0}),
    ("binary_sensor.sink", "binary_sensor", "sink", {"value": 1.0, "device_class_str": "moisture"}),
    (
        "climate.den",
        "climate",
        "den",
        {"state": "heat", "current_temperature": 19.5, "hvac_action_str": "idle"},
    ),
]
LIVE = [
    (
        "sensor.boiler",
        "7.5",
        {"unit_of_measurement": "m³", "state_class": "total_increasing", "device_class": "gas"},
    ),
    ("sensor.attic", "9.5", {"unit_of_measurement": "°C", "friendly_name": "2"}),
    ("binary_sensor.sink", "on", {"device_class": "moisture"}),
    ("climate.den", "heat", {"current_temperature": 19.5, "hvac_action": "idle"}),
]


def influx_export(form):
    fields = [(m, d, e, name, value) for m, d, e, own in POINTS for name, value in own.items()]
    if form == "lines":
        lines = (f"{m},domain={d},entity_id={e} {n}={json.dumps(v)} " for m, d, e, n, v in fields)
        return "".join(f"{line}{time}000000\n" for line in lines for time in TIMES)
    if form == "flux":
        rows = (f",,0,{hour}Z,{v},{n},{m},{d},{e}\n" for m, d, e, n, v in fields for hour in HOURS)
        return ",result,table,_time,_value,_field,_measurement,domain,entity_id\n" + "".join(rows)
    return "".join(
        ",".join(map(str, row)) + "\n"
        for m, d, e, own in POINTS
        for row in (
            ["name", "time", "domain", "entity_id", *own],
            *([m, t * 10**6, d, e, *own.values()] for t in TIMES),
        )
    )


@pytest.mark.parametrize("form", ["lines", "flux", "influxql"])
def test_what_home_assistant_wrote_to_influx_reads_as_its_live_messages(form):
    decoder = Decoder(Settings())
    live = [
        decoder.entity(entity, state, time, more) for time in TIMES for entity, state, more in sorted(LIVE)
    ]
    assert read(influx_export(form)) == (live, [], [])


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_parquet_reads_as_the_same_csv(zone):
    columns = {"x": [1.25, None, 1234.567, 1e-9], "mode": ["a,b", "é", None, 'say "hi"'], "on": [True] * 4}
    times = pl.Series([datetime.fromisoformat(hour) for hour in HOURS])
    frame = pl.DataFrame({"time": times.dt.convert_time_zone(zone) if zone else times} | columns)
    frame.write_parquet(content := io.BytesIO())
    result = read(content.getvalue())
    assert (result.times, result) == (TIMES, read(frame.write_csv()))
    with pytest.raises(UnreadableError, match="file0: the Parquet file cannot be read"):
        read(content.getvalue()[:-20])


@pytest.mark.parametrize("empty", ["\n", "\r\n", ",\n", '"",""\n', " \t\n"])
def test_megabytes_of_empty_rows_take_no_memory_and_never_become_rows(tmp_path, empty):
    path = tmp_path / "padded.csv"
    path.write_text("a,b\n" + ("1,2\n" + empty * 10_000) * 200 + "3\n", newline="")
    tracemalloc.start()
    lines = [line for batch in InputFile(str(path), tmp_path / "spare", None).lines() for line in batch]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(lines), lines[-1]) == (202, (2 + 200 * 10_001, "3"))
    assert peak < 2_000_000


def test_a_dump_among_blank_lines_keeps_its_line_numbers():
    record = json.dumps({"topic": "t", "offset": 0, "payload": "{"})
    assert list(read("\n" * 200_000 + record + "\r\n" * 100_000 + record).reasons) == [200_001, 300_001]
