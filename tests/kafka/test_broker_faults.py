"""The broker, the topics and the group change under the worker."""

import asyncio
import time

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions

from deploy.local.kafka import LocalKafka
from pipeline.kafka import cluster
from pipeline.kafka.errors import SourcesChanged
from pipeline.kafka.peek import peek
from pipeline.kafka.sources import Sources
from pipeline.settings import Settings
from tests.kafka.harness import Pipeline, homes, parts


def configure(pipeline, topic, name, value):
    change = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[change])
    pipeline.admin.incremental_alter_configs([resource])[resource].result()


def config(pipeline, topic, name):
    resource = ConfigResource("topic", topic)
    return pipeline.admin.describe_configs([resource])[resource].result()[name].value


def on_source(pipeline):
    records = peek(Settings(broker=pipeline.broker, topic=(pipeline.source,)), None)
    return [(record.key.decode(), record.payload.decode()) for record in records]


def test_the_broker_restarts(java, tmp_path):
    messages = homes(900)
    before, during, after = parts(messages, 3)
    with LocalKafka(tmp_path / "kafka") as broker, Pipeline(broker.address, tmp_path) as pipeline:
        worker = pipeline.start(kafka_session_timeout="10s")
        pipeline.send(before)
        pipeline.collect(lambda: pipeline.densities == len(before))
        pipeline.send(during)
        broker.stop()
        worker.wait_until(lambda: worker.get("/readyz")[0] == 503)
        assert worker.get("/healthz")[0] == 200
        broker.start()
        pipeline.send(after)
        pipeline.assert_publishes(pipeline.replay(messages))
        worker.wait_until(worker.ready)

        broker.stop()
        worker.process.terminate()
        assert "the last checkpoint timed out" in worker.last_words(1)
        assert "stopping: the broker has 25 s" in worker.output()


@pytest.mark.parametrize(
    ("refusing", "read_from"),
    [("readings", "-in"), ("density", ".readings"), ("models", ".readings"), ("histories", ".windows")],
)
def test_nothing_is_committed_past_a_refused_write(pipeline, refusing, read_from):
    messages = homes(600)
    before, after = parts(messages, 2)
    pipeline.process(before)
    topic, upstream = f"{pipeline.name}.{refusing}", pipeline.name + read_from
    configure(pipeline, topic, "max.message.bytes", 1000)
    pipeline.wait(lambda: config(pipeline, topic, "max.message.bytes") == "1000")
    pipeline.send(after)
    assert f"the broker refused a write to {topic}" in pipeline.start().last_words(1)
    assert pipeline.committed(upstream) < pipeline.length(upstream)
    configure(pipeline, topic, "max.message.bytes", 1_048_588)
    pipeline.start()
    pipeline.assert_publishes(pipeline.replay(messages))


def test_aborted_transactions_are_not_read_and_their_gaps_lose_nothing(pipeline):
    messages = homes(600)
    worker = pipeline.start()
    options = {"transactional.id": pipeline.name, "partitioner": "murmur2"}
    producer = Producer(pipeline.client | options)
    producer.init_transactions(60)
    for part in parts(messages, 20):
        for batch, end in (
            (homes(5, seed=9), producer.abort_transaction),
            (part, producer.commit_transaction),
        ):
            producer.begin_transaction()
            for key, payload in batch:
                producer.produce(pipeline.source, payload, key)
            producer.flush(30)
            end(60)
    pipeline.assert_publishes(pipeline.replay(messages))
    assert "deleted" not in worker.output()


def test_offsets_lost_to_retention_are_counted_and_passed_over(pipeline):
    before, lost, after = parts(homes(900), 3)
    pipeline.process(before)
    pipeline.send(lost)
    everything = [TopicPartition(pipeline.source, p, -1) for p in pipeline.partitions(pipeline.source)]
    for deletion in pipeline.admin.delete_records(everything).values():
        deletion.result()
    pipeline.send(after)
    worker = pipeline.start()
    pipeline.assert_publishes(pipeline.replay(before + after))
    assert worker.metric("redwatch_lost_records_total", topic=pipeline.source) == len(lost)
    assert "were deleted before they were read" in worker.output()


def test_compacted_input_and_a_compacted_changelog(pipeline):
    first, second, thinned, after = parts(homes(1200), 4)
    models = f"{pipeline.name}.models"
    pipeline.process(first)
    configure(pipeline, models, "max.compaction.lag.ms", 100)
    pipeline.process(second)
    pipeline.process(thinned[:6])
    pipeline.wait(lambda: len(pipeline.records("models")) < pipeline.length(models))

    configure(pipeline, pipeline.source, "max.compaction.lag.ms", 100)
    configure(pipeline, pipeline.source, "cleanup.policy", "compact")
    pipeline.send(thinned[6:-6])
    time.sleep(1)
    pipeline.send(thinned[-6:])  # closes the segment, which can then be compacted
    pipeline.wait(lambda: len(on_source(pipeline)) == 12)
    configure(pipeline, pipeline.source, "cleanup.policy", "delete")
    pipeline.wait(lambda: config(pipeline, pipeline.source, "cleanup.policy") == "delete")
    pipeline.send(after)
    pipeline.start()
    pipeline.assert_publishes(pipeline.replay(first + second + thinned[:6] + thinned[-12:] + after))


@pytest.mark.parametrize("fault", [None, "no-topic-ids"])
@pytest.mark.parametrize("running", [True, False])
def test_a_recreated_input_topic_is_read_from_its_start(pipeline, running, fault):
    messages = homes(500)
    before, after = messages[:1200], messages[1200:]
    worker = pipeline.start(fault=fault)
    pipeline.send(before)
    pipeline.collect(lambda: pipeline.densities == len(before))
    if not running:
        assert worker.stop() == 0
    pipeline.admin.delete_topics([pipeline.source])[pipeline.source].result()
    pipeline.create_topic(pipeline.source, 2)
    pipeline.send(after)
    if not running:
        pipeline.start(fault=fault)
    pipeline.assert_publishes(pipeline.replay(messages))


def test_a_topic_with_fewer_partitions_was_recreated_even_if_it_has_no_id(pipeline, monkeypatch):
    facts = cluster.TopicFacts
    monkeypatch.setattr(cluster, "TopicFacts", lambda _, partitions: facts("", partitions))
    settings = Settings(broker=pipeline.broker, topic=(pipeline.source,))
    sources = Sources(settings, cluster.Cluster(settings))
    pipeline.admin.delete_topics([pipeline.source])[pipeline.source].result()
    pipeline.create_topic(pipeline.source, 2)
    with pytest.raises(SourcesChanged, match="was recreated"):
        asyncio.run(sources.confirm())


def test_a_topic_that_gains_an_id_is_not_read_on_under_its_old_name(pipeline, monkeypatch):
    facts, settings = cluster.TopicFacts, Settings(broker=pipeline.broker, topic=(pipeline.source,))
    with monkeypatch.context() as before_the_upgrade:
        before_the_upgrade.setattr(cluster, "TopicFacts", lambda _, partitions: facts("", partitions))
        sources = Sources(settings, cluster.Cluster(settings))
    with pytest.raises(SourcesChanged):
        asyncio.run(sources.confirm())


def test_a_commit_to_a_partition_that_is_gone_does_not_hang_the_worker(pipeline):
    messages = homes(100)
    pipeline.send(messages)
    worker = pipeline.start(fault="late-commit")
    worker.wait_until(lambda: "committing late" in worker.output())
    pipeline.assert_publishes(pipeline.replay(messages))
    assert worker.stop(60) == 0
    assert pipeline.committed(pipeline.source) == len(messages)


@pytest.mark.parametrize("fault", [None, "no-topic-ids"])
def test_a_deleted_group_learns_nothing_twice(pipeline, fault):
    messages = homes(600)
    before, after = parts(messages, 2)
    pipeline.process(before, fault=fault)
    pipeline.admin.delete_consumer_groups([pipeline.name])[pipeline.name].result()
    pipeline.send(after)
    pipeline.start(fault=fault)
    pipeline.assert_publishes(pipeline.replay(messages))
    assert pipeline.repeats() == 0


def test_partitions_added_to_a_source_move_keys_but_not_their_models(pipeline):
    messages = homes(600)
    before, after = parts(messages, 2)
    pipeline.start()
    pipeline.send(before)
    pipeline.collect(lambda: pipeline.densities == len(before))
    pipeline.admin.create_partitions([NewPartitions(pipeline.source, 7)])[pipeline.source].result()
    pipeline.wait(lambda: len(pipeline.partitions(pipeline.source)) == 7)
    pipeline.send(after)
    pipeline.assert_publishes(pipeline.replay(messages))


def test_partitions_added_to_internal_topics_stop_the_worker(pipeline):
    pipeline.process(homes(10))
    for kinds, words in (
        (["readings"], "equal numbers"),
        (["windows", "models", "histories", "notices", "groups"], "were added"),
    ):
        for topic in (f"{pipeline.name}.{kind}" for kind in kinds):
            pipeline.admin.create_partitions([NewPartitions(topic, 7)])[topic].result()
            pipeline.wait(lambda topic=topic: len(pipeline.partitions(topic)) == 7)
        assert words in pipeline.start().last_words(1)


def test_a_changelog_without_compaction_is_refused(pipeline):
    pipeline.create_topic(f"{pipeline.name}.models", 3)
    assert "cleanup.policy=delete" in pipeline.start().last_words(1)


def test_created_topics_follow_the_settings(pipeline, tmp_path):
    assert "replication factor" in pipeline.start(kafka_replication=3).last_words(1).lower()
    missing = f"{pipeline.name}-new"
    settings = {"kafka_retention": "2h", "kafka_partitions": 5, "kafka_create_source_topics": "true"}
    (file := tmp_path / "redwatch.toml").write_text(
        '[kafka.topic_config]\nall = { "segment.ms" = 14400000 }\nstatus = { "segment.bytes" = "" }\n'
    )
    worker = pipeline.start("--topic", missing, "--config", file, **settings)
    worker.wait_until(worker.ready)
    assert config(pipeline, f"{pipeline.name}.density", "retention.ms") == "7200000"
    assert config(pipeline, f"{pipeline.name}.models", "cleanup.policy") == "compact"
    assert config(pipeline, f"{pipeline.name}.models", "segment.ms") == "14400000"
    assert (
        int(config(pipeline, f"{pipeline.name}.models", "segment.bytes")) == 52_428_800
    )  # Confluent's least
    assert int(config(pipeline, f"{pipeline.name}.status", "segment.bytes")) == 1 << 30
    assert [len(pipeline.partitions(topic)) for topic in (missing, f"{pipeline.name}.models")] == [5, 5]
