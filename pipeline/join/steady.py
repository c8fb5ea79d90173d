"""Lends the state of a steady key's join to a kernel, and takes it back.

A key is *steady* while its readings come in order, each with a value for every sensor, and nothing is wrong
with any of those. A device that always sends its whole state is steady nearly all the time. The joiner takes
the state back for anything else, and about once an hour for what it does then. No result depends on this.
"""

import struct
from array import array
from functools import lru_cache
from math import inf, nan
from operator import attrgetter, countOf
from typing import Any

import numpy as np
from msgspec.structs import astuple, replace

from pipeline.join.age import QUIET
from pipeline.join.clock import LAST_TIME
from pipeline.join.joiner import Joiner
from pipeline.join.steady_kernel import KEY, NEVER, SENSOR, SteadyPins
from pipeline.join.whole_rows import Layout, is_pinned
from pipeline.pinned import Pinned
from pipeline.records import Kind, Reading, Value, Variable
from pipeline.variables.arrivals import ArrivalStatistics
from pipeline.variables.kinds import Meter
from pipeline.variables.sensor import Sensor

# How many readings can wait for their turn, and how many instances can be made before the joiner is needed.
MOST_READINGS, _MOST_INSTANCES = 32, 80
_NO_METER = (nan, 0, nan, 0, False)
_ANY_VALUE = (-inf, inf)
# All of a reading but its key, its time and its values.
_the_rest = attrgetter(*Reading.__struct_fields__[3:])


@lru_cache(maxsize=256)
def _shared(names: tuple[str, ...]) -> tuple[str, ...]:
    """One copy for all keys with these names, which therefore stays in the processor's cache."""
    return names


class Steady:
    """For one joiner, and for as long as its variables stay as they are."""

    __slots__ = (
        "_arrays", "_joiner", "_names", "_nominals", "_nulls", "_pack", "_rest", "_take", "_template",
        "address", "pins", "variables",
    )  # fmt: skip

    def __init__(self, joiner: Joiner) -> None:
        self._joiner, self.variables = joiner, joiner.registry.variables
        layout, width = Layout(self.variables), len(self.variables)
        self._take, self._nominals, self._pack = layout.take, layout.nominals, layout.pack
        self._arrays = SteadyPins(
            np.zeros(1, KEY),
            np.zeros(width, SENSOR),
            np.empty(MOST_READINGS, np.int64),
            np.empty((MOST_READINGS, width)),
            np.empty(_MOST_INSTANCES, np.int64),
            np.empty((_MOST_INSTANCES, width)),
        )
        self.pins = Pinned(self._arrays)
        self.address = self.pins.address

    @property
    def made(self) -> int:
        """The number of instances that the joiner has not been told of."""
        return self._arrays.key["made"].item()

    @property
    def now(self) -> int:
        return self._arrays.key["clock"]["now"].item()

    def packed(self, readings: list[Reading], times: list[int]) -> bytes | None:
        """Their values, if they are shaped like the one that it was lent after. Adds their times, if so."""
        cells, own = b"", []
        try:
            for reading in readings:
                time, values = reading.time, reading.values
                if time is None or not 0 < time <= LAST_TIME or _the_rest(reading) != self._rest:
                    return None
                if tuple(values) != self._names or (
                    self._nulls and countOf(values.values(), None) < self._nulls
                ):
                    return None
                row = self._take(values)
                if self._nominals:
                    row = [*row]
                    for place, labels in self._nominals:
                        row[place] = labels.index(row[place])
                cells += self._pack(*row)
                own.append(time)
        except (KeyError, ValueError, struct.error):
            return None
        times += own
        return cells

    def lend(self, latest: Reading, since: int, until: int, most: int) -> bool:
        """If the key is steady after its latest reading. It may make `most` instances between these times."""
        joiner, arrays = self._joiner, self._arrays
        clock, age, sampler, reorder = joiner.event_clock, joiner.age.state, joiner.sampler, joiner.reorder
        listener, waiting, tick = joiner.age.listener, reorder.readings(), sampler.next_tick()
        assert listener
        if tick < since or (look_by := listener.quiet_until()) is None:
            return False
        self._template, self._rest, self._names = latest, _the_rest(latest), _shared(tuple(latest.values))
        self._nulls, ranges = len(self._names) - len(self.variables), listener.quiet_ranges()
        times: list[int] = []
        if not (cells := self.packed(waiting, times)) or times != reorder.times():
            return False
        rows = np.frombuffer(cells).reshape(len(times), -1)
        records = []
        for sensor, code in zip(joiner.registry.columns, rows[-1].tolist(), strict=True):
            if not (joiner.registry.is_settled(sensor, latest) and _is_steady(sensor, age.time or 0)):
                return False
            ends = (
                (code, code) if is_pinned(sensor.variable) else ranges.get(sensor.variable.name, _ANY_VALUE)
            )
            records.append(_record_of(sensor, ends))
        arrays.sensors[:], arrays.waiting_times[: len(times)], arrays.waiting[: len(times)] = (
            records,
            times,
            rows,
        )
        arrays.key[0] = (
            (clock.now, clock.doubted, clock.usual_step, clock.last_step, clock.moves),
            astuple(age.readings),
            *(age.age, age.next_look, age.time, sampler.state.sampled, reorder.watermark, joiner.seq),
            *(len(times), 0, 0, reorder.lateness, sampler.every, len(self._names)),
            min(look_by, age.next_hour, age.next_day),
            min(until, tick + min(most, _MOST_INSTANCES) * sampler.every),
        )
        return True

    def update_joiner(self) -> tuple[bytes, "array[int]"]:
        """Brings the joiner and its listener up to date. Returns the new instances and their times."""
        joiner, arrays = self._joiner, self._arrays
        clock, age, listener = joiner.event_clock, joiner.age.state, joiner.age.listener
        ticking, readings, *counters = arrays.key.item()
        waiting, taken, made = counters[6:9]
        if taken:
            assert listener
            clock.now, clock.doubted, clock.usual_step, clock.last_step, clock.moves = ticking
            age.readings = ArrivalStatistics(*readings)
            age.age, age.next_look, age.time, sampled, watermark = counters[:5]
            for sensor, record in zip(joiner.registry.columns, arrays.sensors.tolist(), strict=True):
                _update(sensor, record)
            rows = arrays.waiting_times[:waiting].tolist(), arrays.waiting[:waiting].tolist()
            own = [self._reading(time, row) for time, row in zip(*rows, strict=True)]
            joiner.carry_on(made, own, watermark, sampled)
            # Of readings that are no news, the detectors keep only the latest.
            listener.heard(own[-1], clock.doubted, clock.now, joiner.seq)
            arrays.key["seq"], arrays.key["taken"], arrays.key["made"] = joiner.seq, 0, 0
        return arrays.instances[:made].tobytes(), array("q", arrays.times[:made].tobytes())

    def _reading(self, time: int, row: list[float]) -> Reading:
        values = self._template.values | dict(map(_named, self.variables, row))
        return replace(self._template, time=time, values=values)


def may_be_steady(joiner: Joiner, latest: Reading) -> bool:
    """What can be told at a glance, of a joiner that has just taken this reading."""
    registry, clock, sampled = joiner.registry, joiner.event_clock, joiner.sampler.state
    return (
        len(latest.values) >= len(registry.sensors) == len(registry.columns) > 0
        and clock.now is not None
        and latest.time is not None
        and 0 < latest.time - clock.now <= QUIET
        and latest.time == clock.doubted
        and not clock.strays
        and latest.received is None
        and latest.clears is None
        and not joiner.has_means
        and sampled.whole_clock is None
        and sampled.heard is not None
        and sampled.heard == joiner.age.state.time
        and joiner.reorder.has_room_after(latest, MOST_READINGS)
    )


def _is_steady(sensor: Sensor, heard: int) -> bool:
    meter, kind = sensor.converter, sensor.variable.kind
    if kind is Kind.COUNTER:
        usual = isinstance(meter, Meter) and meter.peak is None and meter.time <= heard
    else:
        usual = kind in (Kind.GAUGE, Kind.NOMINAL) and sensor.held_until is None
    present = sensor.awake_for is None and sensor.missing_since is None and sensor.held_since is not None
    return usual and present and not sensor.wrong_in_a_row


def _record_of(sensor: Sensor, ends: tuple[float, float]) -> tuple[Any, ...]:
    meter = sensor.converter if isinstance(sensor.converter, Meter) else None
    return (
        *(astuple(sensor.reports), astuple(sensor.changes), sensor.raw, sensor.low, sensor.high, sensor.held),
        *(sensor.held_since, NEVER if sensor.held_until is None else sensor.held_until),
        (meter.total, meter.time, meter.rate, meter.interval, meter.repeats) if meter else _NO_METER,
        *(meter is not None, *ends),
    )


def _update(sensor: Sensor, record: tuple[Any, ...]) -> None:
    reports, changes, sensor.raw, sensor.low, sensor.high, sensor.held, since, until, counted = record[:9]
    sensor.reports, sensor.changes = ArrivalStatistics(*reports), ArrivalStatistics(*changes)
    sensor.held_since, sensor.held_until = since, None if until == NEVER else until
    if isinstance(meter := sensor.converter, Meter):
        meter.total, meter.time, meter.rate, meter.interval, meter.repeats = counted


def _named(variable: Variable, cell: float) -> tuple[str, Value]:
    return variable.name, variable.labels[int(cell)] if variable.nominal else cell
