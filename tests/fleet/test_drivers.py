"""Simulated flats through a replay, and through Kafka, Prometheus and Alertmanager to a phone."""

import json
import time
from contextlib import ExitStack
from itertools import chain

import pytest
from click.testing import CliRunner

from deploy.local.monitoring import ALERTMANAGER, alertmanager, prometheus
from pipeline.cli import main
from pipeline.events import moment
from pipeline.kafka.follower import FleetFollower
from pipeline.records import DAY, HOUR
from pipeline.simulate.street import COLD_FLAT, STEP, street
from tests.deploy.phone import phone
from tests.kafka.harness import Pipeline
from tests.support import need

GROUPS = """
[fleet]
group_by = ["block"]
[[rule]]
match = "{block}/*"
key_labels = { block = "{block}" }
"""


def messages(end, outage, flats=12, cut=8, block="north", seed=0):
    rounds = street(end - 17 * DAY, end - STEP + 1, flats, cut, outage, seed)
    return [(f"{block}/{r.key}", {"time": moment(r.time).isoformat(), **r.values}) for r in chain(*rounds)]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.slow
def test_a_replay_finds_each_groups_outbreaks_whatever_the_order_of_its_keys(tmp_path):
    end = 20_454 * DAY
    lost = moment(end - DAY).isoformat(), moment(end - 12 * HOUR).isoformat()
    rows = messages(end, range(end - 40 * HOUR, end - 31 * HOUR))
    rows += [
        row for row in messages(end, range(0), 6, 0, "south", 1) if not lost[0] < row[1]["time"] < lost[1]
    ]
    (tmp_path / "groups.toml").write_text(GROUPS)
    for name, order in (("time", lambda row: row[1]["time"]), ("key", lambda row: row[0][::-1])):
        lines = (json.dumps({"key": key, **fields}) + "\n" for key, fields in sorted(rows, key=order))
        (tmp_path / "in.jsonl").write_text("".join(lines))
        flags = ("--out", tmp_path / name, "--config", tmp_path / "groups.toml", "--no-report")
        assert "2 outbreaks" in run("replay", tmp_path / "in.jsonl", *flags).output
    for name in ("outbreaks.jsonl", "fleet.jsonl"):
        assert (tmp_path / "time" / name).read_text() == (tmp_path / "key" / name).read_text()
    events = map(json.loads, (tmp_path / "key/outbreaks.jsonl").read_text().splitlines())
    assert [(e["group"], e["change"], e["keys"], e["of"]) for e in events if e["state"] == "resolved"] == [
        ("north", "fallen", 8, 12),
        ("south", "silent", 6, 6),
    ]
    shown = run("fleet", "--data", tmp_path / "key", "--group", "north").output
    assert "Room temperature has fallen in 8 of 12 homes" in shown
    assert (
        next(line for line in shown.splitlines() if "stands out" in line).split()[0] == f"north/{COLD_FLAT}"
    )
    missing = run("fleet", "--data", tmp_path / "key", "--group", "nort")
    assert (missing.exit_code, "did you mean 'north'" in missing.output) == (1, True)


@pytest.mark.parametrize(("flags", "words"), [((), "needs --broker"), (("--data", "absent"), "cannot read")])
def test_wrong_use_is_named(flags, words):
    done = run("fleet", *flags)
    assert (done.exit_code, words in done.output) == (2, True)


def test_an_outbreak_pages_once_beside_a_leak_and_outlives_a_kill_and_a_rebalance(kafka, tmp_path):
    for program in ("prometheus", ALERTMANAGER):
        need(program, "paging")
    now = int(time.time()) * 1000
    rows = messages(now + DAY, range(now - 9 * HOUR, now))
    (tmp_path / "groups.toml").write_text(GROUPS)

    def between(start, end):
        span = moment(start).isoformat(), moment(end).isoformat()
        return [(key, json.dumps(fields)) for key, fields in rows if span[0] <= fields["time"] < span[1]]

    with ExitStack() as running:
        enter = running.enter_context
        pipeline = enter(Pipeline(kafka.address, tmp_path, flags=("--config", tmp_path / "groups.toml")))
        pipeline.send(history := between(0, now - 9 * HOUR))
        first = pipeline.start()
        pipeline.collect(lambda: pipeline.densities >= len(history), 600)
        ntfy = enter(phone(tmp_path))
        alerts = enter(alertmanager(tmp_path, ntfy=ntfy.url))
        enter(prometheus(tmp_path, f"127.0.0.1:{first.port}", alerts))
        pipeline.send(between(now - 9 * HOUR, now))
        # A newly paired sensor, whose clock is two days behind.
        pipeline.send([("zigbee2mqtt/sink", json.dumps({"water_leak": True, "last_seen": now - 2 * DAY}))])
        first.wait_until(lambda: {"north", "sink"} <= {sent["title"] for sent in ntfy.messages()}, 90)
        time.sleep(5)
        sent = {message["title"]: message["message"] for message in ntfy.messages()}
        assert (len(ntfy.messages()), sent.keys()) == (2, {"north", "sink"}), str(
            [m["message"] for m in ntfy.messages()]
        )
        assert "Room temperature has fallen in 8 of 12 homes" in sent["north"]
        assert first.metric("redwatch_outbreak_active", group="north") == 1

        first.kill()
        second = pipeline.start()
        second.wait_until(lambda: second.metric("redwatch_outbreak_active", group="north") == 1)
        pipeline.send(between(now, now + 2 * HOUR))
        third = pipeline.start()
        third.wait_until(third.ready)
        pipeline.send(between(now + 2 * HOUR, now + DAY))
        pipeline.wait(lambda: b'"resolved"' in b"".join(r.payload for r in pipeline.records("outbreaks")))
        events = [
            json.loads(payload) for payload in dict.fromkeys(r.payload for r in pipeline.records("outbreaks"))
        ]
        assert [(event["id"], event["state"]) for event in events] == [
            (events[0]["id"], "open"),
            (events[0]["id"], "resolved"),
        ]
        assert events[1]["keys"] == 8
        follower = enter(FleetFollower(pipeline.settings))
        pipeline.wait(
            lambda: (follower.poll(0.2), status := follower.get("north")) and status and status.rankings
        )
        shown = run("fleet", "--broker", kafka.address, "--name", pipeline.name, "--group", "north", "--json")
        assert json.loads(shown.stdout)["rankings"][0]["homes"][0]["key"] == f"north/{COLD_FLAT}"
