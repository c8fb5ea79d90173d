"""A key's sensors: which exist, of what kind, and which are columns."""

from collections.abc import Iterable

from msgspec import Struct

from pipeline.join.output import Output
from pipeline.join.rhythm import Rhythm
from pipeline.join.sensor import Sensor
from pipeline.limits import VARIABLES_PER_KEY
from pipeline.records import DAY, Kind, Variable

_WRONG_TO_RETYPE = 16
_GAUGE, _NOMINAL = Kind.GAUGE, Kind.NOMINAL


class RosterState(Struct, array_like=True):
    sensors: list[Sensor] = []
    warned: bool = False


class Roster:
    """Admits, retypes and retires sensors. `variables` is a new object only when the columns change."""

    __slots__ = ("_warned", "columns", "sensors", "variables")

    def __init__(self, state: RosterState) -> None:
        self.sensors = {sensor.variable.name: sensor for sensor in state.sensors}
        self._warned = state.warned
        self._list_columns()

    def state(self) -> RosterState:
        return RosterState(list(self.sensors.values()), self._warned)

    def sensor_for(
        self, name: str, value: float | str, kinds: dict[str, Kind] | None, age: int, output: Output
    ) -> Sensor | None:
        """The sensor that takes this value, or None if the value is to be counted and left out."""
        text = isinstance(value, str)
        stated = kinds.get(name) if kinds else None
        kind = stated or (_NOMINAL if text else _GAUGE)
        sensor = self.sensors.get(name)
        if sensor is not None and sensor.kind is kind and sensor.variable.nominal is text:
            return sensor
        impossible = kind is not Kind.EVENT and text != (kind is _NOMINAL)
        if impossible or (sensor is not None and not _has_changed_type(sensor, stated, age)):
            output.counts["wrong_type"] += 1
            return None
        if sensor is not None:
            self.retire(sensor)
        elif len(self.sensors) >= VARIABLES_PER_KEY:
            self._ignore(name, output)
            return None
        sensor = self.sensors[name] = Sensor(Variable(name, text), kind, Rhythm(age, age), Rhythm(age, age))
        return sensor

    def add_columns(self, sensors: Iterable[Sensor]) -> None:
        for sensor in sensors:
            sensor.is_column = True
            # Moved to the end, so that the columns already there keep their places.
            self.sensors[sensor.variable.name] = self.sensors.pop(sensor.variable.name)
        self._list_columns()

    def retire(self, sensor: Sensor) -> None:
        del self.sensors[sensor.variable.name]
        if sensor.is_column:
            self._list_columns()

    def _list_columns(self) -> None:
        self.columns = [sensor for sensor in self.sensors.values() if sensor.is_column]
        self.variables = tuple(sensor.variable for sensor in self.columns)

    def _ignore(self, name: str, output: Output) -> None:
        output.counts["ignored_variable"] += 1
        if not self._warned:
            self._warned = True
            output.notes.append(
                f"more than {VARIABLES_PER_KEY} variables: {name!r} and further new ones are ignored; "
                "split the stream or ignore some with a rule"
            )


def _has_changed_type(sensor: Sensor, stated: Kind | None, age: int) -> bool:
    """Notes a value of another type. The longer a type has held, the more it takes to overturn."""
    if stated is not None and stated is not sensor.kind:
        return True
    sensor.wrong_in_a_row += 1
    reports = sensor.reports
    often = sensor.wrong_in_a_row >= min(_WRONG_TO_RETYPE, reports.beats + 2)
    return often and age - reports.last >= min(DAY, reports.last - reports.first)
