import contextlib
import gzip
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from pipeline.archive import Archive
from pipeline.cli import main
from pipeline.engine import Engine
from pipeline.records import Reading
from pipeline.settings import Settings
from tests.files.reading import DATABASE, HISTORY

OUTPUTS = [
    "anomalies.jsonl",
    "archive.sqlite",
    "density.jsonl",
    "fleet.jsonl",
    "outbreaks.jsonl",
    "rejected.jsonl",
    "shifts.jsonl",
    "status.jsonl",
]
START = 1_772_409_600


def replay(*arguments, stdin=None):
    return CliRunner().invoke(main, ["replay", *map(str, arguments)], input=stdin, catch_exceptions=False)


def events(out, name):
    return [json.loads(line) for line in (out / f"{name}.jsonl").read_text().splitlines()]


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(f"time,x\n{START},1\nsoon\x1b[2J,2\n{START + 60},3\n")
    return path


def test_writes_what_the_engine_makes_of_the_rows(tmp_path):
    rows = np.random.default_rng(0).normal(size=(600, 2)).tolist()
    readings = [Reading("a", (START + 600 * n) * 1000, {"x": x, "y": y}) for n, (x, y) in enumerate(rows)]
    text = "key,time,x,y\n" + "".join(f"a,{START + 600 * n},{x},{y}\n" for n, (x, y) in enumerate(rows))
    result = replay("-", "--out", tmp_path, "--no-report", stdin=gzip.compress(text.encode()))

    expected = Engine(Settings()).process(readings)
    assert (result.exit_code, result.stderr) == (0, "")
    assert sorted(path.name for path in tmp_path.iterdir()) == OUTPUTS
    for name in ("density", "anomalies", "shifts"):
        assert events(tmp_path, name) == json.loads(msgspec.json.encode(getattr(expected, name)))
    assert "600 readings in 1 stream made 600 instances" in result.stdout
    assert "4 windows closed" in result.stdout


def test_a_rejected_row_is_counted_and_is_no_failure(table, tmp_path):
    result = replay(table, "--out", tmp_path / "new" / "out", "--no-report")
    assert result.exit_code == 0
    assert f"Rejected 1, starting with:\n  {table}, line 3: " in result.stderr
    assert "\x1b" not in result.output
    (rejected,) = events(tmp_path / "new" / "out", "rejected")
    assert (rejected["source"], rejected["message"]) == ({"file": str(table), "line": 3}, "soon\x1b[2J,2")
    assert len(events(tmp_path / "new" / "out", "density")) == 2


def test_a_download_is_joined_with_nothing_late(tmp_path):
    result = replay(HISTORY, "--out", tmp_path, "--no-report")
    times = [event["time"] for event in events(tmp_path, "density")]
    assert times == sorted(set(times))
    assert len(times) > 170
    assert "Late" not in result.stderr


def test_the_engines_counts_reach_the_user(tmp_path):
    rows = "".join(
        f"{START + 60 * minute},{'ab'[n % 2]},{n}\n" for n, minute in enumerate([*range(99), 3, 99])
    )
    result = replay(
        "-", "--variable", "name", "--out", tmp_path, "--no-report", stdin="time,name,value\n" + rows
    )
    assert "Late" in result.stderr


@pytest.mark.parametrize("second", ["missing.csv", "empty.csv", "."])
def test_an_unreadable_file_leaves_earlier_output_alone(table, tmp_path, second):
    out = tmp_path / "out"
    (tmp_path / "empty.csv").touch()
    replay(HISTORY, "--out", out)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    result = replay(table, tmp_path / second, "--out", out)
    assert result.exit_code == 2
    assert result.stderr.startswith(f"Error: {tmp_path / second}: ")
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_the_report_belongs_to_the_latest_run(table, tmp_path):
    assert "report.html" in replay(table, "--out", tmp_path).stdout
    assert "<html" in (tmp_path / "report.html").read_text()
    replay(table, "--out", tmp_path, "--no-report")
    assert not (tmp_path / "report.html").exists()


def test_a_folder_that_cannot_be_made_is_a_failure(table):
    result = replay(table, "--out", table / "out")
    assert result.exit_code == 1
    assert "cannot write to" in result.stderr


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar_on_standard_error(table, tmp_path):
    screen, terminal = pty.openpty()
    command = [Path(sys.executable).with_name("redwatch"), "replay", table, "--out", tmp_path, "--no-report"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as run:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
        assert b"Replaying" not in run.stdout.read()
    os.close(screen)
    assert b"Replaying" in shown
    assert b"100%" in shown


def test_a_status_is_written_for_each_key(tmp_path):
    replay("-", "--out", tmp_path, "--no-report", stdin=f"key,time,x\na,{START},1\nb,{START},2\n")
    assert [status["key"] for status in events(tmp_path, "status")] == ["a", "b"]


def test_commands_are_applied_and_those_that_cannot_be_are_rejected_with_their_line(tmp_path):
    rows = "".join(f"home,{START + 600 * n},{n % 7}\n" for n in range(300))
    reset = {"key": "home", "command": "reset", "time": "2026-03-03T00:00:00Z"}
    commands = [
        reset,
        reset | {"key": "hoem"},
        reset | {"command": "rest"},
        reset | {"time": "2030-01-01T00:00:00Z"},
    ]
    control = tmp_path / "control.jsonl"
    control.write_text("# Mine\n\n" + "\n".join(map(json.dumps, commands)), encoding="utf-8-sig")
    result = replay("-", "--out", tmp_path, "--no-report", "--control", control, stdin="key,time,x\n" + rows)

    reasons = {event["source"]["line"]: event["reason"] for event in events(tmp_path, "rejected")}
    assert reasons.keys() == {4, 5}
    assert ("home" in reasons[4], "rest" in reasons[5]) == (True, True)
    assert "later than the last reading: 1 command" in result.stderr
    (status,) = events(tmp_path, "status")
    assert [receipt["state"] for receipt in status["receipts"]].count("applied") == 1


def test_a_missing_control_file_is_wrong_use(table, tmp_path):
    result = replay(table, "--out", tmp_path, "--control", "absent.jsonl")
    assert (result.exit_code, result.stderr) == (2, "Error: absent.jsonl: No such file or directory\n")


def test_one_command_takes_home_assistants_database_to_a_report(tmp_path):
    result = replay(DATABASE, "--out", tmp_path, "--timezone", "Europe/Berlin")
    assert "0 incidents" in result.stdout
    assert "Europe/Berlin" in (tmp_path / "report.html").read_text()
    (status,) = events(tmp_path, "status")
    assert status["warm_up"] == 1
    assert ("Freezer temperature", "°C") in [(v["label"], v["unit"]) for v in status["variables"]]


def test_a_live_archive_is_not_replaced(table, tmp_path):
    Archive.in_folder(tmp_path).close()
    result = replay(table, "--out", tmp_path)
    assert (result.exit_code, "holds a live archive" in result.stderr) == (2, True)
    with Archive.in_folder(tmp_path) as archive:
        assert (archive.live, archive.homes()) == (True, [])
