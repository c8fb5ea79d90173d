"""`redwatch status` and `redwatch console` on Apache Kafka, with statuses made to order and no worker."""

import json
import os
import re
import uuid
from datetime import UTC, datetime
from types import SimpleNamespace

import msgspec
import pytest
from click.testing import CliRunner
from confluent_kafka import Producer

from deploy.local.monitoring import fetch
from pipeline.cli import main
from pipeline.fleet import GroupStatus, Outbreak, OutbreakEvent
from pipeline.kafka.cluster import Cluster
from pipeline.kafka.peek import peek
from pipeline.kafka.topics import Topics
from pipeline.settings import Settings
from pipeline.status import LeftOut
from tests.console.homes import FREEZER, NOW, SUMMARY, ask, home
from tests.forked import REDWATCH, ForkedServer


@pytest.fixture
def fleet(kafka):
    settings = Settings(broker=kafka.address, name=f"t{uuid.uuid4().hex[:8]}")
    topics = Topics.of(settings.name)
    Cluster(settings).ensure(
        {topic: {} for topic in (topics.status, topics.control, topics.rejected, topics.fleet)}, 3
    )
    producer = Producer({"bootstrap.servers": kafka.address, "partitioner": "murmur2_random", "log_level": 0})

    def write(key, value, topic=topics.status):
        producer.produce(topic, value and msgspec.json.encode(value), key)
        assert producer.flush(30) == 0

    left_out = [LeftOut(name="lamp", reason="past the limit")]
    write("cellar", home("cellar"))
    write("cellar", home("cellar", FREEZER, left_out=left_out))
    write("attic\x1b[2J", home("attic\x1b[2J", time=datetime.now(UTC)))
    write("sold", home("sold"))
    write("sold", None)
    write("stray", ["no status"])
    flags = ["--broker", kafka.address, "--name", settings.name]
    return SimpleNamespace(
        flags=flags, write=write, topics=topics, control=settings.changed(topic=(topics.control,))
    )


def status(*arguments):
    return CliRunner().invoke(main, ["status", *arguments])


def test_status_lists_every_key_with_the_most_pressing_first(fleet):
    done = status(*fleet.flags)
    _, first, second, _, total = done.stdout.splitlines()
    assert re.fullmatch(rf"cellar +incident .* ago +{SUMMARY}", first)
    assert second.split()[:2] == [r"attic\x1b[2J", "ok"]
    assert total == "2 keys: 1 incident, 1 ok; 0 workers running"
    assert "No worker is running" in done.stderr
    lines = status("--json", *fleet.flags).stdout.splitlines()
    assert [json.loads(line)["key"] for line in lines] == ["attic\x1b[2J", "cellar"]


def test_status_of_a_key_says_what_is_wrong_watched_and_left_out(fleet):
    text = status("cellar", *fleet.flags).stdout
    assert f"Incident cellar/720/0 (warning, since 12 Mar 2026, 00:00): {SUMMARY}" in text
    assert re.search(r"freezer +watched +-6.1 °C +-21 to -17 °C .* Freezer, outside", text)
    assert "Left out (past the limit): lamp" in text
    assert json.loads(status("cellar", "--json", *fleet.flags).stdout)["incidents"][0]["summary"] == SUMMARY


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["celar"], "did you mean 'cellar'?"),
        (["sold"], "no key"),
        ([""], "no key"),
        (["--name", "other"], "no topic"),
    ],
)
def test_status_of_what_is_not_there_fails_in_one_line(fleet, arguments, words):
    done = status(*fleet.flags, *arguments)
    assert (done.exit_code, done.stdout) == (1, "")
    assert words in done.stderr.splitlines()[-1]


def test_the_console_follows_the_topic_and_keeps_a_command_for_a_worker(fleet, tmp_path):
    command = [*REDWATCH, "console", "--port", 0, *fleet.flags]
    with ForkedServer(
        command, tmp_path / "console.log", os.environ | {"XDG_DATA_HOME": str(tmp_path)}
    ) as console:
        console.wait_until(lambda: "The console is at" in console.output())
        address = console.output().split()[-1].rstrip("/")
        assert re.findall(r"<h2><a href=../home\?key=(\w+)", fetch(address)) == ["cellar", "attic"]
        fleet.write("cellar", None)
        fleet.write("shed", home("shed", FREEZER))
        console.wait_until(
            lambda: re.findall(r"<h2><a href=../home\?key=(\w+)", fetch(address)) == ["shed", "attic"]
        )
        event = OutbreakEvent(
            id="o",
            group="all",
            time=NOW,
            state="open",
            started=NOW,
            keys=20,
            of=30,
            summary="",
            change="silent",
        )
        fleet.write(
            "all", GroupStatus(group="all", homes=30, outbreaks=[Outbreak(event=event)]), fleet.topics.fleet
        )
        console.wait_until(lambda: "Readings have stopped in 20 of 30 homes" in fetch(address))
        answer = ask(address, "POST", "/tell?key=shed&command=away", Origin=address)
        page = fetch(f"{address}/{answer.headers['Location'].removeprefix('./')}")
        assert "No worker is running" in page
        assert "no worker has answered yet" in page
        # No worker has made the topics that fill the archive.
        assert "The archive cannot be read" in fetch(f"{address}/timeline?key=shed")
        assert console.stop() == 0
    assert [json.loads(record.payload)["command"] for record in peek(fleet.control, None)] == ["away"]


@pytest.mark.parametrize(
    ("flags", "environment", "words"),
    [
        (["--host", "0.0.0.0"], {}, "needs a token"),
        (["--host", ""], {}, "needs a token"),
        ([], {"REDWATCH_CONSOLE_TOKEN": "short"}, "at least 16 characters"),
        ([], {"REDWATCH_CONSOLE_URL": "javascript:x"}, "must be an address"),
    ],
)
def test_an_unsafe_console_does_not_start(kafka, flags, environment, words):
    done = CliRunner().invoke(main, ["console", "--broker", kafka.address, *flags], env=environment)
    assert (done.exit_code, words in done.stderr) == (2, True)
