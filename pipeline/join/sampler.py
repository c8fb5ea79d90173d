"""Holds each sensor's latest value, and samples them all at round times."""

from array import array
from math import inf, isnan, nan
from operator import attrgetter

from msgspec import Struct

from pipeline.join.age import UNTIMED_STEP, Age
from pipeline.join.instances import Instances
from pipeline.join.reorder import REPEAT_WITHIN
from pipeline.records import HOUR, MINUTE, Kind, Reading
from pipeline.variables import Registry
from pipeline.variables.kinds import Meter, stopped_after
from pipeline.variables.sensor import Sensor

HOLD_INTO_OUTAGE = 15 * MINUTE
MOST_INSTANCES_PER_GAP = 4096
# The widest difference between two time zones.
_MOST_SKEW = 26 * HOUR
_GAUGE, _EVENT = Kind.GAUGE, Kind.EVENT
_held_by = attrgetter("held")


class SamplerState(Struct, gc=False):
    # The time of the latest reading with a value, and the time before which all instances are made.
    heard: int | None = None
    sampled: int = 0
    # The clock of the key's whole instances, if it has those too. Ours never trails it.
    whole_clock: int | None = None


class Sampler:
    """Takes readings in time order. The instance at a time holds the readings up to and at that time."""

    __slots__ = ("_age", "_next_lapse", "_registry", "every", "state")

    def __init__(self, registry: Registry, age: Age, every: int, state: SamplerState) -> None:
        self._registry, self._age, self.every, self.state = registry, age, every, state
        # No held value lapses before this time.
        self._next_lapse = -inf

    def is_news(self, time: int, reading: Reading, watermark: int) -> bool:
        """Whether a reading is late and still its sensors' latest, as from a device whose clock trails."""
        if not 0 < watermark - time <= _MOST_SKEW or not reading.values:
            return False
        # Until a reading from beyond a long jump has been taken, the jump is better undone.
        if watermark - time > HOUR and (self.state.heard is None or self.state.heard <= time):
            return False
        sensors = filter(None, map(self._registry.sensors.get, reading.values))
        return all(sensor.held_since is None or sensor.held_since <= time for sensor in sensors)

    def take(self, time: int, stamped: int, reading: Reading, output: Instances) -> None:
        """Holds a reading from `time` on. That is the time it is `stamped` with, unless it is late."""
        state, age = self.state, self._age
        if state.heard is not None and self.next_tick() < time:
            # Only now is it known whether the gap was a usual one, to be held through.
            usual = not age.is_outage(time) and time - state.heard <= MOST_INSTANCES_PER_GAP * self.every
            self._sample(time if usual else min(time, self._hold_limit(state.heard)), output)
            state.sampled = time
        for value in reading.values.values():
            if value is not None:
                if state.heard is None:
                    state.sampled = time
                state.heard = time
                age.advance(time, output)
                break
        self._hold(time, stamped, reading, output)
        age.look(output)

    def take_untimed(self, reading: Reading, output: Instances) -> None:
        """With no clock to sample on, each reading makes an instance of all that is held."""
        self._age.skip(1, UNTIMED_STEP)
        time = self._age.state.readings.beats * HOUR
        self._lapse(time)
        self._hold(time, time, reading, output)
        self._age.look(output)
        if row := self._row():
            output.add(self._registry.variables, False, row, (0,), (0,))

    def catch_up(self, watermark: int, output: Instances) -> None:
        """Makes the instances before `watermark` that are due whatever the next reading brings."""
        if self.state.heard is not None and self.next_tick() < watermark:
            self._sample(min(watermark, self._hold_limit(self.state.heard)), output)

    def rewind(self) -> None:
        self.state = SamplerState()
        self._next_lapse = -inf

    def carry_on(self, heard: int | None, sampled: int) -> None:
        """After someone else has held and sampled readings."""
        self.state.heard, self.state.sampled, self._next_lapse = heard, sampled, -inf

    def next_tick(self) -> int:
        sampled = self.state.sampled
        return sampled + -sampled % self.every

    def _hold_limit(self, heard: int) -> int:
        return heard + max(HOLD_INTO_OUTAGE, self.every)

    def _sample(self, before: int, output: Instances) -> None:
        state, every, tick = self.state, self.every, self.next_tick()
        while tick < before:
            if tick > self._next_lapse:
                self._lapse(tick)
            lapse = self._next_lapse
            ticks = range(tick, before if before <= lapse else int(lapse) + 1, every)
            if row := self._row():
                floor = state.whole_clock
                clock = ticks if floor is None or floor <= tick else [max(floor, each) for each in ticks]
                output.add(self._registry.variables, True, row * len(ticks), ticks, clock)
            tick += len(ticks) * every
            state.sampled = tick - every + 1

    def _row(self) -> bytes | None:
        """The held values, packed, or None if there are none."""
        registry = self._registry
        if len(registry.columns) < len(registry.sensors):
            new = [each for each in registry.sensors.values() if not each.is_column and not isnan(each.held)]
            if new:
                registry.add_columns(new)
        row = [*map(_held_by, registry.columns)]
        return None if all(map(isnan, row)) else array("d", row).tobytes()

    def _lapse(self, time: int) -> None:
        """An event is over, and a counter that has stopped reporting has stopped counting."""
        self._next_lapse = inf
        for sensor in self._registry.sensors.values():
            if sensor.held_until is None:
                continue
            if sensor.held_until >= time:
                self._next_lapse = min(self._next_lapse, sensor.held_until)
                continue
            sensor.held_until = None
            if not isnan(sensor.held):
                sensor.held = nan if sensor.variable.kind is Kind.EVENT else 0.0

    def _hold(self, time: int, stamped: int, reading: Reading, output: Instances) -> None:
        registry, age = self._registry, self._age.state.age
        if reading.clears is not None:
            for name, each in registry.sensors.items():
                if name.startswith(reading.clears):
                    each.go_missing(age, stamped)
        repeats, shortest_interval = 0, self.every // 2
        for name, value in reading.values.items():
            sensor = None if value is None else registry.sensor_for(name, value, reading, age, output)
            if value is None or sensor is None:
                # An event that has happened stays so, though the sender blanks it at once.
                if name in registry.sensors and registry.sensors[name].variable.kind is not Kind.EVENT:
                    registry.sensors[name].go_missing(age, stamped)
                    registry.sensors[name].held_since = stamped
            elif (
                sensor.held_since is not None
                and stamped - sensor.held_since <= REPEAT_WITHIN
                and _is_repeat(sensor, value)
            ):
                repeats += 1
            else:
                sensor.held = sensor.read(value, stamped, age, shortest_interval)
                sensor.held_since = stamped
                if sensor.variable.kind is not _GAUGE:
                    self._set_lapse(sensor, time)
        if repeats and repeats == len(reading.values):
            output.counts["repeated"] += 1

    def _set_lapse(self, sensor: Sensor, time: int) -> None:
        meter = sensor.converter
        if sensor.variable.kind is _EVENT:
            sensor.held_until = time + -time % self.every
        elif isinstance(meter, Meter) and not meter.repeats:
            sensor.held_until = time + stopped_after(meter)
        else:
            sensor.held_until = None
            return
        self._next_lapse = min(self._next_lapse, sensor.held_until)


def _is_repeat(sensor: Sensor, value: float | str) -> bool:
    if isnan(sensor.held) and sensor.variable.kind is not Kind.EVENT:
        return False
    return value == (sensor.variable.labels[int(sensor.raw)] if sensor.variable.nominal else sensor.raw)
