"""Finds a gauge that goes on reporting one value for far longer than it ever has."""

from math import inf

from pipeline.detectors.base import Clearance, Detector, Finding, Moment, Report, Reporter, cause_of
from pipeline.detectors.wording import amount, length, subjects
from pipeline.join.age import AgeState
from pipeline.records import HOUR, Kind, Role, SensorClass
from pipeline.variables import Registry
from pipeline.variables.arrivals import TOGETHER, gap_score
from pipeline.variables.sensor import Sensor

_GAUGES = (Kind.GAUGE, Kind.ANGLE)
_RUN_WHILE_AWAY = (SensorClass.FREEZER, SensorClass.FRIDGE)


class Stuck(Detector):
    """`state` has the names of the sensors that are found stuck."""

    def __init__(self, registry: Registry, age: AgeState, report: Reporter, state: list[str]) -> None:
        self._registry, self._age, self._report = registry, age, report
        self.state, self.away = state, False

    def look(self, at: Moment) -> None:
        age, sensors = self._age.age, self._registry.sensors
        cleared = [
            Clearance("stuck", name, "recovered" if name in sensors else "retired")
            for name in self.state
            if name not in sensors or not (sensors[name].changes.alarmed or sensors[name].reports.alarmed)
        ]
        if cleared:
            self.state[:] = [name for name in self.state if all(name != each.name for each in cleared)]
            self._report(Report(at, cleared=cleared))
        # No limit is under an hour, which spares most sensors a closer look.
        for sensor in [each for each in sensors.values() if each.changes.last < age - HOUR]:
            if sensor.changes.alarmed:
                continue
            if self.away and sensor.variable.sensor_class not in _RUN_WHILE_AWAY:
                sensor.changes.last = age  # in an empty home much stands still, and that is no habit
            elif (unchanged := _unchanged(sensor)) > 2 * sensor.changes.longest:
                limit = sensor.changes.limit(sensor.resting)
                if unchanged > limit:
                    self._find(sensor, limit, at)

    def quiet_until(self) -> float:
        """The age before which no sensor can be stuck. One that changes from now on has an hour at least."""
        still = (each for each in self._registry.sensors.values() if each.changes.last < self._age.age)
        judged = (each for each in still if _may_stick(each) and not each.changes.alarmed)
        return min((each.changes.last + each.changes.limit(each.resting) for each in judged), default=inf)

    def _find(self, first: Sensor, limit: float, at: Moment) -> None:
        """Reports a sensor, and with it the overdue ones that stopped when it did."""
        sensors = [first] + [
            each
            for each in self._registry.sensors.values()
            if each is not first
            and not each.changes.alarmed
            and abs(each.changes.last - first.changes.last) <= TOGETHER
            and _unchanged(each) > max(each.changes.longest, TOGETHER / 2)
        ]
        for sensor in sensors:
            sensor.changes.alarmed = True
        sensors, found = [each for each in sensors if each.variable.role is not Role.CONTEXT], []
        for sensor in sensors:
            cause, lasted = cause_of(sensor.variable, value=float(sensor.raw)), _unchanged(sensor)
            who, value = subjects(cause, len(sensors) - 1), amount(cause.value, cause)
            finding = Finding(
                fault="stuck",
                cause=cause,
                lasted=lasted,
                summary=f"{who} has been stuck at {value} for {length(lasted)}",
                score=gap_score(lasted, limit),
                harmful=True,
                evidence=[f"By its earlier changes, one value for over {length(limit)} is too long."],
                place=sensor.variable.place,
            )
            found.append(finding)
            self.state += [cause.name] * (cause.name not in self.state)
        if found:
            self._report(Report(at, found))

    def finds(self, name: str) -> bool:
        return name in self.state

    def accept(self, name: str) -> None:
        if name in self.state and (sensor := self._registry.sensors.get(name)):
            sensor.changes.longest = max(sensor.changes.longest, self._age.age - sensor.changes.last)

    def rename(self, name: str, to: str | None) -> None:
        self.state[:] = [to or "" if each == name else each for each in self.state if to or each != name]


def _may_stick(sensor: Sensor) -> bool:
    variable, changes = sensor.variable, sensor.changes
    is_gauge = variable.kind in _GAUGES and variable.role is not Role.CRITICAL
    return is_gauge and changes.known and not changes.occasional


def _unchanged(sensor: Sensor) -> int:
    """How long it has reported one value. Zero for what has every right to."""
    return sensor.reports.last - sensor.changes.last if _may_stick(sensor) else 0
