"""A pipeline grows by a backup and a restore."""

import signal
import time

from pipeline.engine import unseal
from pipeline.engine.backup import read_key
from pipeline.engine.stored import Offsets
from tests.kafka.harness import Pipeline, home_assistant, homes, parts, redwatch


def test_a_backup_of_4_partitions_carries_on_in_16(pipeline, tmp_path):
    flat, joined = homes(1200), home_assistant(hours=24)
    expected = pipeline.replay(flat + joined)
    first, second, third, last = (a + b for a, b in zip(parts(flat, 4), parts(joined, 4), strict=True))
    # What is backed up has snapshots, journals, held readings, and readings between the stages.
    worker = pipeline.start(fault="never-fold", kafka_partitions=4, kafka_idle_timeout="1h")
    for part in (first, second):
        pipeline.send(part)
        pipeline.wait(lambda: pipeline.committed(pipeline.source) == pipeline.length(pipeline.source))
        length = pipeline.length(f"{pipeline.name}.readings")
        pipeline.wait(lambda length=length: pipeline.committed(f"{pipeline.name}.readings") >= length)
    assert worker.metric("redwatch_held_readings")
    worker.kill()
    pipeline.send(third)
    worker = pipeline.start(kafka_checkpoint_every="1h", kafka_idle_timeout="1h")
    pipeline.wait(lambda: pipeline.committed(pipeline.source) == pipeline.length(pipeline.source))
    file, broker = tmp_path / "fleet.backup", ("--broker", pipeline.broker)
    done = redwatch("backup", file, *broker, "--name", pipeline.name)
    assert done.stdout.startswith("Saved 7 keys"), done.stderr
    worker.process.send_signal(signal.SIGKILL)
    pipeline.drain()

    (tmp_path / "grown").mkdir()
    with Pipeline(pipeline.broker, tmp_path / "grown") as grown:
        grown.source, grown.copies = pipeline.source, pipeline.copies
        (cut := tmp_path / "cut.backup").write_bytes(file.read_bytes()[:-1000])
        done = redwatch("restore", cut, *broker, "--name", grown.name)
        assert (done.returncode, "cut short" in done.stderr) == (2, True)
        done = redwatch("restore", file, *broker, "--name", grown.name, "--partitions", 16)
        assert (
            done.stdout
            == f"Restored 7 keys to {grown.name}, on 16 partitions; it carries on in {grown.source}\n"
        )
        assert "a new --name" in redwatch("restore", file, *broker, "--name", grown.name).stderr
        grown.send(last)
        worker = grown.start(kafka_idle_timeout="2s")
        grown.assert_publishes(expected)
        assert worker.metric("redwatch_messages_total") == len(last)
        assert "`partitions` is 3, but" in worker.output()


def test_a_backup_moves_homes_to_one_process_and_back(pipeline, tmp_path):
    messages = homes(1200, keys=2)
    expected, (first, last) = pipeline.replay(messages), parts(messages, 2)
    broker, data = ("--broker", pipeline.broker), ("--data", tmp_path / "data")
    there, back = tmp_path / "there.backup", tmp_path / "back.backup"
    # With no checkpoint, what it has read is still between the stages.
    pipeline.send(first)
    worker = pipeline.start(kafka_checkpoint_every="1h")
    pipeline.wait(lambda: pipeline.committed(pipeline.source) == pipeline.length(pipeline.source))
    pipeline.collect(lambda: pipeline.densities >= len(first))
    assert redwatch("backup", there, *broker, "--name", pipeline.name).returncode == 0
    assert worker.stop(60) == 0
    pipeline.drain()
    assert redwatch("restore", there, *data, window="6h").stdout.startswith("Restored 2 keys")
    assert redwatch("backup", back, *data).returncode == 0
    sealed_offsets = unseal(read_key(back.read_bytes(), "home-0").keys[0].stream.sealed_offsets, Offsets)
    assert sealed_offsets.heard_at / 1000 > time.time() - 3600, "or a worker would expire it at once"

    (tmp_path / "again").mkdir()
    with Pipeline(pipeline.broker, tmp_path / "again") as again:
        again.copies = pipeline.copies
        assert redwatch("restore", back, *broker, "--name", again.name, "--partitions", 3).returncode == 0
        again.send(last)
        again.start()
        again.assert_publishes(expected)
