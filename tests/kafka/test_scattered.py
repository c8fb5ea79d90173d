"""One key whose messages are spread over several partitions."""

import json
from datetime import timedelta

from pipeline.kafka.topics import partition_of
from tests.kafka.harness import START, Pipeline, home_assistant, homes, parts, redwatch


def test_home_assistant_from_a_backlog_equals_its_replay(pipeline):
    messages = home_assistant(hours=240)
    pipeline.send(messages, codec="gzip")
    expected = pipeline.replay(messages)
    assert sum(name[0] == "density" for name in expected) > 14_000
    pipeline.start()
    pipeline.start()
    pipeline.assert_publishes(expected)


def test_a_backlog_of_more_readings_than_a_worker_may_hold_is_not_lateness(kafka, tmp_path):
    """Forty entities on twelve partitions, in gzip batches of which one fetch holds a whole partition.

    The worker's limits are a tenth of the real ones, so it may hold 50,000 readings.
    """
    count, messages = 64_000, []
    for number in range(count):
        entity, when = f"sensor.room_{number % 40}", (START + timedelta(seconds=number / 4)).isoformat()
        state = f'"state":"{number * 7919 % 997 / 10}","attributes":{{}},"last_changed":"{when}"'
        messages.append((entity, f'{{"entity_id":"{entity}",{state},"last_updated":"{when}"}}'))
    with Pipeline(kafka.address, tmp_path, partitions=12) as pipeline:
        pipeline.send(messages, codec="gzip")
        worker = pipeline.start(fault="small-holds", kafka_checkpoint_every="60s", kafka_idle_timeout="1s")
        held, taken = [0], [0]

        def is_through():
            assert worker.process.poll() is None, worker.output()
            held.append(worker.metric("redwatch_held_readings") or 0)
            taken.append(worker.metric("redwatch_messages_total") or taken[-1])
            return taken[-1] == count and max(held) > held[-1] == 0

        pipeline.wait(is_through, 300, lambda: taken[-1])
        assert max(held) < 30_000
        assert "released_early" not in worker.get("/metrics")[1]
        assert worker.metric("redwatch_irregular_readings_total", reason="late") is None
        pipeline.collect(lambda: pipeline.densities >= count // 4 // 60 - 2)


def test_home_assistant_live_equals_its_replay_with_a_partition_hours_ahead_and_a_kill(pipeline):
    messages = home_assistant(hours=24)
    expected = pipeline.replay(messages)
    first = pipeline.start(kafka_idle_timeout="1h")
    first.wait_until(first.ready)
    for start in range(0, 1000, 100):
        pipeline.send(messages[start : start + 100], codec="gzip")
    pipeline.collect(lambda: pipeline.densities > 100)
    ahead = [message for message in messages[1000:] if partition_of(message[0], 3) == 0]
    pipeline.send(ahead, codec="gzip")
    first.wait_until(lambda: first.metric("redwatch_held_readings") >= len(ahead))
    saved = first.metric("redwatch_checkpoint_bytes_total")
    first.wait_until(lambda: first.metric("redwatch_checkpoint_bytes_total") > saved)
    first.kill()
    pipeline.send([message for message in messages[1000:] if partition_of(message[0], 3)], codec="gzip")
    pipeline.start()
    pipeline.assert_publishes(expected)


def test_a_history_download_and_then_live_messages_feed_one_model(pipeline, tmp_path):
    messages = home_assistant(hours=24)
    states = sorted((json.loads(payload) for _, payload in messages[:2000]), key=lambda s: s["entity_id"])
    rows = "".join(f"{s['entity_id']},{s['state']},{s['last_changed']}\n" for s in states)
    download = tmp_path / "history.csv"
    download.write_text(f"entity_id,state,last_changed\n{rows}")
    place = ("--broker", pipeline.broker, "--topic", pipeline.source)
    assert redwatch("send", download, *place, "--stream", pipeline.source).returncode == 0
    pipeline.send(messages[2000:], codec="gzip")
    pipeline.start()
    pipeline.assert_publishes(pipeline.replay(messages))


def test_whole_instances_without_a_key_come_out_in_time_order_from_a_backlog(pipeline):
    messages = [(None, payload) for _, payload in homes(900, keys=1)]
    for partition in range(3):
        pipeline.send(messages[partition::3], partition=partition)
    pipeline.start()
    pipeline.assert_publishes(pipeline.replay(messages))


def test_a_well_keyed_stream_that_once_moved_partition_comes_out_in_time_order(pipeline):
    messages = homes(900, keys=1)
    for partition, part in zip((2, 0, 1), parts(messages, 3), strict=True):
        pipeline.send(part, partition=partition)
    pipeline.start()
    pipeline.assert_publishes(pipeline.replay(messages))
