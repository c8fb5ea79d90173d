import json
import pickle
import subprocess
import sys
from datetime import datetime
from io import BytesIO
from pathlib import Path

import msgspec
import pandas as pd
import polars as pl
import pytest

import pipeline
import redwatch
from pipeline.engine import Engine
from pipeline.engine.backup import BackupItem, write_backup
from pipeline.settings import Settings
from redwatch import AnomalyEvent, DensityEvent, Monitor, ShiftEvent
from tests.engine.homes import PER_DAY, columns, readings, rows
from tests.forked import REDWATCH, run

FILES = {DensityEvent: "density", AnomalyEvent: "anomalies", ShiftEvent: "shifts"}
SETTINGS = {"timezone": "America/Denver", "ignore": ["kettle_power"]}


@pytest.fixture(scope="module")
def frame():
    table = columns(12)
    table["freezer_temperature"][rows(10, 6)] += 12
    table["Cellar (°C)"] = table["lounge_temperature"] - 8
    return pd.DataFrame(
        table, pd.date_range("2026-01-05", periods=12 * PER_DAY, freq="10min", name="time")
    ).round(2)


def as_written(events):
    return {
        name: [json.loads(msgspec.json.encode(e)) for e in events if isinstance(e, kind)]
        for kind, name in FILES.items()
    }


def test_both_packages_give_the_same_names():
    assert {name: getattr(redwatch, name) for name in redwatch.__all__} == {
        name: getattr(pipeline, name) for name in pipeline.__all__
    }


@pytest.mark.slow
def test_it_equals_a_replay_by_any_way_in_and_across_a_save(frame, tmp_path):
    frame.to_csv(tmp_path / "home.csv")
    flags = ["--timezone", SETTINGS["timezone"], "--ignore", "kettle_power", "--no-report"]
    run([*REDWATCH, "replay", tmp_path / "home.csv", "--out", tmp_path, *flags]).check_returncode()
    replayed = {
        name: list(map(json.loads, (tmp_path / f"{name}.jsonl").read_text().splitlines()))
        for name in FILES.values()
    }
    assert all(replayed.values())
    assert as_written(Monitor(**SETTINGS).learn_many(frame)) == replayed

    monitor = Monitor(**SETTINGS)
    events = monitor.learn_many(pl.DataFrame(frame[:1000].reset_index().to_dict("list")))
    for time, row in frame[1000:1460].iterrows():
        events += monitor.learn_one(row.to_dict(), time)
    assert monitor.status().incidents
    monitor = pickle.loads(pickle.dumps(Monitor.from_bytes(monitor.to_bytes())))
    events += monitor.learn_many(frame[1460:].to_dict("list"), frame.index[1460:].to_numpy())
    assert as_written(events) == replayed


def test_it_takes_commands_and_its_density_can_be_asked(frame):
    monitor = Monitor()
    monitor.learn_many(frame[: 10 * PER_DAY + 12], key="home")
    (resolved,) = monitor.tell("home", "fine", id=monitor.status("home").incidents[0].id)
    assert resolved.reason == "accepted"
    monitor.tell("home", "renamed", variable="fridge_power", to="fridge")
    monitor.tell("home", "away", until=datetime(2026, 2, 1))
    assert monitor.status("home").away
    density = monitor.density("home")
    row = frame.iloc[10 * PER_DAY + 12].rename({"fridge_power": "fridge"})
    monitor.tell("home", "back")
    assert (
        density.score_one(row.to_dict()) == monitor.learn_one(row.to_dict(), row.name, "home")[0].log_density
    )
    assert "fridge" in density.variables
    assert len(density.sample(3, seed=0)) == 3


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: m.tell("hom", "away"), "did you mean 'home'"),
        (lambda m: m.tell("home", "mute"), "needs `variable`"),
        (lambda m: m.learn_one({"a": 1}, "yesterday"), "not a time"),
        (lambda m: m.learn_many({"a": [1, 2]}, [0]), "1 times for 2"),
        (lambda m: Monitor(timezon="UTC"), "timezon"),
        (lambda m: Monitor.from_bytes(m.to_bytes()[:-1]), "damaged"),
    ],
)
def test_wrong_use_is_named(call, words):
    monitor = Monitor()
    monitor.learn_one({"a": 1}, key="home")
    with pytest.raises(ValueError, match=words):
        call(monitor)


@pytest.mark.slow
def test_the_example_tells_of_the_freezer(frame, tmp_path):
    frame.to_csv(tmp_path / "home.csv")
    example = Path(__file__).parents[1] / "examples" / "home_history.py"
    printed = subprocess.check_output([sys.executable, example, tmp_path / "home.csv"], text=True)
    assert "Thu 15 Jan 00:40 UTC  freezer_temperature has been" in printed
    assert "Strangest days:\n  15 Jan" in printed
    assert "fridge_power is" in printed


def test_it_opens_a_key_of_a_backup_under_that_keys_settings():
    engine, file, table = Engine(Settings(timezone="Asia/Tokyo")), BytesIO(), columns(4)
    engine.process(readings(table)[:-1])
    write_backup(file, (BackupItem(key=stored) for stored in engine.state().keys))
    monitor, last = Monitor.from_bytes(file.getvalue(), "home"), readings(table)[-1]
    assert monitor.status("home").timezone == "Asia/Tokyo"
    assert monitor.density("home").score_one(last.values) == engine.process([last]).density[0].log_density
