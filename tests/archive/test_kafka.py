"""An archive that is filled from a real worker's topics equals a replay's."""

import json

import pytest

from pipeline.archive import Archive
from pipeline.kafka.archiver import Archiver, filled_archive
from pipeline.settings.archive import ArchiveSettings
from tests.archive.records import contents, tables_with_rows
from tests.forked import REDWATCH, ForkedServer
from tests.kafka.harness import Pipeline, environment, homes, redwatch

MESSAGES = homes(1297, keys=2)


@pytest.fixture(scope="module")
def published(kafka, tmp_path_factory):
    """A pipeline whose worker has seen two homes through, and what a replay archives of them."""
    with Pipeline(kafka.address, tmp_path_factory.mktemp("pipeline")) as pipeline:
        events = pipeline.replay(MESSAGES)
        pipeline.send(MESSAGES)
        pipeline.start()
        pipeline.assert_publishes(events)
        with Archive.in_folder(pipeline.folder / "replay") as replayed:
            expected = contents(replayed)
        for _, _, _, series in expected.values():
            for each in series:
                each.points.pop()  # the last reading begins two hours that have not passed
        assert expected["home-0"][0]
        yield pipeline, expected


def flags(pipeline):
    return "--broker", pipeline.broker, "--name", pipeline.name


def test_filling_can_stop_anywhere_be_shared_and_be_repeated(published, archive, monkeypatch):
    pipeline, expected = published
    monkeypatch.setattr("pipeline.kafka.archiver._RECORDS_A_WRITE", 25)
    with Archiver(pipeline.settings, archive) as slow:
        for _ in range(3):
            with Archiver(pipeline.settings, archive) as brief:
                pipeline.wait(lambda: brief.poll(0.2))
        assert {} != contents(archive) != expected
        slow.catch_up()
    assert contents(archive) == expected
    with archive.writing() as connection:
        connection.exec_driver_sql("DELETE FROM offsets")
    with Archiver(pipeline.settings, archive) as again:
        again.catch_up()
    assert contents(archive) == expected


def test_history_needs_no_archive_while_the_topics_hold_it(published):
    pipeline, _ = published
    live, replayed = (
        redwatch("history", "home-0", "--json", *where)
        for where in (flags(pipeline), ("--data", pipeline.folder / "replay"))
    )
    assert (live.stdout, live.returncode) == (replayed.stdout, 0)
    assert json.loads(live.stdout.splitlines()[0])["key"] == "home-0"


def test_a_process_that_runs_on_keeps_its_own_archive_filled(published, tmp_path):
    pipeline, expected = published
    with filled_archive(pipeline.settings.changed(archive=ArchiveSettings(folder=str(tmp_path)))) as archive:
        pipeline.wait(lambda: contents(archive) == expected)


def test_the_command_outlasts_junk_and_a_database_fault_and_then_forgets(published, database, tmp_path):
    pipeline, expected = published
    pipeline.send([("home-0", b"\xc1 junk")], f"{pipeline.name}.courses", 0)
    command = [*REDWATCH, "archive", *flags(pipeline)]
    with (
        Archive(database) as archive,
        ForkedServer(command, tmp_path / "log", environment({"archive_url": database})) as server,
    ):
        server.wait_until(
            lambda: contents(archive) == expected and "left out of the archive" in server.output()
        )
        assert (
            "It alerted"
            in redwatch("why", "home-0", "a", "--at", "2026-01-07T06:00", archive_url=database).stdout
        )
        with archive.writing() as connection:
            connection.exec_driver_sql("ALTER TABLE offsets RENAME TO elsewhere")
        pipeline.send(
            [(key, json.dumps({"key": key, "command": "forget"})) for key in expected],
            f"{pipeline.name}.control",
        )
        server.wait_until(lambda: "trying again" in server.output())
        with archive.writing() as connection:
            connection.exec_driver_sql("ALTER TABLE elsewhere RENAME TO offsets")
        server.wait_until(lambda: tables_with_rows(archive) == {"archive", "forgotten", "offsets"})
        assert server.stop() == 0
    # The topics still hold what was forgotten, and it must not come back from them.
    assert redwatch("archive", "--once", "--data", tmp_path, *flags(pipeline)).returncode == 0
    with Archive.in_folder(tmp_path) as afresh:
        assert tables_with_rows(afresh) == {"archive", "forgotten", "offsets"}
