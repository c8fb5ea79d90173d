"""What goes into an archive comes out, once, in SQLite and in PostgreSQL."""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
import psycopg
import pytest
from msgspec import structs

from pipeline.archive import Archive, ArchiveError, Point, Writer
from pipeline.course import LEARNING, PERIOD, Description
from pipeline.records import Kind
from pipeline.status import KeyStatus
from tests.archive.records import FREEZER, contents, courses, hour, incident, told, window, write

HALF_HOUR = timedelta(minutes=30)


def door(*states):
    return Description("door", "door", Kind.NOMINAL, states=list(states))


def test_a_course_comes_back_with_its_range_limits_and_evidence(archive):
    write(archive, courses([-18, np.nan, -17, -16] + [-15] * 4, first_hour=22, flags=LEARNING))
    series = archive.history("home").course("freezer", hour(22.2), hour(24.2))
    assert (series.variable.label, series.variable.unit) == ("Freezer", "°C")
    assert series.points[0] == Point(
        hour(22), HALF_HOUR, -18, -18.5, -17.5, -20, -16, -10, None, 0.25, LEARNING
    )
    assert [(point.time, point.mean) for point in series.points[1:]] == [
        (hour(23), -17),
        (hour(23.5), -16),
        (hour(24), -15),
    ]
    assert archive.history("home").course("oven") is None
    assert archive.history("other").course("freezer") is None


def test_what_is_not_stored_yet_can_be_shown_with_the_rest(archive):
    write(archive, courses([1, 2, 3, 4]))
    series = archive.history("home").course("freezer", recent=courses([5, 6, np.nan, np.nan], first_hour=2))
    assert [point.mean for point in series.points] == [1, 2, 3, 4, 5, 6]


def test_a_days_figures_take_the_night_by_the_homes_own_clock(archive):
    write(archive, courses([10] * 10 + [30] * 10 + [20] * 28, timezone="America/New_York"))
    [day] = archive.day(hour(0).date())
    assert (day.sensor_class, day.mean, day.least, day.most, day.night) == ("freezer", 20, 9.5, 30.5, 30)


def test_states_keep_their_meaning_when_a_key_numbers_them_anew(archive):
    write(archive, courses([0, 0, 1, 0], variable=door("closed", "open")))
    write(archive, courses([0, 1, 2, 1], 2, variable=door("open", "ajar", "closed")))
    series = archive.history("home").course("door")
    states = [series.states[int(point.mean)] for point in series.points]
    assert states == ["closed", "closed", "open", "closed", "open", "ajar", "closed", "ajar"]


def test_a_sensors_history_outlasts_its_renaming_and_its_replacement(archive):
    write(archive, courses([1] * 4), incident(1, 0, 1))
    write(archive, courses([2] * 4, 2, variable=structs.replace(FREEZER, name="chest")))
    write(archive, courses([3] * 4, 4, variable=structs.replace(FREEZER, name="chest", identity="chest#2")))
    past = archive.history("home")
    assert [variable.name for variable in past.variables()] == ["chest"]
    assert [point.mean for point in past.course("chest").points] == [1] * 4 + [2] * 4 + [3] * 4
    assert len(past.incidents(variable="chest")) == 1


def test_an_escalated_incident_and_the_one_that_follows_are_one(archive):
    critical = {"follows": "home/10/0", "severity": "critical", "kind": "limit"}
    write(archive, incident(10, 9, 10, reason="escalated"), incident(15, 9, 17, **critical), incident(90, 40))
    past = archive.history("home")
    still_open, over = past.incidents()
    assert (still_open.ended, still_open.closing) == (None, None)
    assert (over.started, over.ended, over.opening.severity, over.closing.reason) == (
        hour(9),
        hour(17),
        "critical",
        "recovered",
    )
    assert past.incident("home/10/0") == past.incident("home/15/0") == over
    assert past.incidents(since=hour(18)) == [still_open]
    assert past.incidents(until=hour(18)) == [over]


def test_a_resolution_stands_for_an_opening_that_the_topic_has_lost(archive):
    write(archive, list(incident(10, 9, 17))[1:])
    [found] = archive.history("home").incidents()
    assert (found.opening.state, found.started, found.ended) == ("open", hour(9), hour(17))


def test_shifts_of_different_sensors_stay_apart_and_one_sensors_stay_together(archive):
    names = [(), ("a",), ("a",), ("b",), (), ("a",), ("c", "a"), ("a",)]
    write(archive, (window(day, *each) for day, each in enumerate(names)))
    found = [(s.names[0], [w.window for w in s.windows], s.ongoing) for s in archive.history("home").shifts()]
    assert found == [("c", [6], False), ("a", [5, 7], True), ("b", [3], False), ("a", [1, 2], False)]


def test_nothing_from_before_the_earliest_date_can_be_read(archive):
    old = Description("old", "old")
    status = KeyStatus(key="home", time=hour(72), incidents=list(incident(7, 20)), shift=window(1, "freezer"))
    write(archive, courses([1] * 144), courses([1] * 4, variable=old), [status])
    write(archive, incident(1, 2, 3), incident(7, 20), incident(20, 50, 51))
    write(archive, [window(1, "freezer"), window(2, "freezer"), told("away", 5), told("back", 60)])
    past = archive.history("home", earliest=hour(30.2))
    assert past.course("freezer", since=hour(0)).points[0].time == hour(30.5)
    assert past.course("old") is None
    assert [each.started for each in past.incidents(since=hour(0))] == [hour(50)]
    assert past.incident("home/1/0") is past.incident("home/7/0") is None
    assert (
        [each.started for each in past.shifts()]
        == [each.window_start for each in past.windows()]
        == [hour(48)]
    )
    assert [each.receipt.command.command for each in past.commands()] == ["back"]
    assert (past.status().incidents, past.status().shift) == ([], None)


@pytest.mark.parametrize("seed", range(3))
def test_repeats_and_the_size_of_batches_change_nothing(archive, tmp_path, seed):
    rng = random.Random(seed)
    values = [rng.choice([np.nan, rng.uniform(-20, 5)]) for _ in range(120)]
    records = [*courses(values), *incident(1, 2, 3), told("away", 5), *incident(9, 30), window(0, "freezer")]
    with Archive(tmp_path / "once.sqlite") as once:
        write(once, records)
        done = 0
        while done < len(records):
            start, done = max(0, done - rng.randrange(8)), done + rng.randrange(1, 8)
            write(archive, records[start:done])
        write(archive, list(incident(1, 2, 3))[:1])
        assert contents(archive) == contents(once) != {}


def test_users_text_stays_text(archive):
    key, name = "x'); DROP TABLE days; --%s", "a\0b %(c)s :d"
    write(
        archive,
        courses([1] * 4, key=key, variable=Description(name, name)),
        incident(1, 0, key=key, name=name),
    )
    write(archive, courses([2] * 4, 2, key=key, variable=Description(name, name)))
    assert len(archive.history(key).course(name).points) == 8
    assert archive.history(key).incidents()[0].names == [name]


def test_a_record_that_cannot_be_stored_holds_up_no_other(archive, caplog):
    [good] = courses([1] * 4)
    bad = [
        structs.replace(good, start=PERIOD << 40),
        structs.replace(good, key="mars", timezone="Mars/Olympus"),
        *incident(1 << 70, 0),
    ]
    write(archive, [*incident(1, 0), *bad, good])
    assert list(contents(archive)) == ["home"]
    assert (
        len(archive.history("home").incidents()),
        len(archive.history("home").course("freezer").points),
    ) == (1, 4)
    assert caplog.text.count("left out of the archive") == 3


def test_a_new_archive_may_be_opened_by_many_at_once(tmp_path):
    def open_it(place):
        with Archive(place) as own:
            return own.live

    with ThreadPoolExecutor(6) as pool:
        for number in range(12):
            assert all(pool.map(open_it, [tmp_path / f"{number}.sqlite"] * 6))


def test_writers_and_readers_can_share_an_archive(place):
    def work(number):
        with Archive(place) as own:
            write(own, courses([number] * 4, first_hour=2 * number))
            return len(own.history("home").course("freezer").points)

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(work, range(8))) == 32


def test_a_failed_write_keeps_its_records_for_the_next(archive):
    writer = Writer(archive)
    writer.extend(incident(1, 2, 3))
    with archive.writing() as connection:
        connection.exec_driver_sql("ALTER TABLE incidents RENAME TO elsewhere")
    with pytest.raises(ArchiveError, match="incidents"):
        writer.flush()
    assert archive.homes() == []
    with archive.writing() as connection:
        connection.exec_driver_sql("ALTER TABLE elsewhere RENAME TO incidents")
    writer.flush()
    assert len(archive.history("home").incidents()) == 1


@pytest.mark.server
def test_postgresql_shows_the_points_as_rows(database):
    with Archive(database) as archive:
        write(
            archive,
            courses([-18, np.nan, -17, np.nan], 2),
            courses([0, 1, 1, 0], variable=door("shut", "open")),
        )
    with psycopg.connect(database) as connection:
        query = "SELECT time, mean, low, state FROM points WHERE key = 'home' AND variable = %s ORDER BY time"
        assert connection.execute(query, ["freezer"]).fetchall() == [
            (hour(2), -18, -20, None),
            (hour(3), -17, -19, None),
        ]
        assert [row[3] for row in connection.execute(query, ["door"])] == ["shut", "open", "open", "shut"]


@pytest.mark.server
def test_the_queries_in_the_docs_work(database):
    page = (Path(__file__).parents[2] / "docs" / "history.md").read_text(encoding="utf-8")
    chart, coldest = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    with Archive(database) as archive:
        write(
            archive,
            courses([-18] * 4),
            courses([15] * 4, key="cold", variable=Description("a", "a", sensor_class="room")),
        )
    with psycopg.connect(database) as connection:
        span = "time BETWEEN '2026-03-02T00:10:00Z' AND '2026-03-02T00:40:00Z'"
        assert connection.execute(chart.replace("$__timeFilter(time)", span)).fetchall() == [
            (hour(0.5), -18, -20, -16)
        ]
        assert connection.execute(coldest).fetchall() == [("cold", 15)]


@pytest.mark.server
def test_a_wrong_url_names_the_cause_and_not_the_password(postgresql):
    with pytest.raises(ArchiveError, match='"absent" does not exist') as raised:
        Archive(postgresql.replace("redwatch@", "redwatch:hunter2@").removesuffix("postgres") + "absent")
    assert "hunter2" not in str(raised.value)


def test_a_file_that_is_no_archive_is_refused_and_left_alone(tmp_path):
    (file := tmp_path / "archive.sqlite").write_text("time,value\n" * 100)
    with pytest.raises(ArchiveError, match="not a database"):
        Archive(file)
    assert file.read_text() == "time,value\n" * 100
    with pytest.raises(ArchiveError, match="no archive in"):
        Archive.in_folder(tmp_path / "absent", create=False)
    assert not (tmp_path / "absent").exists()
