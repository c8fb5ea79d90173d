"""Workers on a real broker, and the events that they publish."""

import json
import os
import sys
import time
import urllib.error
import urllib.request
import uuid
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from deploy.local.process import free_port
from pipeline.kafka.peek import lengths, peek
from pipeline.kafka.topics import partition_of
from pipeline.settings import Settings
from tests.forked import REDWATCH, ForkedServer, run

FAULTY = [sys.executable, Path(__file__).with_name("faulty.py")]
IDENTITY = {"density": ("key", "seq"), "anomalies": ("id", "state"), "shifts": ("key", "window")}
START = datetime(2026, 1, 1, tzinfo=UTC)
QUICK = {"kafka_session_timeout": "3s", "kafka_checkpoint_every": "1s", "kafka_partitions": 3}


def homes(rows, keys=6, seed=0):
    """Flat messages every ten minutes, with a fault in every other home two thirds of the way through."""
    rng = np.random.default_rng(seed)
    values = rng.normal(20, 2, (rows, keys, 3))
    values[2 * rows // 3 : 2 * rows // 3 + 40, ::2, 0] += 40
    messages = []
    for row, cells in enumerate(values.round(3).tolist()):
        when = (START + timedelta(minutes=10 * row)).isoformat()
        for key, (a, b, c) in enumerate(cells):
            payload = {"time": when, "a": a, "b": b, "mode": "heat" if c > 20 else "idle"}
            messages.append((f"home-{key}", json.dumps(payload)))
    return messages


def home_assistant(hours):
    """Eight entities that report on change, at uneven times."""
    rng = np.random.default_rng(1)
    times = (np.cumsum(rng.exponential(60 + 60 * entity, 70 * hours)) for entity in range(8))
    changes = sorted((s, entity) for entity, own in enumerate(times) for s in own if s < 3600 * hours)
    messages = []
    for seconds, entity in changes:
        when = (START + timedelta(seconds=round(seconds, 3))).isoformat()
        state = {"entity_id": f"sensor.room_{entity}_temperature", "state": f"{rng.normal(20):.2f}"}
        state |= {"attributes": {"unit_of_measurement": "°C"}, "last_changed": when, "last_updated": when}
        messages.append((state["entity_id"], json.dumps(state)))
    assert {partition_of(key, 3) for key, _ in messages} == {0, 1, 2}
    return messages


def parts(messages, count):
    size = -(-len(messages) // count)
    return [messages[start : start + size] for start in range(0, len(messages), size)]


def identity(kind, event):
    return kind, *(event[name] for name in IDENTITY[kind])


def environment(settings):
    return os.environ | {f"REDWATCH_{name.upper()}": str(value) for name, value in settings.items()}


def redwatch(*arguments, **settings):
    return run([*REDWATCH, *arguments], environment(settings))


def replay_file(path, out, *flags):
    """What `redwatch replay` writes, by identity."""
    done = redwatch("replay", path, "--out", out, "--no-report", *flags)
    assert done.returncode == 0, done.stderr
    return replayed_events(out)


def replayed_events(out):
    lines = ((kind, line) for kind in IDENTITY for line in (out / f"{kind}.jsonl").read_text().splitlines())
    return {identity(kind, event := json.loads(line)): event for kind, line in lines}


class Worker(ForkedServer):
    def __init__(self, command, log, env):
        self.port = free_port()
        super().__init__([*command, "--metrics-port", self.port], log, env)

    def get(self, path):
        """The status and the body, or (None, "") while nothing listens."""
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=30) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, ""
        except OSError:
            return None, ""

    def ready(self):
        return self.get("/readyz")[0] == 200

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return next(
            (s.value for f in families for s in f.samples if s.name == name and s.labels == labels), None
        )

    def last_words(self, status):
        """Waits for the worker to exit with this status, and gives its last line."""
        assert self.process.wait(180) == status, self.output()
        assert "Traceback" not in self.output()
        return self.output().splitlines()[-1]


class Pipeline:
    """One pipeline under a fresh name, with a sensor topic of its own."""

    def __init__(self, broker, folder, partitions=3, flags=("--window", "6h")):
        self.broker, self.folder, self.flags = broker, folder, flags
        self.name = f"test-{uuid.uuid4().hex[:8]}"
        self.source = f"{self.name}-in"
        self.settings = Settings(broker=broker, name=self.name)
        self.workers = []
        self.copies = defaultdict(list)
        self.densities = 0
        self.client = {"bootstrap.servers": broker, "log_level": 0}
        self.admin = AdminClient(self.client)
        self.create_topic(self.source, partitions)
        self._reader = Consumer(self.client | {"group.id": "unused", "enable.auto.commit": False})
        self._following = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            print(f"--- {worker.log.name}\n{worker.output()}")
        self._reader.close()

    def create_topic(self, topic, partitions, **config):
        self.admin.create_topics([NewTopic(topic, partitions, config=config)])[topic].result()
        self.wait(lambda: len(self.partitions(topic)) == partitions)

    def delete_topics(self):
        """Or the shared broker would end with thousands of partitions, and be slow to list them."""
        own = [topic for topic in self.admin.list_topics(timeout=30).topics if topic.startswith(self.name)]
        for deletion in self.admin.delete_topics(own).values():
            deletion.result()

    def partitions(self, topic):
        found = self.admin.list_topics(timeout=30).topics.get(topic)
        return (
            [number for number, partition in found.partitions.items() if partition.leader > 0]
            if found
            else []
        )

    def start(self, *flags, fault=None, **settings):
        """Starts a worker. `fault` is as in faulty.py, and `settings` become REDWATCH_ variables."""
        program = [*FAULTY, fault] if fault else REDWATCH
        topic = () if "--topic" in flags else ("--topic", self.source)
        command = [
            *program,
            "worker",
            "--broker",
            self.broker,
            "--name",
            self.name,
            *topic,
            *self.flags,
            *flags,
        ]
        log = self.folder / f"worker-{len(self.workers)}.log"
        self.workers.append(Worker(command, log, environment(QUICK | settings)))
        return self.workers[-1]

    def process(self, messages, *flags, **settings):
        """Has a worker of its own see the messages through, and stop."""
        goal = self.densities + len(messages)
        self.send(messages)
        worker = self.start(*flags, **settings)
        self.collect(lambda: self.densities >= goal)
        assert worker.stop(60) == 0
        return worker

    def producer(self, codec="none"):
        options = {"enable.idempotence": True, "partitioner": "murmur2_random", "compression.type": codec}
        return Producer(self.client | options | {"queue.buffering.max.messages": 0})

    def send(self, messages, topic=None, partition=-1, codec="none", producer=None):
        """A new producer knows the topics as they are now, but takes half a second to start."""
        producer = self.producer(codec) if producer is None else producer
        for key, payload in messages:
            producer.produce(topic or self.source, payload, key, partition)
        assert producer.flush(120) == 0

    def records(self, kind):
        """All that is on one of the pipeline's topics."""
        return list(peek(Settings(broker=self.broker, topic=(f"{self.name}.{kind}",)), None))

    def length(self, topic):
        return lengths(Settings(broker=self.broker, topic=(topic,)))[topic]

    def rejected(self):
        return [json.loads(record.payload) for record in self.records("rejected")]

    def replay(self, messages, *flags):
        """What a replay makes of the same messages."""
        dump = self.folder / "dump.jsonl"
        place = {"topic": self.source, "partition": 0, "ts": int(time.time() * 1000)}
        records = (
            place | {"offset": n, "key": key, "payload": payload} for n, (key, payload) in enumerate(messages)
        )
        dump.write_text("".join(json.dumps(record) + "\n" for record in records))
        return replay_file(dump, self.folder / "replay", *self.flags, *flags)

    def wait(self, until, seconds=120, progress=lambda: None):
        """The time starts again whenever `progress` changes, since a busy machine is only slow."""
        deadline, reached = time.monotonic() + seconds, progress()
        while not until():
            if reached != (reached := progress()):
                deadline = time.monotonic() + seconds
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.1)

    def collect(self, until, seconds=180):
        """Reads events until the condition holds."""

        def done():
            alive = any(worker.process.poll() is None for worker in self.workers)
            self._read()
            assert alive or until(), "every worker has exited"
            return until()

        self.wait(done, seconds, lambda: len(self.copies))

    def drain(self):
        """Reads every event that has been published so far."""
        total = sum(self.length(f"{self.name}.{kind}") for kind in IDENTITY)
        self.wait(lambda: self._read() or sum(map(len, self.copies.values())) >= total)

    def _read(self):
        if not self._following:
            topics = {topic: self.partitions(topic) for topic in (f"{self.name}.{kind}" for kind in IDENTITY)}
            self._following = all(topics.values())
            if self._following:
                self._reader.assign(
                    [TopicPartition(t, p, 0) for t, numbers in topics.items() for p in numbers]
                )
        while self._following and (messages := self._reader.consume(5000, 0.1)):
            for message in (message for message in messages if not message.error()):
                kind, event = message.topic().rpartition(".")[2], json.loads(message.value())
                assert message.key().decode() == event["key"]
                copies = self.copies[identity(kind, event)]
                self.densities += kind == "density" and not copies
                copies.append(event)

    def repeats(self):
        return sum(len(copies) - 1 for copies in self.copies.values())

    def wrong(self, expected):
        pairs = ((copy, expected.get(name)) for name, copies in self.copies.items() for copy in copies)
        return [(copy, right) for copy, right in pairs if copy != right]

    def assert_publishes(self, expected):
        """Every expected event comes, and nothing else does, in any copy."""
        self.collect(lambda: len(self.copies) >= len(expected) or self.wrong(expected))
        time.sleep(0.5)
        self.drain()
        assert self.wrong(expected)[:3] == []
        assert self.copies.keys() == expected.keys()

    def committed(self, topic):
        """The group's offsets on a topic, summed."""
        group = Consumer(self.client | {"group.id": self.name})
        places = group.committed([TopicPartition(topic, p) for p in self.partitions(topic)], 30)
        group.close()
        return sum(max(place.offset, 0) for place in places)
