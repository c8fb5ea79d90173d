"""The engine's account of each variable's course, set against its input."""

import random

import numpy as np
import pytest

from pipeline.archive import Archive, Writer
from pipeline.course import AWAY, LEARNING, SILENCED, Course, Description, decode_record, encoded
from pipeline.engine import Engine, EngineState, seal, unseal
from pipeline.limits import RECORD_BYTES
from pipeline.records import Reading
from pipeline.settings import Settings
from tests.engine.homes import columns, command, day, readings, rows, run


@pytest.fixture(scope="module")
def table():
    table = columns(16)
    table["bedroom_humidity"][rows(12.5, 8)] += 35
    table["lounge_temperature"][rows(9, 2)] = np.nan
    return table


def archived(folder, engine, output):
    archive = Archive(folder / "archive.sqlite", live=False)
    writer = Writer(archive)
    writer.add(output)
    writer.extend(engine.open_courses())
    writer.flush()
    return archive.history("home")


def test_each_half_hour_has_the_mean_and_extremes_of_its_readings(table, tmp_path):
    past = archived(tmp_path, *run(readings(table)))
    for name in ("freezer_temperature", "lounge_temperature", "kettle_power"):
        sent = table[name].round(2).reshape(-1, 3)
        places = np.flatnonzero(~np.isnan(sent[:, 0]))
        points = past.course(name).points
        assert [point.time for point in points] == [day(place / 48) for place in places]
        expected = np.array([sent.mean(1), sent.min(1), sent.max(1)]).T[places]
        found = np.array([(point.mean, point.least, point.most) for point in points])
        assert np.allclose(found[:, 1:], expected[:, 1:], rtol=1e-5)
        # A mean is of the steps, which take the first half hour to fall in with the readings.
        assert np.allclose(found[1:, 0], expected[1:, 0], rtol=1e-5)
    motion, sent = past.course("hall_motion"), table["hall_motion"].reshape(-1, 3)
    assert all(motion.states[int(point.mean)] in own for point, own in zip(motion.points, sent, strict=True))


def test_the_range_and_the_evidence_single_out_the_fault(table, tmp_path):
    past = archived(tmp_path, *run(readings(table)))
    before, during = (
        past.course("bedroom_humidity", day(a), day(b)).points for a, b in ((8, 12.4), (12.55, 12.8))
    )
    assert np.mean([point.low <= point.mean <= point.high for point in before]) > 0.9
    assert np.mean([point.mean > point.high for point in during]) > 0.9
    assert max(point.evidence for point in before) < 1 <= max(point.evidence for point in during)


def test_points_say_why_they_could_not_alert(table, tmp_path):
    name = "bedroom_humidity"
    told = command("mute", 10, variable=name, until=day(11)), command("away", 14, until=day(15))
    past = archived(tmp_path, *run(readings(table), *told))
    flags = [past.course(name, day(at), day(at)).points[0].flags for at in (0.1, 9.5, 10.5, 11.5, 14.5)]
    assert flags == [LEARNING, 0, SILENCED, 0, AWAY]
    obeyed = [(each.time, each.receipt.command.command) for each in past.commands()]
    assert obeyed == [(day(15), "back"), (day(14), "away"), (day(11), "unmute"), (day(10), "mute")]


@pytest.mark.parametrize(("most", "joined"), [(1, False), (40, False), (40, True)])
def test_the_course_is_the_same_however_it_is_batched_and_restarted(table, most, joined):
    stream, rng = readings(table, joined=joined)[:700], random.Random(most)
    for number, reading in enumerate(stream):
        reading.values["mode"] = f"mode {number // 150}"
    whole, output = run(stream)
    engine, found, done = Engine(Settings()), [], 0
    while done < len(stream):
        found += engine.process(stream[done : (done := done + rng.randint(1, most))]).courses
        if rng.random() < 0.005 * most:
            engine = Engine(Settings(), unseal(seal(engine.state()), EngineState))
    assert found == output.courses
    assert len(found) == 700 // 12
    assert engine.open_courses() == whole.open_courses() != []


@pytest.mark.without_jit
def test_readings_without_times_have_no_course():
    engine, output = run([Reading("home", None, {"a": float(number % 7)}) for number in range(100)])
    assert output.courses == engine.open_courses() == []


def test_forgetting_a_key_whose_model_has_expired_still_reaches_the_archive():
    engine, _ = run([Reading("other", 1, {"a": 1.0})])
    [told] = engine.tell(command("forget")).courses
    assert (told.key, told.receipt.command.command) == ("home", "forget")


def test_a_course_too_large_for_kafka_is_split():
    variables = [
        Description(f"v{j}", f"v{j}", states=[f"{code:0256}" for code in range(64)]) for j in range(256)
    ]
    whole = Course(key="home", start=0, variables=variables, packed=np.arange(256 * 28, dtype="f4").tobytes())
    assert max(map(len, encoded(whole))) <= RECORD_BYTES
    parts = [decode_record(value) for value in encoded(whole)]
    assert [variable for part in parts for variable in part.variables] == variables
    assert b"".join(part.packed for part in parts) == whole.packed
