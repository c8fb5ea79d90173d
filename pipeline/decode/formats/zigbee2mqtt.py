"""Zigbee2MQTT: `zigbee2mqtt/<name>` with a JSON object, or `<name>/<attribute>` with a bare value."""

import re
from functools import lru_cache
from typing import Any

from pipeline.decode.formats import zigbee2mqtt_devices
from pipeline.decode.glossary import SETPOINT, Glossary
from pipeline.decode.housekeeping import HOUSEKEEPING, is_link_or_identity
from pipeline.decode.message import Message, Report, Skipped, availability, check_name, flattened
from pipeline.decode.times import parse_time
from pipeline.decode.values import read_value
from pipeline.limits import NAME_BYTES, VARIABLES_PER_KEY
from pipeline.records import About, Kind, UnreadableError

TIME, CLOCK = "last_seen", "Zigbee2MQTT"
_BASE = re.compile(r"zigbee2mqtt[\w-]*|z2m(\d*|[_-][\w-]*)")
_HOUSEKEEPING = re.compile(
    r"(?!battery_(power|current|temperature|soc|\w*energy)$|raw_water)("
    r"(battery|update|device|action|last_seen)([._-].*)?|elapsed|power_outage_count"
    r"|trigger_count|battery\w+|.*(version|firmware)|raw_\w+|\w+_(scale|multiplier|divisor))"
)
_SETTING = re.compile(
    r"(color_mode|color_options|level_config|power_on_behavior|power_outage_memory|child_lock|indicator"
    r"|led_|(\w+_)?schedule|temperature_unit|keep_time|auto_off|identify|programming_mode|workdays|holidays"
    r"|(max|min|comfort|eco)_temperature$).*"
    r"|.*(calibration|precision|sensitivity|_startup|_timeout|_interval|_threshold|_limit)"
)
_COUNTER = re.compile(
    r"((produced|consumed|total|forward|reverse|(im|ex)port(ed)?|returned|reactive|cumulative)_)*energy(_\w+)?"
    r"|consumption|water_(consumed|total)|total_(flow|water)|gas|precipitation|current_summ_(delivered|received)"
)
# For Home Assistant, each light or cover of a device is published again under its endpoint's name.
_ECHO = re.compile(
    r"(l|ep|row_|button_|channel_|light_?)?\d+|(top|bottom|center)(_(left|right))?|left|right|white|rgb|cct"
    r"|default|relay|main|background"
)
_EVENT = Kind.EVENT
_EVENTS = ("action", "click")
# No mains voltage is this high, and no battery has fewer millivolts.
_LEAST_MILLIVOLTS = 1000
# The air has more hPa below 2,000 m, and a water pipe fewer kPa.
_LEAST_HECTOPASCALS = 780
_GAS_METER = About(unit="m³", device_class="gas")
_OTHER_PRESSURE = About(device_class="pressure")
# A device with several endpoints or phases puts their names after its fields'.
_ENDPOINT = r"(_(l\d+|\d+|[abc]|left|right|center|top|bottom|phase_[abc]))?"
_MEANINGS: dict[str, tuple[str | None, str | None]] = {
    "water_leak": ("moisture", None),
    "smoke": ("smoke", None),
    "carbon_monoxide": ("carbon_monoxide", None),
    "contact": ("door", None),
    "window(_open)?": ("window", None),
    "occupancy|presence": ("occupancy", None),
    "vibration": ("vibration", None),
    "tamper": ("tamper", None),
    "state": ("switch", None),
    r"brightness|color_temp|color[._]\w+": ("light", None),
    "position|tilt": ("cover", "%"),
    r"\w+_setpoint": (SETPOINT, "°C"),
    "system_mode|preset|running_state|away_mode|fan_mode": ("climate", None),
    "pi_heating_demand": ("climate", "%"),
    r"(\w+_)?temperature": ("temperature", "°C"),
    "humidity": ("humidity", "%"),
    "soil_moisture": ("moisture", "%"),
    "pressure": ("atmospheric_pressure", "hPa"),
    "battery": ("battery", "%"),
    "illuminance(_lux)?": ("illuminance", "lx"),
    "co2": ("carbon_dioxide", "ppm"),
    "pm25": ("pm25", "µg/m³"),
    "pm10": ("pm10", "µg/m³"),
    "power": ("power", "W"),
    "current": ("current", "A"),
    "voltage": ("voltage", "V"),
    "((produced|consumed|total|reverse)_)?energy": ("energy", "kWh"),
    "water_consumed": ("water", None),
    "gas": ("gas", None),
    "precipitation": ("precipitation", "mm"),
    "wind_direction": ("wind_direction", "°"),
    "(wind|gust)_speed": ("wind_speed", None),
}
_GLOSSARY = Glossary({f"({field}){_ENDPOINT}": words for field, words in _MEANINGS.items()})


def recognises(message: Message) -> bool:
    return len(message.levels) > 1 and _split(message.key or "") is not None


@lru_cache(maxsize=20_000)
def _split_short(topic: str) -> tuple[str, list[str]] | None:
    levels = topic.split("/")
    start = next((at + 1 for at, level in enumerate(levels[:-1]) if _BASE.fullmatch(level)), None)
    return None if start is None else ("/".join(levels[:start]), levels[start:])


def _split(topic: str) -> tuple[str, list[str]] | None:
    """The base topic, and the levels after it."""
    return _split_short(topic) if len(topic) <= NAME_BYTES else _split_short.__wrapped__(topic)


def read(message: Message) -> list[Report]:
    base, name = _split(message.key or "") or ("".join(message.levels[:1]), message.levels[1:])
    if not name:
        raise UnreadableError("a Zigbee2MQTT message needs its MQTT topic, `zigbee2mqtt/<name>`, as its key")
    if name[0] == "bridge":
        if name[1:] == ["devices"] and isinstance(message.document, list):
            return zigbee2mqtt_devices.read(message.document, base, _GLOSSARY.look_up)
        raise Skipped("a message of the Zigbee2MQTT bridge")
    if len(name) > 1 and {"set", "get"} & set(name[1:][-2:]):
        raise Skipped("a command to a device")
    if len(name) > 1 and (name[-1] == "availability" or message.document is None):
        *name, attribute = name
        if attribute == "availability":
            word = message.bare if message.document is None else message.fields.get("state")
            return availability("/".join(name), "/".join([base, *name]), word)
        fields = {attribute: message.bare}
    else:
        fields = flattened(message.fields)
        if len(name) > 1 and _is_echo(name[-1], fields):
            raise Skipped("it repeats one endpoint of a device's message")
    report = _read_fields("/".join(name), fields)
    report.source, report.clock = f"{base}/{report.key}", CLOCK
    return [report]


def _read_fields(device: str, fields: dict[str, Any]) -> Report:
    values = {field: read_value(raw) for field, raw in fields.items()}
    meanings = _meanings if len(fields) <= VARIABLES_PER_KEY else _meanings.__wrapped__
    kinds, left_out, about = meanings(tuple(fields))
    if kinds:
        usual, kinds = kinds, kinds.copy()
        for field, kind in usual.items():
            if kind is _EVENT:
                if values[field] is None:  # An empty action only resets the last one.
                    del values[field], kinds[field]
            # `gas` is a meter's total or an alarm, and null does not say which.
            elif isinstance(values[field], str) or (field == "gas" and fields[field] is None):
                del kinds[field]
    if "voltage" in fields and _runs_on_battery(fields):
        left_out = left_out | {"voltage": HOUSEKEEPING}
    if "pressure" in fields and not _is_air_pressure(fields):
        about = about | {"pressure": _OTHER_PRESSURE}
    if isinstance(values.get("gas"), float):
        about = about | {"gas": _GAS_METER}
    time = parse_time(fields[TIME]) if TIME in fields else None
    return Report(device, time, True, values, kinds, left_out, about=about)


@lru_cache(maxsize=1024)
def telling(fields: tuple[str, ...]) -> list[tuple[str, float]]:
    """Those whose values `_read_fields` goes by, each with the number from which it means something else.

    Two messages mean the same if they have the same fields, and these are equal or on the same side of that.
    """
    least = {"voltage": _LEAST_MILLIVOLTS, "pressure": _LEAST_HECTOPASCALS}
    return [
        (field, least.get(field, 0)) for field in fields if field in least or field in _meanings(fields)[0]
    ]


def _is_echo(last_level: str, fields: dict[str, Any]) -> bool:
    """A device of its own, named like `bedroom/left`, tells its link quality."""
    like_an_output = not fields or bool(fields.keys() & {"state", "brightness", "position"})
    return like_an_output and "linkquality" not in fields and _ECHO.fullmatch(last_level) is not None


@lru_cache(maxsize=1024)
def _meanings(fields: tuple[str, ...]) -> tuple[dict[str, Kind], dict[str, str], dict[str, About]]:
    """What these names say. A device sends the same ones each time, so its reports share the result."""
    said = Report("")
    for field in fields:
        check_name(field, "variable name")
        if field in _EVENTS:
            said.add(field, None, Kind.EVENT)
        else:
            kind = (
                Kind.COUNTER
                if _COUNTER.fullmatch(field)
                else Kind.ANGLE
                if field == "wind_direction"
                else None
            )
            said.add(field, None, kind, _why_left_out(field), _GLOSSARY.look_up(field))
    return said.kinds, said.left_out, said.about


def _why_left_out(field: str) -> str | None:
    if field == "energy_yesterday":
        return "it repeats `energy`"
    if _HOUSEKEEPING.fullmatch(field) or is_link_or_identity(field):
        return HOUSEKEEPING
    return zigbee2mqtt_devices.SETTING if _SETTING.fullmatch(field) else None


def _is_air_pressure(fields: dict[str, Any]) -> bool:
    pressure = read_value(fields["pressure"])
    return "humidity" in fields or (isinstance(pressure, float) and pressure >= _LEAST_HECTOPASCALS)


def _runs_on_battery(fields: dict[str, Any]) -> bool:
    voltage = read_value(fields["voltage"])
    if isinstance(voltage, float) and voltage >= _LEAST_MILLIVOLTS:
        return True
    return "battery" in fields and not fields.keys() & {"power", "current", "energy"}
