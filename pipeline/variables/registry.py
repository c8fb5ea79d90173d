"""The one list of a key's variables: which exist, what they are, and which are columns."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import isnan, nan
from typing import Protocol

from msgspec import field, structs

from pipeline.limits import VARIABLES_PER_KEY
from pipeline.records import DAY, About, Kind, Reading, Role, SensorClass, Variable
from pipeline.settings.shifts import ShiftSettings
from pipeline.state import Part
from pipeline.variables import physics
from pipeline.variables.arrivals import ArrivalStatistics
from pipeline.variables.classes import Sample, classify, role_of, sample_of
from pipeline.variables.description import Choices, classification, described, is_fahrenheit, role_in
from pipeline.variables.kinds import code_of
from pipeline.variables.sensor import Sensor

_WRONG_TO_RETYPE = 16
_LEFT_OUT_KEPT = 4 * VARIABLES_PER_KEY
_GAUGE, _NOMINAL = Kind.GAUGE, Kind.NOMINAL
_PRIORITY = {Role.CONTEXT: 0, Role.WATCHED: 1, Role.CRITICAL: 4}
# What has been reported twice comes before any stray field, and what has limits before either.
_REPEATED, _LIMITED = 2, 3
_MOST_UNMODELLED = 4 * VARIABLES_PER_KEY
_VOTES = 8


class Remarks(Protocol):
    notes: list[str]
    counts: Counter[str]


class RegistryState(Part):
    sensors: list[Sensor] = []
    left_out: list[str] = []
    # Alarms and variables with limits are watched before they reach the model, and even if they never do.
    unmodelled: list[Sensor] = []
    choices: Choices = field(default_factory=Choices)
    # How many more of the key's temperatures have looked like °F than not.
    fahrenheit_votes: int = 0
    # How many identities have been made up.
    renewals: int = 0
    warned: bool = False


def left_out(roles: Mapping[str, Role]) -> list[str]:
    """Of these variables, in order of arrival, those for which a key has no room."""
    return sorted(roles, key=lambda name: -_PRIORITY[roles[name]])[VARIABLES_PER_KEY:]


class Registry:
    """Admits, describes and retires variables. `variables` is a new object only when the columns change."""

    __slots__ = (
        "_groups", "_key", "_state", "_weakest", "choices", "columns", "left_out", "sensors", "unmodelled",
        "variables",
    )  # fmt: skip

    def __init__(self, groups: ShiftSettings, state: RegistryState, key: str = "") -> None:
        self._groups, self._state, self._key = groups, state, key
        self.sensors = {sensor.variable.name: sensor for sensor in state.sensors}
        self.unmodelled = {sensor.variable.name: sensor for sensor in state.unmodelled}
        self.left_out, self.choices = dict.fromkeys(state.left_out), state.choices
        self._describe_all()

    def state(self) -> RegistryState:
        return structs.replace(
            self._state,
            sensors=list(self.sensors.values()),
            unmodelled=list(self.unmodelled.values()),
            left_out=list(self.left_out),
        )

    def find(self, name: str) -> Sensor | None:
        return self.sensors.get(name) or self.unmodelled.get(name)

    def is_critical(self, name: str, value: float | str, reading: Reading) -> bool:
        if sensor := self.find(name):
            return sensor.variable.role is Role.CRITICAL
        return role_of(name, (reading.about or {}).get(name), value, self._key) is Role.CRITICAL

    def afresh(self, with_choices: bool) -> RegistryState:
        """The state of a key that starts again, and must not lose sight of its alarms meanwhile."""
        sensors = (*self.sensors.values(), *self.unmodelled.values())
        alarms = [
            Sensor(
                structs.replace(each.variable, labels=[]),
                ArrivalStatistics(0, 0),
                ArrivalStatistics(0, 0),
                each.about,
                sample=each.sample,
                latest=each.latest,
                heard_at=each.heard_at,
            )
            for each in sensors
            if each.variable.role is Role.CRITICAL
        ]
        return RegistryState(unmodelled=alarms, choices=self.choices if with_choices else Choices())

    def hear(
        self, name: str, value: float | str, reading: Reading, time: int | None, battery: bool = False
    ) -> Sensor | None:
        """Notes a value as it arrives. Returns its sensor, but a new one only if it can do harm."""
        about = reading.about.get(name) if reading.about else None
        sensor = self.sensors.get(name) or self.unmodelled.get(name)
        if sensor is None:
            if name in self.left_out and len(self.sensors) >= VARIABLES_PER_KEY:
                return None
            text = isinstance(value, str)
            kind = (reading.kinds or {}).get(name) or (_NOMINAL if text else _GAUGE)
            sensor = Sensor(
                Variable(name, text, kind=kind), ArrivalStatistics(0, 0), ArrivalStatistics(0, 0), about
            )
            sensor.sample, sensor.is_battery = sample_of(value), battery
            self._describe(sensor)
            guarded = sensor.variable.role is Role.CRITICAL or sensor.variable.limits
            if not guarded or len(self.unmodelled) >= _MOST_UNMODELLED:
                return None
            self.unmodelled[name] = sensor
        elif about is not None and about != sensor.about:
            self._update(sensor, about)
        sensor.latest, sensor.heard_at = value, time
        if sensor.votes < _VOTES and sensor.variable.quantity == "temperature" and isinstance(value, float):
            self._vote(sensor, value)
        return sensor

    def is_settled(self, sensor: Sensor, reading: Reading) -> bool:
        """Whether more readings like this one would leave the sensor's description as it is."""
        variable = sensor.variable
        stated = reading.kinds.get(variable.name) if reading.kinds else None
        about = reading.about.get(variable.name) if reading.about else None
        return (
            variable.kind is (stated or (_NOMINAL if variable.nominal else _GAUGE))
            and (about is None or about == sensor.about or _merged(sensor.about, about) == sensor.about)
            and (sensor.votes >= _VOTES or variable.quantity != "temperature")
        )

    def _update(self, sensor: Sensor, about: About) -> None:
        if (merged := _merged(sensor.about, about)) != sensor.about:
            sensor.about = merged
            self.redescribe(sensor)

    def _vote(self, sensor: Sensor, value: float) -> None:
        """Without a unit, a temperature's values show its scale. One wild value must not decide it."""
        variable, state = sensor.variable, self._state
        fahrenheit = physics.stated_fahrenheit(variable.name, variable.unit)
        if fahrenheit is None:
            fahrenheit = physics.looks_fahrenheit(variable.sensor_class, value)
        if fahrenheit is None:
            return
        before = is_fahrenheit(sensor, state.fahrenheit_votes > 0), state.fahrenheit_votes > 0
        sensor.votes += 1
        sensor.fahrenheit_votes += 1 if fahrenheit else -1
        state.fahrenheit_votes += 1 if fahrenheit else -1
        if before != (is_fahrenheit(sensor, False), state.fahrenheit_votes > 0):
            self._describe_all()

    def observe(self, day_is_over: bool) -> None:
        """Once an hour or so, for the temperatures whose class their behaviour may tell."""
        others = self._state.fahrenheit_votes > 0
        for sensor in [each for each in self.sensors.values() if each.behaviour and not isnan(each.raw)]:
            behaviour, variable = sensor.behaviour, sensor.variable
            assert behaviour is not None
            if not self._may_show_itself(sensor):
                sensor.behaviour = None
                continue
            behaviour.today.append(physics.celsius(sensor.raw, is_fahrenheit(sensor, others)))
            if day_is_over and (found := behaviour.close_day(bool(variable.quantity))):
                for each in self.sensors.values() if found is SensorClass.ROOM else ():
                    if each.variable.quantity == "humidity" and each.variable.place == variable.place:
                        each.observed = SensorClass.ROOM_HUMIDITY
                sensor.observed, sensor.behaviour = found, None
                self._describe_all()

    def _may_show_itself(self, sensor: Sensor) -> bool:
        found = classification(sensor, self._key)
        # Of what is not known to be a temperature, only a freezer can be told.
        possible = found.quantity == "temperature" or (not found.quantity and sensor.sample == "freezing")
        return found.tentative and possible and sensor.variable.kind is _GAUGE

    def sensor_for(
        self, name: str, value: float | str, reading: Reading, age: int, remarks: Remarks
    ) -> Sensor | None:
        """The sensor that takes this value, or None if the value is to be counted and left out."""
        text = isinstance(value, str)
        stated = reading.kinds.get(name) if reading.kinds else None
        about = reading.about.get(name) if reading.about else None
        kind = stated or (_NOMINAL if text else _GAUGE)
        sensor = self.sensors.get(name)
        if sensor is not None and sensor.variable.kind is kind and sensor.variable.nominal is text:
            if about is not None and about != sensor.about:
                self._update(sensor, about)
            return sensor
        impossible = kind is not Kind.EVENT and text != (kind is _NOMINAL)
        if impossible or (sensor is not None and not _has_changed_type(sensor, stated, age)):
            remarks.counts["wrong_type"] += 1
            return None
        if sensor is not None:
            self.retire(sensor)
        elif len(self.sensors) >= VARIABLES_PER_KEY and not self._make_room(name, about, value, remarks):
            return None
        # Where the name's own identity is, or has just been, another variable's.
        taken = sensor is not None or any(each.variable.identity == name for each in self.sensors.values())
        variable = Variable(name, text, identity=self._new_identity(name) if taken else name, kind=kind)
        sensor = self._admit(variable, about, sample_of(value), age)
        if name in self.left_out:
            del self.left_out[name]
            sensor.reports.beats = 1
        self._weakest = -1
        return sensor

    def _admit(self, variable: Variable, about: About | None, sample: Sample, age: int) -> Sensor:
        fresh = {
            "variable": variable,
            "reports": ArrivalStatistics(age, age),
            "changes": ArrivalStatistics(age, age),
        }
        if early := self.unmodelled.pop(variable.name, None):
            sensor = structs.replace(early, **fresh, about=early.about or about, is_battery=False)
        else:
            sensor = Sensor(**fresh, about=about, sample=sample)  # type: ignore[arg-type]
        self.sensors[variable.name] = sensor
        self._describe(sensor)
        return sensor

    def add_columns(self, sensors: Iterable[Sensor]) -> None:
        for sensor in sensors:
            sensor.is_column = True
            # Moved to the end, so that the columns already there keep their places.
            self.sensors[sensor.variable.name] = self.sensors.pop(sensor.variable.name)
        self._list_columns()

    def retire(self, sensor: Sensor) -> None:
        self.unmodelled.pop(sensor.variable.name, None)
        self.sensors.pop(sensor.variable.name, None)
        if sensor.is_column:
            self._list_columns()

    def replace(self, old: Sensor, age: int) -> None:
        """A new sensor under the old name. It is a column again once it reports."""
        name = old.variable.name
        modelled = name in self.sensors
        self.retire(old)
        if modelled:
            variable = structs.replace(old.variable, identity=self._new_identity(name), labels=[])
            new = self._admit(variable, old.about, old.sample, age)
            new.observed = old.observed
            self._describe(new)

    def rename(self, name: str, to: str, age: int) -> None:
        """The sensor goes on under another name, and takes over what has already come under that."""
        self.choices.rename(name, to)
        if (old := self.find(name)) and old.variable.sensor_class is not SensorClass.OTHER:
            old.observed = old.variable.sensor_class  # in case the new name tells nothing
        self.unmodelled.pop(to, None)
        if early := self.unmodelled.pop(name, None):
            early.variable = structs.replace(early.variable, name=to)
            self.unmodelled |= {} if to in self.sensors else {to: early}
        if name not in self.sensors:
            self._describe_all()
            return
        sensor, newcomer = self.sensors[name], self.sensors.pop(to, None)
        if newcomer is not None:
            sensor.about, sensor.held, sensor.held_since = newcomer.about, newcomer.held, newcomer.held_since
            if sensor.variable.nominal and not isnan(sensor.held):
                sensor.held = code_of(newcomer.variable.labels[int(sensor.held)], sensor.variable.labels)
            sensor.missing_since, sensor.raw = (
                newcomer.missing_since,
                nan if isnan(sensor.held) else sensor.held,
            )
        sensor.reports.pardon(age)
        sensor.changes.pardon(age)
        sensor.variable = structs.replace(sensor.variable, name=to)
        self.sensors = {each.variable.name: each for each in self.sensors.values()}
        self.left_out.pop(to, None)
        self.redescribe(sensor)

    def _new_identity(self, name: str) -> str:
        self._state.renewals += 1
        return f"{name}\0{self._state.renewals}"

    def _describe(self, sensor: Sensor) -> None:
        in_fahrenheit = self._state.fahrenheit_votes > 0
        sensor.variable = described(sensor, self._key, self._groups, self.choices, in_fahrenheit)

    def _describe_all(self) -> None:
        for sensor in (*self.sensors.values(), *self.unmodelled.values()):
            self._describe(sensor)
        self._list_columns()

    def redescribe(self, sensor: Sensor) -> None:
        """After anything has changed that its description depends on."""
        self._describe(sensor)
        if sensor.is_column:
            self._list_columns()

    def _list_columns(self) -> None:
        self.columns = [sensor for sensor in self.sensors.values() if sensor.is_column]
        self.variables = tuple(sensor.variable for sensor in self.columns)
        # No sensor ranks lower than this.
        self._weakest = -1

    def _make_room(self, name: str, about: About | None, value: float | str, remarks: Remarks) -> bool:
        """Retires the least of the sensors, if the newcomer outranks it."""
        sensor_class = classify(name, about, sample_of(value), self._key).sensor_class
        rank = _PRIORITY[role_in(self._groups, name, sensor_class, about)] + _REPEATED * (
            name in self.left_out
        )
        rank += _LIMITED * (name in self.unmodelled)
        loser = name
        if rank > self._weakest:
            weakest = min(reversed(self.sensors.values()), key=_rank)
            self._weakest = _rank(weakest)
            if rank > self._weakest:
                self.retire(weakest)
                loser = weakest.variable.name
        remarks.counts["ignored_variable"] += 1
        self.left_out.pop(loser, None)
        self.left_out[loser] = None
        if len(self.left_out) > _LEFT_OUT_KEPT:
            del self.left_out[next(iter(self.left_out))]
        if not self._state.warned:
            self._state.warned = True
            remarks.notes.append(
                f"more than {VARIABLES_PER_KEY} variables, so some are ignored; "
                "`redwatch status` lists them; split the stream or ignore some with a rule"
            )
        return loser != name


def _rank(sensor: Sensor) -> int:
    guarded = sensor.variable.role is Role.CRITICAL or sensor.variable.limits is not None
    return _PRIORITY[sensor.variable.role] + _REPEATED * (sensor.reports.beats > 0) + _LIMITED * guarded


def _merged(old: About | None, new: About) -> About:
    """A producer may leave out what it has said before. The rest is a rule's, which may have been removed."""
    said = ("label", "unit", "device_class", "device", "area") if old else ()
    return structs.replace(new, **{part: getattr(new, part) or getattr(old, part) for part in said})


def _has_changed_type(sensor: Sensor, stated: Kind | None, age: int) -> bool:
    """Notes a value of another type. The longer a type has held, the more it takes to overturn."""
    if stated is not None and stated is not sensor.variable.kind:
        return True
    sensor.wrong_in_a_row += 1
    reports = sensor.reports
    often = sensor.wrong_in_a_row >= min(_WRONG_TO_RETYPE, reports.beats + 2)
    return often and age - reports.last >= min(DAY, reports.last - reports.first)
