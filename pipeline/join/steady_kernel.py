"""The kernels that join the readings of many steady keys at once. `steady.py` says which keys those are.

They take only the ordinary case of the clock, the reorder buffer and the sampler. They stop before a reading
that needs more, and leave it to the joiner. What is learned of each sensor is learned by the joiner's own
functions, which work on a record as they do on an object with the same fields.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pipeline.compiled import inlined, kernel, pinned_at
from pipeline.join.age import LOOK_EVERY, QUIET
from pipeline.join.clock import note_step, trusted_step_of
from pipeline.join.reorder import REPEAT_WITHIN
from pipeline.join.sampler import HOLD_INTO_OUTAGE, MOST_INSTANCES_PER_GAP
from pipeline.records import Floats, Integers
from pipeline.variables.arrivals import beat, is_occasional, limit_of, mean_of
from pipeline.variables.kinds import count_up, stopped_after
from pipeline.variables.sensor import note_report
from pipeline.variables.table import Record, Records

# They are marked here, since commands that must start quickly import their modules, but not numba.
_SHARED: tuple[Callable[..., object], ...] = (
    *(note_step, trusted_step_of, count_up, stopped_after),
    *(note_report, beat, is_occasional, limit_of, mean_of),
)
for _function in _SHARED:
    inlined(_function)

# Stands for a `held_until` of None.
NEVER = 1 << 62


def _integers(*names: str) -> list[tuple[str, Any]]:
    return [(name, "i8") for name in names]


_ARRIVALS = np.dtype([*_integers("first", "last", "beats", "longest", "excess"), ("alarmed", "?")], True)
_METER = np.dtype(
    [("total", "f8"), ("time", "i8"), ("rate", "f8"), ("interval", "i8"), ("repeats", "?")], True
)
SENSOR = np.dtype(
    [
        ("reports", _ARRIVALS),
        ("changes", _ARRIVALS),
        *((name, "f8") for name in ("raw", "low", "high", "held")),
        *_integers("held_since", "held_until"),
        ("meter", _METER),
        ("counts", "?"),
        # A detector must hear any value outside these.
        ("least", "f8"),
        ("most", "f8"),
    ],
    align=True,
)
KEY = np.dtype(
    [
        ("clock", np.dtype(_integers("now", "doubted", "usual_step", "last_step", "moves"))),
        ("readings", _ARRIVALS),
        *_integers("age", "next_look", "heard", "sampled", "watermark", "seq"),
        # How many readings wait, how many have been taken, and how many instances have been made.
        *_integers("waiting", "taken", "made"),
        # `fields` counts a reading's values, with those that are null.
        *_integers("lateness", "every", "fields"),
        # The age from which a look may find something, and the time from which instances need the joiner.
        *_integers("look_by", "until"),
    ],
    align=True,
)


class SteadyPins(NamedTuple):
    """One key. Each row has a value for each sensor."""

    key: Records
    sensors: Records
    # The readings that wait for their turn, oldest first.
    waiting_times: Integers
    waiting: Floats
    # The instances so far.
    times: Integers
    instances: Floats


@inlined
def _sample(pins: SteadyPins, before: int) -> None:
    key, sensors = pins.key[0], pins.sensors
    for tick in range(key.sampled + -key.sampled % key.every, before, key.every):
        any_held = False
        for j in range(len(sensors)):
            sensor = sensors[j]
            if sensor.held_until < tick:
                sensor.held_until, sensor.held = NEVER, math.nan if math.isnan(sensor.held) else 0.0
            pins.instances[key.made, j] = sensor.held
            any_held = any_held or not math.isnan(sensor.held)
        pins.times[key.made], key.sampled = tick, tick + 1
        key.made += any_held


@inlined
def _hold(key: Record, sensors: Records, time: int, values: Floats) -> bool:
    """Returns whether the whole reading is a repeat."""
    repeats = 0
    for j in range(len(sensors)):
        sensor, value = sensors[j], values[j]
        if time - sensor.held_since <= REPEAT_WITHIN and value == sensor.raw and not math.isnan(sensor.held):
            repeats += 1
            continue
        note_report(sensor, value, key.age)
        sensor.held, sensor.held_since = value, time
        if sensor.counts:
            meter = sensor.meter
            if time - meter.time >= key.every // 2:
                count_up(meter, meter.total, value, time)
            sensor.held = meter.rate
            sensor.held_until = NEVER if meter.repeats else time + stopped_after(meter)
    return repeats == key.fields


@inlined
def _release(pins: SteadyPins) -> bool:
    """Passes on the oldest reading, and returns whether it is a repeat."""
    key, time = pins.key[0], pins.waiting_times[0]
    if key.sampled + -key.sampled % key.every < time:
        _sample(pins, time)
        key.sampled = time
    if time > key.heard:
        key.age += time - key.heard
        beat(key.readings, key.readings.last + time - key.heard)
        key.heard = time
    repeated = _hold(key, pins.sensors, time, pins.waiting[0])
    if key.age >= key.next_look:
        key.next_look = key.age + LOOK_EVERY
    key.waiting -= 1
    for i in range(key.waiting):
        pins.waiting_times[i] = pins.waiting_times[i + 1]
        for j in range(len(pins.sensors)):
            pins.waiting[i, j] = pins.waiting[i + 1, j]
    return repeated


@inlined
def _is_ordinary(pins: SteadyPins, time: int, values: Floats, watermark: int) -> bool:
    """Of a new reading, and of those that it would release."""
    key, sensors = pins.key[0], pins.sensors
    ordinary = 0 <= time - key.clock.doubted <= QUIET and watermark <= key.until
    for j in range(len(sensors)):
        ordinary = ordinary and sensors[j].least <= values[j] <= sensors[j].most
    before = key.heard
    for i in range(key.waiting):
        own = pins.waiting_times[i]
        if own < watermark:
            ordinary = ordinary and 0 <= own - before <= min(QUIET, MOST_INSTANCES_PER_GAP * key.every)
            ordinary = ordinary and key.age + own - key.heard < max(key.next_look, key.look_by)
            for j in range(len(sensors)):
                total = pins.waiting[i - 1, j] if i else sensors[j].meter.total
                ordinary = ordinary and not (sensors[j].counts and pins.waiting[i, j] < total)
            before = own
    return ordinary and key.waiting < len(pins.waiting)


@inlined
def _take(pins: SteadyPins, time: int, values: Floats) -> int:
    """Returns the number of repeats that it has released, or -1 if it has changed nothing."""
    key, repeats = pins.key[0], 0
    clock = key.clock
    now = clock.doubted if time > clock.doubted else clock.now
    watermark = max(key.watermark, now - key.lateness)
    if not _is_ordinary(pins, time, values, watermark):
        return -1
    if now > clock.now:
        note_step(clock, now - clock.now)
    clock.now, clock.doubted, key.watermark = now, time, watermark
    pins.waiting_times[key.waiting] = time
    for j in range(len(values)):
        pins.waiting[key.waiting, j] = values[j]
    key.waiting, key.taken = key.waiting + 1, key.taken + 1
    while pins.waiting_times[0] < watermark:
        repeats += _release(pins)
    _sample(pins, min(watermark, key.heard + max(HOLD_INTO_OUTAGE, key.every)))
    return repeats


@kernel
def join_steady(
    like: Any,
    keys: Integers,
    counts: Integers,
    times: Integers,
    cells: Floats,
    left: Integers,
    made: Integers,
) -> tuple[int, int]:
    """Gives each of `keys`, which are the addresses of pins like `like`, its count of the readings.

    Notes how many of them each has `left`, and how many instances it has `made`. Returns the number of
    values in those instances, and the number of repeats.
    """
    first, used, size, repeats = 0, 0, 0, 0
    for k in range(len(keys)):
        pins = pinned_at(keys[k], like)
        width, before, left[k] = len(pins.sensors), pins.key[0].made, counts[k]
        for i in range(counts[k]):
            found = _take(pins, times[first + i], cells[used + i * width : used + (i + 1) * width])
            if found < 0:
                break
            left[k], repeats = left[k] - 1, repeats + found
        made[k] = pins.key[0].made - before
        first, used, size = first + counts[k], used + counts[k] * width, size + made[k] * width
    return size, repeats


@kernel
def latest_instances(
    like: Any, keys: Integers, made: Integers, seqs: Integers, times: Integers, cells: Floats
) -> None:
    """Copies out the instances that `join_steady` has just made."""
    row, used = 0, 0
    for k in range(len(keys)):
        pins = pinned_at(keys[k], like)
        key = pins.key[0]
        for i in range(key.made - made[k], key.made):
            seqs[row], times[row] = key.seq + i, pins.times[i]
            for j in range(len(pins.sensors)):
                cells[used + j] = pins.instances[i, j]
            row, used = row + 1, used + len(pins.sensors)
