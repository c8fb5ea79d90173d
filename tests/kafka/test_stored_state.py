"""Snapshots that are damaged, too new, or made under other settings."""

import gzip
from pathlib import Path

import cramjam
import pytest
from msgspec import msgpack

from pipeline.kafka.shard import Piece
from tests.kafka.harness import homes, identity, parts

RELEASED_FORMATS = [1, 2, 3]


def rewrite_snapshot(pipeline, key, change):
    record = [r for r in pipeline.records("models") if r.key.startswith(f"{key}|".encode())][-1]
    part = msgpack.decode(record.payload, type=Piece)
    part.body = change(bytes(cramjam.zstd.decompress(part.body)))
    pipeline.send([(record.key, msgpack.encode(part))], topic=record.topic, partition=record.partition)


@pytest.mark.parametrize("version", RELEASED_FORMATS)
def test_what_every_released_format_stored_still_opens_whole(pipeline, version):
    recorded = msgpack.decode(
        gzip.decompress(Path(__file__).with_name(f"format_{version}.msgpack.gz").read_bytes())
    )
    for kind, records in recorded["topics"].items():
        policy = "compact" if kind in ("models", "histories") else "delete"
        pipeline.create_topic(f"{pipeline.name}.{kind}", 1, **{"cleanup.policy": policy})
        pipeline.send(records, topic=f"{pipeline.name}.{kind}")
    expected = {identity(kind, event): event for kind, event in recorded["events"]}
    assert {name[0] for name in expected} == {"density", "anomalies", "shifts"}
    pipeline.start()
    pipeline.collect(lambda: expected.keys() <= pipeline.copies.keys())
    assert pipeline.rejected() == []
    for name, event in expected.items():
        if name[0] != "anomalies":  # a later release may end an incident sooner
            assert pipeline.copies[name][0].get("time") == event.get("time")
        if event.get("p_value") is not None:
            assert pipeline.copies[name][0]["p_value"] is not None
        # A later release may score a little differently, but not as a model that has forgotten.
        for field in event.keys() & {"dimensions", "log_density", "n"}:
            assert pipeline.copies[name][0][field] == pytest.approx(event[field], rel=0.1, abs=0.1)


def test_a_damaged_snapshot_stops_the_worker_until_it_is_told_to_discard_it(pipeline):
    messages = homes(600, keys=2)
    before, after = parts(messages, 2)
    pipeline.process(before)
    rewrite_snapshot(pipeline, "home-1", lambda body: body[:500] + bytes([body[500] ^ 1]) + body[501:])
    message = pipeline.start().last_words(1)
    assert all(words in message for words in ("'home-1'", "damaged", "REDWATCH_KAFKA_DISCARD_DAMAGED"))

    worker = pipeline.process(after, kafka_discard_damaged="true")
    assert "'home-1'" in worker.output()
    expected = pipeline.replay(messages)
    assert {event["key"] for event, _ in pipeline.wrong(expected)} == {"home-1"}
    assert pipeline.copies["density", "home-1", 300][0]["log_density"] is None
    assert pipeline.repeats() == 0


def test_a_snapshot_from_a_newer_version_is_never_discarded(pipeline):
    pipeline.process(homes(50, keys=1))
    rewrite_snapshot(pipeline, "home-0", lambda body: body[:2] + b"\x00\x63" + body[4:])
    message = pipeline.start(kafka_discard_damaged="true").last_words(1)
    assert "a newer redwatch wrote it, in format 99" in message


def test_changed_settings_are_reported_and_keep_the_models(pipeline):
    messages = homes(900, keys=2)
    before, after = parts(messages, 2)
    pipeline.process(before)
    worker = pipeline.process(after, "--window", "12h", "--timezone", "Asia/Tokyo", model_landmarks=1)
    for name in ("window", "timezone", "model"):
        assert worker.output().count(f"the setting `{name}` has changed") == 1
    expected = pipeline.replay(messages)
    for seq in (450, 899):
        name = ("density", "home-0", seq)
        assert pipeline.copies[name][0]["log_density"] == expected[name]["log_density"]
    assert pipeline.repeats() == 0
