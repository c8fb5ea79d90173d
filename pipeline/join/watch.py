"""Notices outages of a key, and sensors that fall silent or stick."""

from math import isnan, nan
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from pipeline.events import AnomalyEvent, Cause, moment
from pipeline.join.clock import YEAR
from pipeline.join.kinds import Meter
from pipeline.join.output import Output
from pipeline.join.rhythm import PATIENCE, Rhythm
from pipeline.join.roster import Roster
from pipeline.join.sensor import Sensor
from pipeline.records import DAY, HOUR, MINUTE, Kind

Fault = Literal["silent", "stuck"]

# Without times, limits are counted in instances, as if there were one a minute.
UNTIMED_STEP = MINUTE
_LOOK_EVERY = 10 * MINUTE
_QUIET = 30 * MINUTE
# Faults that begin this close together are taken to have one cause.
_TOGETHER = HOUR
# After this long a fault is the new normal: its incident resolves, and a silent sensor is retired.
_GIVE_UP_AFTER = 7 * DAY
_HOLD_UNKNOWN_FOR = 30 * DAY
# A longer jump is a clock being set, and no outage.
_LONGEST_OUTAGE = 5 * YEAR


class Incident(Struct, array_like=True):
    event: AnomalyEvent
    opened_at_age: int


class WatchState(Struct, array_like=True):
    # The time of the latest reading, and how long the key has been running, outages aside.
    time: int | None = None
    age: int = 0
    readings: Rhythm = field(default_factory=lambda: Rhythm(0, 0))
    next_look: int = 0
    next_day: int = DAY
    incidents: list[Incident] = []
    incidents_so_far: int = 0


class Watch:
    """Keeps the key's age, and looks over its sensors every few minutes of it."""

    __slots__ = ("_key", "_roster", "state")

    def __init__(self, key: str, roster: Roster, state: WatchState) -> None:
        self._key, self._roster, self.state = key, roster, state

    def is_outage(self, time: int) -> bool:
        """Whether a reading at this time would end an outage."""
        state = self.state
        gap = 0 if state.time is None else time - state.time
        return gap > HOUR and gap > state.readings.limit()

    def advance(self, time: int, output: Output) -> None:
        """Moves on to a reading's time."""
        state, readings = self.state, self.state.readings
        if state.time is None:
            state.time = time
        gap = time - state.time
        if gap <= 0:
            return
        outage = self.is_outage(time)
        state.time = time
        if outage:
            self._resume(gap, output)
        else:
            # While the whole key is quiet, no one sensor is to blame.
            ordinary = gap <= _QUIET
            state.age += gap if ordinary else min(gap, max(_QUIET, min(2 * readings.mean, readings.longest)))
        if gap < _LONGEST_OUTAGE:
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
        for sensor in self._roster.sensors.values():
            sensor.held_since = None
            if sensor.held_until is not None:
                sensor.held_until = time
            if isinstance(sensor.converter, Meter):
                sensor.converter = None

    def look(self, output: Output) -> None:
        """Opens and resolves incidents and retires sensors, if it is time to."""
        state = self.state
        age = state.age
        if age < state.next_look:
            return
        state.next_look = age + _LOOK_EVERY
        if state.incidents:
            state.incidents = [each for each in state.incidents if not self._resolve_if_over(each, output)]
        # No limit is under an hour, which spares most sensors a closer look.
        recently = age - HOUR
        for sensor in [
            each
            for each in self._roster.sensors.values()
            if each.changes.last < recently or each.reports.last < recently
        ]:
            if sensor.reports.last < recently:
                self._check_silence(sensor, output)
            self._check_stuck(sensor, output)
        if age >= state.next_day:
            state.next_day = age + DAY
            state.readings.forget_a_day(state.readings.last)
            for sensor in self._roster.sensors.values():
                sensor.reports.forget_a_day(age)
                sensor.changes.forget_a_day(age)

    def _resume(self, gap: int, output: Output) -> None:
        for sensor in self._roster.sensors.values():
            usual = sensor.reports.longest * (PATIENCE if _may_idle(sensor) else 1)
            if gap > (usual if sensor.reports.known else _HOLD_UNKNOWN_FOR):
                sensor.held = nan
        readings = self.state.readings
        if readings.known and gap < _LONGEST_OUTAGE:
            event = self._open("silent", gap / readings.limit(), [], output)
            output.events.append(replace(event, state="resolved"))

    def _check_silence(self, sensor: Sensor, output: Output) -> None:
        age, reports = self.state.age, sensor.reports
        silence, limit = age - reports.last, reports.limit(_may_idle(sensor))
        if reports.alarmed:
            sensor.changes.last = age
            if silence > limit + _GIVE_UP_AFTER:
                self._roster.retire(sensor)
        elif reports.known and sensor.kind is not Kind.EVENT:
            if silence > limit:
                for each in self._report("silent", sensor, silence / limit, output):
                    each.held, each.changes.last, each.changes.alarmed = nan, age, False
        else:
            awaited = sensor.kind is Kind.EVENT or not isnan(sensor.held)
            if silence > max(limit, _HOLD_UNKNOWN_FOR if awaited else _GIVE_UP_AFTER):
                self._roster.retire(sensor)

    def _check_stuck(self, sensor: Sensor, output: Output) -> None:
        unchanged = self._duration("stuck", sensor)
        if unchanged > 2 * sensor.changes.longest and not sensor.changes.alarmed:
            limit = sensor.changes.limit(sensor.resting)
            if unchanged > limit:
                self._report("stuck", sensor, unchanged / limit, output)

    def _duration(self, fault: Fault, sensor: Sensor) -> int:
        """How long the sensor has shown signs of the fault; zero if it cannot have it."""
        if sensor.kind is Kind.EVENT or not _rhythm(fault, sensor).known:
            return 0
        if fault == "silent":
            return self.state.age - sensor.reports.last
        if sensor.kind is Kind.NOMINAL or sensor.kind is Kind.COUNTER or sensor.changes.occasional:
            return 0
        return sensor.reports.last - sensor.changes.last

    def _report(self, fault: Fault, first: Sensor, score: float, output: Output) -> list[Sensor]:
        """Opens one incident for a sensor and for the overdue ones that stopped when it did."""
        began = _rhythm(fault, first).last
        _rhythm(fault, first).alarmed = True
        sensors = [first]
        for sensor in self._roster.sensors.values():
            rhythm = _rhythm(fault, sensor)
            together = abs(rhythm.last - began) <= _TOGETHER and not rhythm.alarmed
            if together and self._duration(fault, sensor) > max(rhythm.longest, _TOGETHER / 2):
                rhythm.alarmed = True
                sensors.append(sensor)
        causes = [
            Cause(name=sensor.variable.name, value=float(sensor.raw) if fault == "stuck" else None)
            for sensor in sensors
        ]
        self.state.incidents.append(Incident(self._open(fault, score, causes, output), self.state.age))
        return sensors

    def _open(self, fault: Fault, score: float, causes: list[Cause], output: Output) -> AnomalyEvent:
        state = self.state
        event = AnomalyEvent(
            id=f"{self._key}/{output.seq}/{fault}-{state.incidents_so_far}",
            key=self._key,
            seq=output.seq,
            time=None if state.time is None else moment(state.time),
            kind=fault,
            state="open",
            score=score,
            variables=causes,
        )
        state.incidents_so_far += 1
        output.events.append(event)
        return event

    def _resolve_if_over(self, incident: Incident, output: Output) -> bool:
        state, event, sensors = self.state, incident.event, self._roster.sensors
        first = sensors.get(event.variables[0].name)
        if first is not None and not _rhythm(event.kind, first).alarmed:
            # The others get a fresh start, and an incident of their own if they do not recover too.
            for cause in event.variables[1:]:
                if cause.name in sensors and (rhythm := _rhythm(event.kind, sensors[cause.name])).alarmed:
                    rhythm.beat(state.age)
        elif first is not None and state.age - incident.opened_at_age < _GIVE_UP_AFTER:
            return False
        time = None if state.time is None else moment(state.time)
        output.events.append(replace(event, state="resolved", seq=output.seq, time=time))
        return True


def _rhythm(fault: str, sensor: Sensor) -> Rhythm:
    return sensor.reports if fault == "silent" else sensor.changes


def _may_idle(sensor: Sensor) -> bool:
    """Whether a sensor that is sent only on change would have a reason to say nothing."""
    if isnan(sensor.held):
        return False
    if sensor.kind is Kind.NOMINAL or sensor.kind is Kind.COUNTER:
        return True
    return sensor.resting and not sensor.repeats_itself
