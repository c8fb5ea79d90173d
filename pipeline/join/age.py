"""How long a key has been running, outages aside."""

from math import nan
from typing import Protocol

from msgspec import Struct, field

from pipeline.join.clock import YEAR
from pipeline.join.instances import Instances
from pipeline.records import DAY, HOUR, MINUTE, Reading
from pipeline.variables import Registry
from pipeline.variables.arrivals import PATIENCE, ArrivalStatistics

# Without times, limits are counted in instances, as if there were one a minute.
UNTIMED_STEP = MINUTE
HOLD_UNKNOWN_FOR = 30 * DAY
LOOK_EVERY = 10 * MINUTE
QUIET = 30 * MINUTE
# A longer jump is a clock being set, and no outage.
LONGEST_OUTAGE = 5 * YEAR


class Listener(Protocol):
    """What judges the sensors themselves. It is told the number of the next instance."""

    def heard(self, reading: Reading, time: int | None, clock: int | None, seq: int) -> None:
        """A reading has come, and has not been put in order yet."""

    def heard_aside(self, reading: Reading, clock: int | None, seq: int) -> None:
        """A reading has come that will not be learned."""

    def needs_reading_by(self) -> float:
        """The time by which it must hear a reading again, even if nothing changes."""

    def quiet_ranges(self) -> dict[str, tuple[float, float]]:
        """For each variable with limits, the values that it need not hear."""

    def quiet_until(self) -> float | None:
        """The age before which no look finds anything, if all sensors go on reporting for up to an hour.

        None if it must hear every reading.
        """

    def look(self, seq: int) -> None:
        """Some minutes of the key's age have passed."""

    def resumed(self, gap: int, seq: int) -> None:
        """An outage has ended."""


class AgeState(Struct, gc=False):
    # The time of the latest reading.
    time: int | None = None
    age: int = 0
    readings: ArrivalStatistics = field(default_factory=lambda: ArrivalStatistics(0, 0))
    next_look: int = 0
    next_hour: int = 0
    next_day: int = DAY


class Age:
    """Keeps the key's age, and has its sensors looked over every few minutes of it."""

    __slots__ = ("_registry", "listener", "state")

    def __init__(self, registry: Registry, state: AgeState) -> None:
        self._registry, self.state = registry, state
        self.listener: Listener | None = None

    def is_outage(self, time: int) -> bool:
        """Whether a reading at this time would end an outage."""
        state = self.state
        gap = 0 if state.time is None else time - state.time
        return gap > HOUR and gap > state.readings.limit()

    def advance(self, time: int, output: Instances) -> None:
        """Moves on to a reading's time."""
        state, readings = self.state, self.state.readings
        if state.time is None:
            state.time = time
        gap = time - state.time
        if gap <= 0:
            return
        outage = gap > HOUR and self.is_outage(time)
        state.time = time
        if outage:
            self._resume(gap, output)
        else:
            # While the whole key is quiet, no one sensor is to blame.
            ordinary = gap <= QUIET
            state.age += gap if ordinary else min(gap, max(QUIET, min(2 * readings.mean, readings.longest)))
        if gap < LONGEST_OUTAGE:
            readings.beat(readings.last + gap)

    def skip(self, readings: int, elapsed: int) -> None:
        """Moves past readings that came at the usual pace, or without times."""
        state = self.state
        state.age += elapsed
        state.readings.last += elapsed
        state.readings.beats += readings
        if state.time is not None:
            state.time += elapsed

    def rewind(self, time: int) -> None:
        """Takes up an earlier time, after the clock has gone back."""
        self.state.time = time
        for sensor in self._registry.sensors.values():
            sensor.rewind(time)

    def look(self, output: Instances) -> None:
        state = self.state
        if state.age < state.next_look:
            return
        state.next_look = state.age + LOOK_EVERY
        # Means say nothing of how a sensor reports.
        if self.listener and not output.averaged:
            self.listener.look(output.seq)
        if state.age >= min(state.next_hour, state.next_day):
            state.next_hour = state.age + HOUR
            self._registry.observe(state.age >= state.next_day)
        if state.age >= state.next_day:
            state.next_day = state.age + DAY
            state.readings.forget_a_day(state.readings.last)
            for sensor in self._registry.sensors.values():
                sensor.reports.forget_a_day(state.age)
                sensor.changes.forget_a_day(state.age)

    def _resume(self, gap: int, output: Instances) -> None:
        for sensor in self._registry.sensors.values():
            usual = sensor.reports.longest * (PATIENCE if sensor.may_idle else 1)
            if gap > (usual if sensor.reports.known else HOLD_UNKNOWN_FOR):
                sensor.held = nan
        if self.listener and self.state.readings.known and gap < LONGEST_OUTAGE:
            self.listener.resumed(gap, output.seq)
