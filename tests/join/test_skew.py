"""Devices with wrong clocks, from their messages to the joiner's instances."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.decode import Decoder
from pipeline.records import DAY, HOUR, MINUTE, SECOND, Reading
from pipeline.settings import Settings
from pipeline.settings.rules import Rule
from tests.join.streams import START, run

pytestmark = pytest.mark.without_jit

SHARED = Settings(rule=(Rule(stream="home"),))
YEAR_2100 = 4_102_444_800_000 - START


def plug(received, offset, power=5):
    wall = datetime.fromtimestamp((START + received + offset) / 1000, UTC).replace(tzinfo=None)
    return "tele/plug/SENSOR", {"Time": wall.isoformat(), "ENERGY": {"Power": power}}, received


def flat(received, offset, **values):
    return "home", {"time": START + received + offset, **values}, received


def decoded(records, settings=SHARED):
    decode = Decoder(settings).decode
    return [
        reading
        for key, payload, received in records
        for reading in decode("mqtt", key.encode(), json.dumps(payload).encode(), START + received)
    ]


@pytest.mark.parametrize("offset", [-2 * HOUR, -3 * MINUTE, -9000 * DAY, 2 * HOUR])
def test_a_wrong_clock_does_not_keep_the_right_one_out(offset):
    records = []
    for minute in range(240):
        records.append(plug(minute * MINUTE + minute % 7 * SECOND, offset, minute))
        records.append(("zigbee2mqtt/air", {"co2": minute}, minute * MINUTE + 20 * SECOND))
    result = run(decoded(records))
    assert result.at(200 * MINUTE) == {"plug.ENERGY.Power": 199, "air.co2": 199}
    assert sum(value is not None for value in result.column("air.co2")) >= 225
    assert len(result.notes) == 1
    assert "'plug'" in result.notes[0]
    assert ("behind" in result.notes[0]) == (offset < 0)


def test_a_device_alone_ends_up_at_the_right_time():
    result = run(decoded([flat(n * 5 * MINUTE, -2 * HOUR, a=n) for n in range(20)], Settings()))
    assert [instance.time for instance in result.instances[2:]] == [n * 5 * MINUTE for n in range(2, 20)]
    assert "is 2 h behind" in result.notes[0]


def test_summer_time_and_drift_are_followed_with_one_warning():
    offsets = [-HOUR - n * SECOND for n in range(100)] + [-2 * HOUR] * 50 + [0] * 50
    result = run(decoded([flat(n * MINUTE, offset, a=n) for n, offset in enumerate(offsets)], Settings()))
    wrong = [n for n, instance in enumerate(result.instances) if instance.time != n * MINUTE]
    assert wrong == [*range(5), *range(100, 105)]
    assert len(result.notes) == 1


def test_readings_that_waited_in_a_queue_keep_their_spacing():
    arrivals = [*range(20), *[30] * 10, *range(30, 40)]
    records = [flat(at * MINUTE, (n - at) * MINUTE - HOUR, a=n) for n, at in enumerate(arrivals)]
    times = [instance.time for instance in run(decoded(records, Settings())).instances]
    assert times[5:] == [n * MINUTE for n in range(5, 40)]


@pytest.mark.parametrize("speed", [1.5, 60, 10_000])
@pytest.mark.parametrize("first", [-30 * DAY, 0])
def test_history_and_simulations_keep_their_times(speed, first):
    sent = [(round(n * MINUTE / speed), first + n * MINUTE) for n in range(3000)]
    result = run(decoded([flat(at, time - at, a=1) for at, time in sent], Settings()))
    assert [instance.time for instance in result.instances] == [time for _, time in sent]
    assert not result.notes


def test_a_cached_message_sent_again_and_again_stays_old():
    records = [("zigbee2mqtt/air", {"co2": 1, "last_seen": START}, n * HOUR) for n in range(2, 30)]
    assert not run(decoded(records)).counts["clock_corrected"]


@pytest.mark.parametrize("running", [True, False])
@pytest.mark.parametrize("burst", [1, 3])
def test_a_second_writer_in_2100_never_moves_the_clock(running, burst):
    records = []
    for minute in range(60):
        records.append(flat(minute * MINUTE, 0, a=1))
        for at in range(minute * MINUTE + SECOND, minute * MINUTE + (burst + 1) * SECOND, SECOND):
            records.append(flat(at, YEAR_2100 - (0 if running else at), a=2))
    result = run(decoded(records, Settings()))
    assert max(instance.clock for instance in result.instances) < HOUR
    assert not result.counts["late"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(st.sampled_from([0, -HOUR, YEAR_2100]), st.sampled_from([None, "a"])), max_size=40),
    st.lists(st.integers(0, 40), max_size=4),
)
def test_no_correction_depends_on_batches_or_restarts(clocks, cuts):
    readings = []
    for n, (offset, device) in enumerate(clocks):
        now = START + n * 3 * MINUTE
        readings.append(
            Reading("home", now + offset, {"a": 1.0}, received=(offset and now) or None, device=device)
        )
    assert run(readings, [min(cut, len(readings)) for cut in cuts], restore=True) == run(readings)


def test_the_state_is_bounded_however_many_devices_are_wrong():
    def size(devices):
        readings = [
            Reading("home", START, {"a": 1.0}, received=START + HOUR, device=f"{n:04}")
            for n in range(devices)
        ]
        return len(run(readings).state)

    assert size(2000) < 1.1 * size(100)
