"""The life cycle of keys, and commands for them, as every driver has them."""

import gc
import tracemalloc
from io import BytesIO

import numpy as np
import pytest
from msgspec import Raw, msgpack

from pipeline.commands import Command
from pipeline.engine import Engine, EngineState, Output, SnapshotError, Stream, seal, unseal
from pipeline.engine.backup import BackupItem, read_key, write_backup
from pipeline.engine.batches import ReadingBatch, Run, SentCommand, pack_readings, unpack_readings
from pipeline.engine.intake import Intake
from pipeline.engine.key_cache import KeyCache
from pipeline.events import moment
from pipeline.records import DAY, HOUR, MINUTE, Reading
from pipeline.settings import Settings
from pipeline.settings.kafka import KafkaSettings

START = 490_000 * HOUR


def readings(key, rows, first=0):
    cells = np.random.default_rng(first).normal(20, 2, (rows, 2)).tolist()
    return [
        Reading(key, START + (first + n) * 10 * MINUTE, {"a": a, "b": b}) for n, (a, b) in enumerate(cells)
    ]


def limited(keys):
    return Engine(Settings(kafka=KafkaSettings(partitions=1, keys_per_partition=keys)))


def test_a_key_that_keeps_only_its_first_readings_gives_the_events_of_a_plain_stream():
    own, expected = readings("home", 300), Output()
    Stream("home", Settings().for_key("home")).process(own, expected)
    engine = Engine(Settings())
    assert [event for reading in own for event in engine.process([reading]).density] == expected.density


@pytest.mark.slow
def test_one_off_keys_are_cheap_and_lock_no_home_out():
    engine, notes, seqs = limited(200), [], []
    engine.process(readings("warm", 300) + readings("young", 50))
    # Kernels load when they are first called, which is no key's cost.
    other = limited(2)
    for turn in range(20):
        other.process(
            [Reading(f"{turn}-{n}", START, {"a": 1.0}) for n in range(3)] + readings("new", 1, turn)
        )
    tracemalloc.start()
    for turn in range(20):
        output = engine.process([Reading(f"{turn}-{n}", START, {"a": 1.0}) for n in range(40)])
        notes += output.notes
        seqs += [event.seq for event in engine.process(readings("new", 1, turn)).density]
    gc.collect()  # an earlier test may have made collections rare
    memory = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert seqs == list(range(20))
    assert [engine.stream(key).seq for key in ("warm", "young")] == [300, 50]
    assert memory < 200 * 6000
    (note,) = notes
    assert "a new Kafka key" in note


def test_a_young_key_gives_way_but_a_warm_one_never():
    engine = limited(2)
    engine.process(readings("warm", 300) + readings("fell-silent", 100))
    for row in range(300):
        assert len(engine.process(readings("live", 1, row)).density) == 1
    assert engine.status("fell-silent") is None
    output = engine.process(readings("late", 1000))
    assert (output.density, output.counts["no_room"]) == ([], 1000)
    assert "keys_per_partition" in output.notes[0]
    assert {status.key for status in engine.statuses()} == {"warm", "live"}


def test_too_many_homes_at_once_do_not_keep_each_other_out():
    engine = limited(20)
    for row in range(40):
        for key in range(30):
            engine.process(readings(f"home-{key}", 1, row))
    assert sum(status.instances >= 10 for status in engine.statuses()) == 20


def test_an_idle_key_expires_by_the_drivers_clock_and_its_numbers_carry_on():
    engine = Engine(Settings(expire_after="30d"))
    windows = len(engine.process(readings("home", 400), at=DAY).shifts)
    engine.process([], at=31 * DAY)
    assert engine.status("home").instances == 400
    engine.process([], at=32 * DAY)
    assert engine.status("home") is None
    output = engine.process(readings("home", 400, 400), at=33 * DAY)
    assert (output.density[0].seq, output.density[0].log_density) == (400, None)
    assert output.shifts[0].window == windows


def test_commands_wait_for_a_key_that_is_yet_to_come_and_a_mistyped_one_is_refused():
    engine = Engine(Settings())
    at = moment(START + 3500 * MINUTE)
    for key in ("home-1", "hom-1"):
        assert engine.tell(Command(key=key, command="reset", time=at)).receipts[0].state == "scheduled"
    output = engine.process(readings("home-1", 400))
    assert [receipt.state for receipt in output.receipts] == ["applied"]
    assert output.density[340].log_density is not None
    assert output.density[360].log_density is None
    for (refused,) in (engine.unapplied(), engine.tell(Command(key="hom-1", command="away")).receipts):
        assert (refused.state, refused.command.key) == ("refused", "hom-1")
        assert "did you mean 'home-1'?" in refused.reason


@pytest.mark.without_jit
def test_a_reset_that_awaits_history_keeps_live_readings_out_of_an_unknown_key_too():
    engine = Engine(Settings())
    engine.process(readings("other", 1))
    history = readings("home", 50)
    engine.tell(Command(key="home", command="reset", until=moment(history[-1].time)))
    assert engine.process(readings("home", 1, 5000)).density == []
    assert len(engine.process(history).density) == 50


def test_a_forgotten_key_keeps_only_its_numbers():
    engine = Engine(Settings())
    windows = len(engine.process(readings("home", 600)).shifts)
    engine.tell(Command(key="home", command="forget"))
    assert list(engine.statuses()) == []
    assert len(seal(engine.state())) < 1000
    output = engine.process(readings("home", 400, 600))
    assert (output.density[0].seq, output.shifts[0].window) == (600, windows)


def test_a_command_refused_for_an_unknown_key_stays_refused_when_it_is_repeated():
    key_cache, output = KeyCache(Settings(), 10, {}), Output()
    intake = Intake(key_cache, 0)
    reset = ReadingBatch(at=1, commands=[SentCommand(Command(key="home", command="reset"), "control", 0)])
    run = Run("home", "in#0@", list(range(10)), False, Raw(pack_readings(readings("home", 10))))
    for sent_batch in (reset, ReadingBatch(at=2, runs=[run], topics={"in": ("", 1)}), reset):
        intake.take(sent_batch, output)
    assert [receipt.state for receipt in output.receipts] == ["refused"]


def test_an_engine_carries_on_from_its_state_and_from_one_key_of_a_backup():
    engine = Engine(Settings())
    engine.process(readings("home", 700) + readings("passing", 2))
    state, file = unseal(seal(engine.state()), EngineState), BytesIO()
    write_backup(file, (BackupItem(key=stored) for stored in state.keys))
    restored = Engine.restore(Settings(), state)
    assert list(restored.statuses()) == list(engine.statuses())
    assert engine.status("home").shift.window == 4
    later = readings("home", 400, 700)
    expected = engine.process(later)
    for other in (restored, Engine.restore(Settings(), read_key(file.getvalue(), "home"))):
        output = other.process(later)
        assert (output.density, output.shifts) == (expected.density, expected.shifts)
    with pytest.raises(KeyError, match="did you mean 'home'"):
        read_key(file.getvalue(), "hom")
    for harmed in (file.getvalue()[:-5], file.getvalue()[:100], b"", b"key,time\n"):
        with pytest.raises(SnapshotError):
            read_key(harmed, "absent")


def test_readings_are_packed_as_journals_and_parcels_already_hold_them():
    packed = msgpack.encode(
        [["home", 5, {"a": 1.5}, True, {"a": "counter"}, "x", None, {"t": "u"}, 7, "d", 9]]
    )
    (reading,) = unpack_readings(packed)
    assert (reading.key, reading.time, reading.values, reading.joined) == ("home", 5, {"a": 1.5}, True)
    assert (reading.kinds, reading.clears, reading.key_labels) == ({"a": "counter"}, "x", {"t": "u"})
    assert (reading.received, reading.device, reading.averaged) == (7, "d", 9)
