"""Puts together all that is known of what a variable is: its class, role, limits and sensitivity."""

from msgspec import Struct, structs

from pipeline.records import About, Kind, Limits, Role, Sensitivity, SensorClass, Variable
from pipeline.settings.shifts import ShiftSettings
from pipeline.variables import classes, physics
from pipeline.variables.classes import Classification, Sample
from pipeline.variables.sensor import Sensor

LEVELS: dict[Sensitivity, int] = {"less": -1, "normal": 0, "more": 1}


class Choices(Struct):
    """What the owner's commands have set, by the variable's name. These come before any rule."""

    muted: dict[str, None] = {}
    limits: dict[str, Limits] = {}
    sensitivity: dict[str, Sensitivity] = {}

    def rename(self, name: str, to: str) -> None:
        for choices in structs.astuple(self):
            if name in choices:
                choices[to] = choices.pop(name)

    def drop(self, name: str) -> None:
        for choices in structs.astuple(self):
            choices.pop(name, None)


def _sample(sensor: Sensor) -> Sample:
    if sensor.variable.nominal:
        return "alarm word" if sensor.sample == "alarm word" else "text"
    return sensor.sample if sensor.variable.kind is Kind.GAUGE else "number"


def classification(sensor: Sensor, key: str) -> Classification:
    variable = sensor.variable
    if sensor.is_battery and not (sensor.about and sensor.about.sensor_class):
        return Classification(SensorClass.BATTERY, classes.BY_PRODUCER)
    found = classes.classify(variable.name, sensor.about, _sample(sensor), key)
    if variable.kind is Kind.EVENT and found.sensor_class is SensorClass.ALARM:
        return Classification(SensorClass.OTHER, classes.UNKNOWN)  # an event never says that it is over
    if (found.tentative or found.reason == classes.UNKNOWN) and sensor.observed:
        reason = classes.BY_HABIT if sensor.observed is SensorClass.OTHER else classes.BY_BEHAVIOUR
        quantity = found.quantity or classes.QUANTITY_OF.get(sensor.observed, "")
        return Classification(sensor.observed, reason, quantity)
    return found


def may_be_no_alarm(sensor: Sensor) -> bool:
    """It is taken for an alarm on a hint, which neither a rule nor its name nor its producer confirms."""
    about = sensor.about
    found = classes.classify(sensor.variable.name, about, _sample(sensor))
    return found.tentative and found.sensor_class is SensorClass.ALARM and not (about and about.role)


def role_in(groups: ShiftSettings, name: str, sensor_class: SensorClass, about: About | None) -> Role:
    """What a `[shifts]` group names is of interest, whatever it is."""
    role = classes.role_for(sensor_class, about)
    inferred = role is Role.CONTEXT and not (about and about.role)
    return (
        Role.WATCHED if inferred and len(groups.unmatched([name])) < len(groups.x) + len(groups.y) else role
    )


def is_fahrenheit(sensor: Sensor, others_are: bool) -> bool:
    """By its unit, else by its own first values, else by the key's other temperatures."""
    stated = physics.stated_fahrenheit(sensor.variable.name, sensor.about.unit if sensor.about else None)
    return stated if stated is not None else sensor.fahrenheit_votes > 0 if sensor.votes else others_are


def described(
    sensor: Sensor, key: str, groups: ShiftSettings, choices: Choices, in_fahrenheit: bool
) -> Variable:
    """`in_fahrenheit` says that the key's other temperatures are."""
    old, about = sensor.variable, sensor.about or About()
    found = classification(sensor, key)
    role = role_in(groups, old.name, found.sensor_class, about)
    fahrenheit = found.quantity == "temperature" and is_fahrenheit(sensor, in_fahrenheit)
    measures = sensor.is_battery or old.kind is Kind.GAUGE
    built_in = physics.built_in_limits(found.sensor_class, fahrenheit) if measures else None
    limits = choices.limits.get(old.name) or about.limits or (built_in if role is not Role.CONTEXT else None)
    if limits and limits.hold is None:
        limits = structs.replace(limits, hold=built_in.hold if built_in else "0s")
    muted = old.name in choices.muted
    least_size = physics.least_size(f"{old.name} {about.label or ''}", found.quantity, fahrenheit)
    return structs.replace(
        old,
        role=role,
        role_by_rule=about.role is not None,
        label=about.label,
        unit=f"{about.unit}/h" if about.unit and old.kind is Kind.COUNTER else about.unit,
        muted=muted,
        least_size=least_size if old.kind is Kind.GAUGE else 0.0,
        sensor_class=found.sensor_class,
        class_reason=found.reason,
        quantity=found.quantity if found.quantity not in ("derived", "measure") else "",
        place=classes.place_of(old.name, sensor.about),
        limits=limits if limits and (limits.above, limits.below) != (None, None) else None,
        sensitivity=LEVELS[choices.sensitivity.get(old.name) or about.sensitivity or "normal"],
        learns=not (muted or sensor.past_limit),
    )
