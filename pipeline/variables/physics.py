"""What is known of each class of sensor before any home has been seen."""

from pipeline.records import Limits, SensorClass
from pipeline.variables.names import groups_in, tokens

# Temperatures are in °C. docs/sensors.md gives the reasons.
_LIMITS = {
    SensorClass.FREEZER: Limits(above=-10.0, hold="1h"),
    SensorClass.FRIDGE: Limits(above=10.0, hold="2h"),
    SensorClass.ROOM: Limits(below=7.0, hold="1h"),
    SensorClass.CELLAR: Limits(below=2.0, hold="1h"),
    SensorClass.ROOM_HUMIDITY: Limits(above=80.0, hold="2d"),
    SensorClass.BATTERY: Limits(below=10.0, hold="6h"),
}
# The least that counts as the spread of a quantity. A fifth of it is a sensor's own accuracy.
_LEAST_SIZES = {"temperature": 2.0, "humidity": 8.0, "co2": 330.0}
# That of a radiator, a tank or an oven.
_LEAST_SIZE_IF_HOT = 10.0
# The values that mean degrees Fahrenheit, since no such place is that warm in degrees Celsius.
_FAHRENHEIT_RANGES = {
    SensorClass.ROOM: (45, 105),
    SensorClass.CELLAR: (40, 105),
    SensorClass.FRIDGE: (32, 60),
}
# Anything colder is a probe's error code, such as -127, on either scale.
COLDEST = -80.0


def built_in_limits(sensor_class: SensorClass, fahrenheit: bool) -> Limits | None:
    limits = _LIMITS.get(sensor_class)
    if limits and fahrenheit:
        above, below = (
            None if bound is None else round(bound * 1.8 + 32, 1) for bound in (limits.above, limits.below)
        )
        return Limits(above, below, limits.hold)
    return limits


def least_size(name: str, quantity: str, fahrenheit: bool) -> float:
    hot = quantity == "temperature" and "hot" in groups_in(name)
    return (_LEAST_SIZE_IF_HOT if hot else _LEAST_SIZES.get(quantity, 0.0)) * (1.8 if fahrenheit else 1)


def stated_fahrenheit(name: str, unit: str | None) -> bool | None:
    """Whether a temperature's unit, or the end of its name, says °F. None if neither says."""
    last = tokens(unit or name)[-1:]
    return {"f": True, "tf": True, "fahrenheit": True, "c": False, "tc": False, "celsius": False}.get(
        "".join(last)
    )


def looks_fahrenheit(sensor_class: SensorClass, value: float) -> bool | None:
    """None if the value could be on either scale."""
    if sensor_class is SensorClass.FREEZER:
        return False if -30 <= value <= -12 else None
    usual = _FAHRENHEIT_RANGES.get(sensor_class)
    return usual[0] <= value <= usual[1] if usual else None


def celsius(value: float, fahrenheit: bool) -> float:
    return (value - 32) / 1.8 if fahrenheit else value
