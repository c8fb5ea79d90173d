"""Through a real broker: a live silence, an upgrade after a kill, and what `forget` erases."""

import json
import time
from datetime import UTC, datetime, timedelta

import cramjam
import pytest
from msgspec import msgpack

from pipeline.kafka.shard import Piece
from tests.kafka.harness import homes, redwatch


def anomalies(pipeline):
    pipeline.drain()
    return [copies[0] for name, copies in pipeline.copies.items() if name[0] == "anomalies"]


def history(key, until, days=3):
    times = (until - timedelta(minutes=10 * step) for step in reversed(range(days * 144)))
    return [(key, json.dumps({"time": at.isoformat(), "a": step % 7})) for step, at in enumerate(times)]


def test_a_silent_key_is_told_live_but_history_alone_is_no_silence(pipeline):
    def beat():
        pipeline.send([("alive", json.dumps({"a": time.time() % 7}))])
        time.sleep(0.5)

    pipeline.send(
        [
            message
            for key in ("gone", "too")
            for message in history(key, datetime.now(UTC) - timedelta(hours=5))
        ]
    )
    worker = pipeline.start()
    pipeline.collect(lambda: pipeline.densities >= 2 * 3 * 144)
    time.sleep(35)  # two sweeps
    assert anomalies(pipeline) == []

    pipeline.wait(lambda: beat() or len(anomalies(pipeline)) == 2)
    opened = {event["key"]: event for event in anomalies(pipeline)}
    assert {(e["kind"], e["state"], len(e["variables"])) for e in opened.values()} == {("silent", "open", 0)}
    assert opened["gone"]["summary"] == "Nothing has been heard from gone for 5 h"
    pipeline.wait(lambda: worker.metric("redwatch_anomaly_open", key="gone", kind="silent") == 1)

    worker.kill()
    pipeline.start()
    pipeline.send([("gone", json.dumps({"a": value})) for value in range(3)])
    pipeline.collect(lambda: ("anomalies", opened["gone"]["id"], "resolved") in pipeline.copies)
    assert len(anomalies(pipeline)) == 3
    assert all(copy == copies[0] for copies in pipeline.copies.values() for copy in copies)


@pytest.mark.parametrize("rows_saved", [900, 0])
def test_after_a_kill_other_rules_resolve_what_was_published_under_its_own_id(pipeline, rows_saved):
    messages = homes(1500, keys=4)
    saved, published = 4 * rows_saved, 4 * 1030
    if saved:
        pipeline.process(messages[:saved])
    pipeline.send(messages[saved:published])
    worker = pipeline.start(kafka_checkpoint_every="1h")
    pipeline.collect(lambda: pipeline.densities >= published)
    worker.kill()
    resolved = {event["id"] for event in anomalies(pipeline) if event["state"] == "resolved"}
    left_open = [event for event in anomalies(pipeline) if event["id"] not in resolved]
    assert {"home-0", "home-2"} <= {event["key"] for event in left_open}

    # One home's new rules find the fault at another time, and the other's never do.
    (config := pipeline.folder / "new.toml").write_text(
        '[keys."home-0".anomalies]\nincidents_per_week = 0.01\n[keys."home-2".anomalies]\nlearn_for = "28d"\n'
    )
    pipeline.process(messages[published:], "--config", config)
    events = anomalies(pipeline)
    assert all(pipeline.copies["anomalies", e["id"], "resolved"][0]["seq"] >= 1030 for e in left_open)
    of_the_fault = [e for e in events if e["state"] == "open" and 1000 <= e["seq"] < 1040]
    assert sorted(event["key"] for event in of_the_fault) == ["home-0", "home-2"]


def test_forget_erases_the_readings_at_once_and_says_when_the_rest_goes(pipeline):
    def holders():
        found = {
            kind
            for kind in ("readings", "windows")
            for r in pipeline.records(kind)
            if b"secret_" in r.payload
        }
        for kind in ("models", "histories"):
            for value in {record.key: record.payload for record in pipeline.records(kind)}.values():
                body = msgpack.decode(value, type=Piece).body if value else b""
                body = bytes(cramjam.zstd.decompress(body)) if value else body
                found |= {kind} if b"secret_" in body else set()
        return found

    messages = [
        (key, text.replace('"a"', '"secret_a"') if key == "home-0" else text) for key, text in homes(400)
    ]
    pipeline.send(messages[:1800])
    pipeline.start()
    pipeline.collect(lambda: pipeline.densities >= 1800)
    pipeline.wait(lambda: holders() == {"readings", "windows", "models", "histories"})
    pipeline.send(messages[1800:])
    pipeline.collect(lambda: pipeline.densities >= len(messages))

    done = redwatch("tell", "home-0", "forget", "--broker", pipeline.broker, "--name", pipeline.name)
    assert "published events expire by 2" in done.stdout, done.stdout + done.stderr
    pipeline.wait(lambda: holders() == set())
