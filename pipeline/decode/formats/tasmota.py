"""Tasmota: `tele/<name>/SENSOR`, nested by chip; the relays' state; and the last will."""

import re
from typing import Any

from pipeline.decode.message import HOUSEKEEPING, Message, Report, Skipped, availability, leaves, time_field
from pipeline.records import Kind

_PREFIXES = ("tele", "stat", "cmnd")
_SUBJECT = re.compile(
    r"SENSOR|STATE|LWT|RESULT|MARGINS|UPTIME|LOGGING|UPGRADE|WAKEUP|HASS_STATE"
    r"|(INFO|STATUS|POWER|BUTTON|SWITCH)\d*T?"
)
_RELAY = re.compile(r"POWER\d*|Dimmer\d*")
# Telegraf flattens names with "_", where redwatch does with ".".
_REPEATED = re.compile(r"ENERGY[._](Today|Yesterday|Period)\w*(\.\d+)?")
_HOUSEKEEPING = re.compile(
    r"\w+Unit|Epoch|ESP32[._].*|(.*[._])?(Time|TotalStartTime|Id|ID|Device|Name|Endpoint|Group|LinkQuality"
    r"|RSSI|Battery\w*|LastSeen\w*|mac|MAC|(?i:(Meter|Server)_?(id|number)))"
)
_COUNTER = re.compile(
    r"COUNTER[._]C\d+"
    r"|.*[._](Total(Tariff|_in|_out)?|(Import|Export)(Active|Reactive|Tariff|Total)?)([._]\d+)?"
)


def recognises(message: Message) -> bool:
    if _prefix_at(message.levels) is not None:
        return True
    fields = message.document
    return (
        isinstance(fields, dict)
        and isinstance(fields.get("Time"), str)
        and (isinstance(fields.get("ENERGY"), dict) or "TempUnit" in fields)
        and any(isinstance(chip, dict) for chip in fields.values())
    )


def _prefix_at(levels: list[str]) -> int | None:
    """Where `tele` or its like stands: `FullTopic` may put it before the name or after."""
    if len(levels) >= 3:
        for at, level in enumerate(levels[:-1]):
            if level == "cmnd" or (level in _PREFIXES and _SUBJECT.fullmatch(levels[-1])):
                return at
    return None


def read(message: Message) -> list[Report]:
    levels = message.levels
    at = _prefix_at(levels)
    if at is None:
        return [_sensors(Report(message.own_key), message.fields)]
    if levels[at] == "cmnd":
        raise Skipped("a command to a device")
    device, subject = "/".join(levels[at + 1 : -1] or levels[:at]), levels[-1]
    # One rule is to match all of a device's messages.
    source = "/".join([*levels[:at], "tele", *levels[at + 1 : -1], "SENSOR"])
    report = Report(device, source=source)
    if subject == "LWT":
        return availability(device, source, message.bare)
    if subject == "SENSOR":
        return [_sensors(report, message.fields)]
    if subject in ("STATUS8", "STATUS10") and isinstance(message.fields.get("StatusSNS"), dict):
        return [_sensors(report, message.fields["StatusSNS"])]
    if _RELAY.fullmatch(subject) and message.document is None:
        report.add(subject, message.bare)
    elif subject in ("STATE", "RESULT"):
        report.time = time_field(message.fields, "Time")
        for name, raw in leaves(message.fields):
            if name != "Time":
                report.add(name, raw, left_out=None if _RELAY.fullmatch(name) else HOUSEKEEPING)
    else:
        raise Skipped("a Tasmota status message")
    return [report]


def _sensors(report: Report, fields: dict[str, Any]) -> Report:
    report.time = time_field(fields, "Time")
    for name, raw in leaves(fields):
        if _REPEATED.fullmatch(name):
            report.add(name, raw, left_out="it repeats `ENERGY.Total`")
        elif name != "Time":
            kind = Kind.COUNTER if _COUNTER.fullmatch(name) else None
            kind = Kind.ANGLE if name.endswith(("Dir.Deg", "Heading")) else kind
            report.add(name, raw, kind, HOUSEKEEPING if _HOUSEKEEPING.fullmatch(name) else None)
    return report
