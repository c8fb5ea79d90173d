import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import json

from pipeline.engine import (
    Engine,
    NewerSnapshotError,
    Output,
    SnapshotError,
    Stream,
    StreamState,
    seal,
    unseal,
)
from pipeline.incidents.shifts import History, HistoryState
from pipeline.records import HOUR, MINUTE, Reading
from pipeline.settings import Settings
from pipeline.settings.shifts import ShiftSettings

SETTINGS = Settings(window="6h")
START = 490_000 * HOUR


def messy(joined, rows=2500):
    """Missing values, a variable that comes and one that goes, wild values and times, a gap and a fault."""
    rng = np.random.default_rng(3)
    readings = []
    for row in range(rows):
        a, b, c = rng.normal(size=3).tolist()
        values = {
            "a": a + 30 * (2000 < row < 2050),
            "mode": "on" if b > 0 else "off",
            "b": a + b if c < 1.5 else None,
        }
        values |= {"old": c} if row < 900 else {"new": 1e300 if row == 1500 else round(c)}
        time = START + (2 if joined else 10) * MINUTE * (row + 500 * (row > 1200))
        time += {700: 10**12, 800: -3 * HOUR}.get(row, 0)
        readings.append(
            Reading(
                "home", time, {n: float(v) if isinstance(v, int) else v for n, v in values.items()}, joined
            )
        )
    return readings


def events(output):
    return output.density, output.anomalies, output.shifts


@pytest.fixture(scope="module", params=[False, True], ids=["whole", "joined"])
def undisturbed(request):
    readings = messy(request.param)
    output = Engine(SETTINGS).process(readings)
    assert all(events(output))
    return readings, output


@settings(derandomize=True, deadline=None, max_examples=6)
@given(st.sets(st.integers(1, 2499), max_size=25))
def test_neither_batch_boundaries_nor_snapshots_change_an_event(undisturbed, cuts):
    readings, expected = undisturbed
    own = SETTINGS.for_key("home")
    stream, history, output = Stream("home", own), History("home", own), Output()
    bounds = [0, *sorted(cuts), len(readings)]
    for start, end in pairwise(bounds):
        stream.process(readings[start:end], output)
        output.shifts += [
            history.test(unseal(seal(w), type(w))) for w in output.windows[len(output.shifts) :]
        ]
        stream = Stream.restore("home", own, unseal(seal(stream.state()), StreamState))
        history = History("home", own, unseal(seal(history.state()), HistoryState))
    assert events(output) == events(expected)


def test_one_reading_at_a_time_gives_the_same_events(undisturbed):
    readings, expected = undisturbed
    engine = Engine(SETTINGS)
    outputs = [events(engine.process([reading])) for reading in readings]
    assert tuple([e for part in parts for e in part] for parts in zip(*outputs, strict=True)) == events(
        expected
    )


def test_events_are_finite_and_numbered_from_zero(undisturbed):
    _, output = undisturbed
    for kind in events(output):
        assert json.decode(json.encode(kind), type=list[type(kind[0])]) == kind  # NaN would come back as null
    assert [event.seq for event in output.density] == list(range(len(output.density)))
    assert [event.window for event in output.shifts] == list(range(len(output.shifts)))


def test_keys_do_not_touch_each_other():
    own = messy(joined=False, rows=600)
    noise = [Reading("other", 1000 * row, {"a": "text", "z": float(row)}) for row in range(600)]
    mixed = Engine(SETTINGS).process([reading for pair in zip(own, noise, strict=True) for reading in pair])
    assert [event for event in mixed.density if event.key == "home"] == Engine(SETTINGS).process(own).density


@settings(derandomize=True, deadline=None)
@given(st.data())
def test_any_damage_to_a_snapshot_is_noticed(data):
    sealed = bytearray(seal(Stream("home", SETTINGS.for_key("home")).state()))
    place = data.draw(st.integers(0, len(sealed) - 1))
    if data.draw(st.booleans()):
        del sealed[place:]
    else:
        sealed[place] ^= data.draw(st.integers(1, 255))
    with pytest.raises(SnapshotError):
        unseal(bytes(sealed), StreamState)


def test_a_newer_format_is_told_from_damage():
    sealed = seal([1, 2])
    with pytest.raises(NewerSnapshotError, match="format 99"):
        unseal(sealed[:2] + b"\0\x63" + sealed[4:], list[int])
    for damaged in (b"", sealed[:-1], sealed[:-1] + b"\7", b"RW is how this stray record starts"):
        with pytest.raises(SnapshotError, match="damaged") as raised:
            unseal(damaged, list[int])
        assert not isinstance(raised.value, NewerSnapshotError)


COUNT_LATE_KERNELS = """
import gc
from numba.core.dispatcher import Dispatcher
from pipeline.engine import Engine, compile_kernels
from pipeline.settings import Settings
from pipeline.simulate import simulate
from tests.engine.test_engine import messy

def loaded():
    kernels = (k for k in gc.get_objects() if isinstance(k, Dispatcher))
    return {(k.__name__, len(k.signatures)) for k in kernels if k.signatures}

compile_kernels()
before = loaded()
for readings in (messy(False), messy(True), simulate(1772435700000, days=8).readings):
    for window in ("1d", "1h", 100):
        Engine(Settings(window=window)).process(readings)
print(len(before) > 3, sorted(loaded() - before))
"""


@pytest.mark.slow
def test_no_stream_meets_a_kernel_that_was_not_loaded_beforehand():
    output = subprocess.check_output(
        [sys.executable, "-c", COUNT_LATE_KERNELS], text=True, cwd=Path(__file__).parents[2]
    )
    assert output == "True []\n"


@pytest.mark.parametrize("joined", [False, True])
def test_a_misspelt_group_is_noted_once_with_the_likely_name(joined):
    groups = ShiftSettings(x=("a", "mdoe"), y=("o*",))
    output = Engine(Settings(window="6h", shifts=groups)).process(messy(joined))
    assert output.notes == [
        "stream 'home': 'mdoe' in [shifts] matches none of its variables; did you mean 'mode'?"
    ]


def test_the_note_on_too_many_variables_names_its_stream():
    wide = Reading("attic", START, {f"v{number}": 1.0 for number in range(300)})
    (note,) = Engine(SETTINGS).process([wide]).notes
    assert note.startswith("stream 'attic': more than 256 variables")
