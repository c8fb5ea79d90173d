"""Files that are not in time order."""

import csv
import json
import random
import tracemalloc

import pytest
from msgspec.structs import replace

from pipeline.decode import Decoder
from pipeline.files import read_files, series, sorter, source
from pipeline.records import Kind
from pipeline.settings import Settings
from tests.files.reading import HISTORY, at, read

START = 1_772_435_700


def download(entities, rows):
    rng = random.Random(0)
    lines = [
        f"sensor.s{entity},{second},{START + second}\n"
        for entity in range(entities)
        for second in sorted(rng.choices(range(100_000), k=rows))
    ]
    return "entity_id,state,last_changed\n" + "".join(lines)


def test_a_download_reads_as_its_live_messages_in_time_order():
    decoder, live = Decoder(Settings()), []
    for row in sorted(csv.DictReader(HISTORY.read_text().splitlines()), key=lambda row: row["last_changed"]):
        fields = {name: row.pop(name) for name in ("entity_id", "state", "last_changed")}
        message = fields | {"attributes": {name: cell for name, cell in row.items() if cell}}
        live += decoder.decode("home", None, json.dumps(message).encode(), None)
    readings, *remarks = read(HISTORY.read_bytes(), stream="home")
    assert ([replace(reading, averaged=0) for reading in readings], remarks) == (live, [[], []])


def test_what_a_download_holds():
    result = read(HISTORY.read_bytes())
    names = {name for values in result.values for name in values}
    assert result.times[0] == at("2026-03-02T04:00")
    assert {"climate.living_room.current_temperature", "binary_sensor.front_door"} < names
    assert names.isdisjoint({"sensor.bedroom_battery", "automation.morning_lights"})
    assert {"sensor.bedroom_humidity": None} in result.values
    assert {"sensor.house_energy": Kind.COUNTER} in [reading.kinds for reading in result.readings]


def test_a_download_is_sorted_and_equal_times_keep_their_order():
    text = download(40, 200)
    rows = sorted((line.split(",") for line in text.splitlines()[1:]), key=lambda row: row[2])
    assert read(text).values == [{entity: float(state)} for entity, state, _ in rows]


def test_downloads_of_different_entities_are_merged():
    header = "entity_id,state,last_changed\n"
    first, second = (
        header + "".join(f"sensor.{name},{second},{START + second}\n" for second in seconds)
        for name, seconds in (("a", (0, 2)), ("b", (1, 3)))
    )
    assert read(first, second).values == [{"sensor.a": 0}, {"sensor.b": 1}, {"sensor.a": 2}, {"sensor.b": 3}]


def test_a_table_with_the_newest_first_is_turned_round():
    table = "time,x\n" + "".join(f"{START - n},{n}\n" for n in range(5))
    assert [row["x"] for row in read(table).values] == [4, 3, 2, 1, 0]


def test_a_long_table_of_one_variable_after_another_is_sorted():
    table = "time,name,value\n" + "".join(f"{START + n},{name},{n}\n" for name in "ab" for n in range(4))
    assert read(table, variable=("name",)).values == [{name: n} for n in range(4) for name in "ab"]


def test_a_late_row_stays_where_it_arrived():
    seconds = [0, 1, 2, -900, 3, 4]
    table = "time,name,value\n" + "".join(f"{START + s},{'ab'[n % 2]},1\n" for n, s in enumerate(seconds))
    assert read(table, variable=("name",)).times == [(START + second) * 1000 for second in seconds]


@pytest.mark.slow
@pytest.mark.parametrize("header", ["entity_id,state,last_changed", "name,x,time"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, header):
    monkeypatch.setattr(sorter, "BATCH_ITEMS", 100)
    monkeypatch.setattr(source, "CHUNK_BYTES", 4096)
    monkeypatch.setattr(source, "_HEAD_BYTES", 4096)
    monkeypatch.setattr(series, "_SAMPLED_ROWS", 400)

    def peak(rows):
        path = tmp_path / "big.csv"
        path.write_text(header + "\n" + download(10, rows // 10).partition("\n")[2])
        tracemalloc.start()
        assert sum(map(len, read_files([str(path)], Settings()))) == rows
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(100)  # Imports and caches.
    assert peak(8000) < 1.5 * peak(2000)


def test_progress_rises_to_one_and_leaves_room_for_sorted_readings(tmp_path):
    path = tmp_path / "download.csv"
    path.write_text(download(10, 1000))
    shares, at_first_batch = [], []
    for _ in read_files([str(path)], Settings(), shares.append):
        at_first_batch = at_first_batch or [shares[-1]]
    assert shares == sorted(shares)
    assert at_first_batch[0] < 0.5
    assert shares[-1] == pytest.approx(1)


def test_a_long_table_of_one_room_after_another_is_sorted():
    rows = [f"{1772435700 + 60 * i},{room},{name},1\n" for room in "ab" for i in range(200) for name in "th"]
    times = read("time,room,sensor,value\n" + "".join(rows), variable=("room", "sensor")).times
    assert (len(times), times) == (800, sorted(times))
