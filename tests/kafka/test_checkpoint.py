"""Checkpoints and recovery with no broker: the changelog is a list."""

import asyncio
import json
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Raw, msgpack

from pipeline.commands import Command
from pipeline.engine import Engine, Output
from pipeline.engine.batches import ReadingBatch, Run, SentCommand, pack_readings
from pipeline.engine.entry import StreamEntry
from pipeline.engine.intake import Intake
from pipeline.engine.key_cache import KeyCache
from pipeline.kafka import shard as shards
from pipeline.kafka.checkpoint import Checkpoints
from pipeline.kafka.errors import KafkaProblem
from pipeline.kafka.shard import Piece, Shard
from pipeline.metrics import Tally
from pipeline.records import HOUR, MINUTE, Reading
from pipeline.settings import Settings

SETTINGS = Settings(window="6h")
KEYS = ("home-0", "home-1")


class Killed(Exception):
    pass


class Broker:
    def __init__(self):
        self.log, self.committed = [], 0


class Worker:
    """The density agent's part in one partition. It dies after `life` writes."""

    def __init__(self, broker, settings=SETTINGS, life=float("inf"), discard_damaged=False):
        self.broker, self.life, self.next, self.is_member = broker, life, broker.committed, True
        self.shard = Shard("models", 0, 1)
        for offset, record in enumerate(broker.log):
            self.shard.recover(offset, *record)
        self.shard.open_recovered(
            lambda key, *stored: StreamEntry.open(key, settings.for_key(key), *stored), discard_damaged
        )
        self.intake = Intake(KeyCache(settings, 10, self.shard.entries), 0)

    def work(self, sent_batches, count):
        key_cache, output = self.intake.key_cache, Output()
        for sent_batch in sent_batches[self.next : self.next + count]:
            self.intake.take(sent_batch, output)
        key_cache.process(self.intake.touched.values(), output)
        self.shard.dirty |= key_cache.changed
        key_cache.changed.clear()
        self.shard.offset = self.next = min(self.next + count, len(sent_batches))
        return [*output.density, *output.anomalies]

    def save(self, fold=None):
        table = SimpleNamespace(shards={0: self.shard})
        checkpoints = Checkpoints(table, "readings", asyncio.Lock(), self, self, Tally(), self)
        asyncio.run(checkpoints.save(self.shard, fold))

    async def purge(self, _topic, _partition, offset, at_once):
        assert offset <= self.broker.committed

    async def send(self, _topic, _partition, records):
        for record in records:
            self.life -= 1
            if self.life < 0:
                raise Killed
            self.broker.log.append(record)
        return []

    async def commit_offsets(self, offsets):
        if self.is_member:
            ((self.broker.committed, _),) = offsets.values()
        return self.is_member


def story(rows, step=10 * MINUTE, variables=3, together=20, keys=KEYS, commands=()):
    """Batches of `together` readings a key, and the events that a replay makes of them."""
    rng, engine = np.random.default_rng(0), Engine(SETTINGS)
    sent_batches, events = [], []
    for start in range(0, rows, together):
        sent_batch = ReadingBatch(at=start + 1, topics={"in": ("", 1)})
        for row, command in commands:
            if row == start:
                sent_batch.commands.append(SentCommand(command, "control", row))
                events += engine.tell(command).anomalies
        for key in keys:
            cells = rng.normal(20, 2, (together, variables)).round(2)
            cells[:, 0] += 40 * (440 <= start < 480)
            readings = [
                Reading(
                    key, 490_000 * HOUR + (start + n) * step, {f"sensor_{j}": v for j, v in enumerate(row)}
                )
                for n, row in enumerate(cells.tolist())
            ]
            positions = list(range(start, start + together))
            sent_batch.runs.append(Run(key, "in#0@", positions, False, Raw(pack_readings(readings))))
            output = engine.process(readings)
            events += [*output.density, *output.anomalies]
        sent_batches.append(sent_batch)
    return sent_batches, events


def as_set(events):
    return {msgpack.encode(event) for event in events}


class Story(NamedTuple):
    sent_batches: list
    events: list

    def _repr_pretty_(self, printer, _cycle):
        printer.text("the story")


@pytest.fixture(scope="module")
def told():
    commands = [
        (300, Command(key="home-0", command="replaced", variable="sensor_1")),
        (460, Command(key="home-0", command="mute", variable="sensor_0")),
        (500, Command(key="home-1", command="forget")),
    ]
    return Story(*story(600, commands=commands))


TURN = st.tuples(
    st.sampled_from(["go on", "go on", "kill", "freeze", "stale write"]),
    st.integers(1, 4),
    st.booleans(),
    st.integers(0, 12),
)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(turns=st.lists(TURN, min_size=8, max_size=20), record_bytes=st.sampled_from([600, 8000]))
def test_kills_and_stale_workers_at_any_write_lose_and_change_nothing(told, turns, record_bytes):
    sent_batches, expected = told
    broker, published, stale = Broker(), [], None
    worker = Worker(broker)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "RECORD_BYTES", record_bytes)
        for upset, count, fold, life in turns:
            if upset == "stale write" and stale:
                published += stale.work(sent_batches, count)
                stale.save(fold)
                continue
            published += worker.work(sent_batches, count)
            if upset == "freeze":
                worker.is_member, worker.life = False, float("inf")
                stale, worker = worker, Worker(broker)
                continue
            worker.life = life if upset == "kill" else float("inf")
            try:
                worker.save(fold)
            except Killed:
                worker = Worker(broker)
    published += Worker(broker).work(sent_batches, len(sent_batches))
    assert as_set(published) == as_set(expected)


def test_recovery_needs_no_reading_from_before_the_last_checkpoint(told):
    """So a quiet key's snapshot may be older than the retention of the readings topic."""
    sent_batches, expected = told
    broker = Broker()
    worker, published = Worker(broker), []
    for _ in range(20):
        published += worker.work(sent_batches, 1)
        worker.save(fold=False)
    assert sum(not name.startswith(b"|") for name, _ in broker.log) == len(KEYS)
    published += Worker(broker).work([None] * 20 + sent_batches[20:], 10)
    assert len(published) == len(expected)
    assert as_set(published) == as_set(expected)


def live_records(log):
    return {name: value for name, value in dict(log).items() if value}


def test_a_reading_a_minute_costs_little_and_the_journal_does_not_grow():
    sent_batches, _ = story(1000, MINUTE, variables=10, together=1, keys=["home"])
    broker = Broker()
    worker, longest = Worker(broker), 0
    for _ in sent_batches:
        worker.work(sent_batches, 1)
        worker.save()
        longest = max(longest, len(live_records(broker.log)))
    assert sum(len(name) + len(value or b"") for name, value in broker.log) / len(sent_batches) < 2000
    assert longest <= shards.FOLD_INSTANCES + 1


def test_a_journal_is_redone_under_the_settings_of_its_time(told):
    sent_batches, _ = told
    broker = Broker()
    worker = Worker(broker)
    for _ in range(5):
        worker.work(sent_batches, 1)
        worker.save(fold=False)
    events = Worker(broker, SETTINGS.changed(every="1h")).work(sent_batches, 1)
    assert min(event.seq for event in events) == 100


@pytest.mark.parametrize("harm", ["flipped", "missing"])
def test_a_damaged_journal_is_never_passed_over_in_silence(told, harm):
    sent_batches, _ = told
    broker = Broker()
    worker = Worker(broker)
    for _ in range(4):
        worker.work(sent_batches, 1)
        worker.save(fold=False)
    name, value = broker.log.pop(-2)
    if harm == "flipped":
        broker.log.append((name, value[:200] + bytes([value[200] ^ 1]) + value[201:]))
    with pytest.raises(KafkaProblem, match="DISCARD_DAMAGED"):
        Worker(broker)
    first = Worker(broker, discard_damaged=True).work(sent_batches, 1)[0]
    assert (first.seq, first.log_density) == (80, None)


@pytest.mark.slow
def test_a_snapshot_of_256_variables_is_split_into_records_that_kafka_takes():
    sent_batches, expected = story(320, variables=256, keys=["home"])
    broker = Broker()
    worker = Worker(broker)
    published = worker.work(sent_batches, 15)
    worker.save(fold=True)
    assert max(len(value) for _, value in broker.log) < 1_000_000
    assert as_set(published + Worker(broker).work(sent_batches, 1)) == as_set(expected)


@pytest.mark.parametrize(
    "record",
    [
        (None, b"junk"),
        (b"hello", b"junk"),
        (b"home-0|a|0|0", b"junk"),
        (b"x|a|0|" + b"9" * 5000, json.dumps({}).encode()),
    ],
)
def test_a_stray_record_is_ignored_with_a_warning(record, caplog):
    partition = 1 - shards.partition_of("home-0", 2)
    shard = Shard("models", partition, 2)
    shard.recover(0, *record)
    shard.open_recovered(None, False)
    assert "stray record" in caplog.text


def test_a_snapshot_in_the_wrong_partition_is_blamed_on_added_partitions_only_if_they_can_be():
    key = next(f"home-{n}" for n in range(99) if shards.partition_of(f"home-{n}", 4) == 3)

    def recover(written_with, discard_damaged=False):
        shard = Shard("models", 0, 4)
        shard.recover(0, f"{key}|a|0|0".encode(), msgpack.encode(Piece(1, 1, b"", b"", written_with)))
        shard.open_recovered(None, discard_damaged)
        return shard.entries

    assert recover(written_with=4) == recover(written_with=1, discard_damaged=True) == {}
    with pytest.raises(KafkaProblem, match="partitions were added"):
        recover(written_with=1)
