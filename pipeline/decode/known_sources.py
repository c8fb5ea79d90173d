"""Reads a message that differs from its source's last one only in its values and its time.

Nearly all do. A source is a topic and a key, and is known once its format has read one of its messages. The
result is what the format would give, or None: whatever is unusual is left to the format.
"""

from datetime import datetime
from functools import lru_cache
from typing import Any

import msgspec

from pipeline.decode.entities import why_state_is_left_out
from pipeline.decode.formats import zigbee2mqtt
from pipeline.decode.formats.home_assistant import reads_attributes
from pipeline.decode.message import Report, flattened
from pipeline.decode.routes import Route
from pipeline.decode.shaper import Plan, follow_plan
from pipeline.decode.times import CLOCK_SET_AFTER, CLOCKS_AGREE, LATEST, parse_time, since_epoch
from pipeline.decode.values import read_text, read_value
from pipeline.limits import MESSAGE_DEPTH
from pipeline.records import Reading

# Bounds on what is kept, whatever is sent.
MOST_SOURCES = 50_000
LONGEST_MESSAGE = 2048
# With one of these fields, it depends on the values whether another format claims a message.
_CONTESTED = frozenset({"entity_id", "fields", "metrics", "schema", "redwatch"})


class _State(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    entity_id: str
    state: str
    attributes: msgspec.Raw
    last_updated: str
    last_changed: str = ""
    last_reported: str = ""
    context: dict[str, str | None] | None = None


_parse_state = msgspec.json.Decoder(_State).decode
_parse_object = msgspec.json.Decoder(dict).decode


class Entity(msgspec.Struct, gc=False):
    """Of Home Assistant, for as long as its attributes stay as they are."""

    entity_id: str
    attributes: msgspec.Raw
    # Its variable, the type of its value, and the reading that the format made.
    name: str
    value_type: type
    reading: Reading

    @classmethod
    def of(cls, payload: bytes, reading: Reading) -> "Entity | None":
        """None unless what the format has made of the message is its state as it stands."""
        if len(reading.values) != 1:
            return None
        try:
            new = _parse_state(payload)
        except ValueError:
            return None
        ((name, value),) = reading.values.items()
        if value is None or value != read_text(new.state) or reads_attributes(new.entity_id):
            return None
        own = msgspec.structs.replace(reading, values={})
        return cls(new.entity_id, new.attributes.copy(), name, type(value), own)

    def decode(self, payload: bytes, timestamp: int | None) -> Reading | None:
        try:
            new = _parse_state(payload)
            time = since_epoch(datetime.fromisoformat(new.last_updated))
        except (ValueError, TypeError, RecursionError):
            return None
        value, last = read_text(new.state), self.reading
        if (
            new.attributes != self.attributes
            or new.entity_id != self.entity_id
            or type(value) is not self.value_type
            or why_state_is_left_out(new.state)
            or new.last_updated[4] != "-"  # digits alone may be a count
            or not CLOCK_SET_AFTER <= time < LATEST
            or (timestamp is not None and abs(time - timestamp) >= CLOCKS_AGREE)
        ):
            return None
        return Reading(
            last.key, time, {self.name: value}, True, last.kinds, None, last.about, last.key_labels
        )


class Device(msgspec.Struct, gc=False):
    """Of Zigbee2MQTT, for as long as it sends the same fields, and they mean the same."""

    name: str
    route: Route
    plan: Plan
    # The names of its fields, and of those that the plan reads.
    fields: tuple[str, ...]
    wanted: tuple[str, ...]
    telling: list[tuple[str, float]]
    sides: list[object]

    @classmethod
    def of(cls, payload: bytes, report: Report, route: Route, plan: Plan) -> "Device | None":
        """None unless the format has read the message as an object with the device's values."""
        if not (found := _fields_of(payload)) or not _CONTESTED.isdisjoint(found[0]):
            return None
        names, fields = found
        wanted = _shared((*plan.names, *plan.batteries))
        telling = zigbee2mqtt.telling(tuple(fields))
        return cls(report.key, route, plan, _shared(names), wanted, telling, _sides(telling, fields))

    def decode(self, payload: bytes, timestamp: int | None) -> Reading | None:
        names, fields = _fields_of(payload) or ((), {})
        if names != self.fields or _sides(self.telling, fields) != self.sides:
            return None
        time = parse_time(fields[zigbee2mqtt.TIME]) if zigbee2mqtt.TIME in fields else None
        for field in self.wanted:
            if type(fields[field]) is not float:
                fields[field] = read_value(fields[field])
        report = Report(self.name, time, True, fields, clock=zigbee2mqtt.CLOCK)
        return follow_plan(self.route, self.plan, report, timestamp)


def _fields_of(payload: bytes) -> tuple[tuple[str, ...], dict[str, Any]] | None:
    """A JSON object's names, at its top and at its leaves, and the values of those."""
    try:
        document = _parse_object(payload)
        if (fields := flattened(document)) is document:
            return tuple(fields), fields
    except (ValueError, RecursionError):
        return None
    return ((*document, "", *fields), fields) if sum(map(payload.count, b"{[")) <= MESSAGE_DEPTH else None


def _sides(telling: list[tuple[str, float]], fields: dict[str, Any]) -> list[object]:
    sides: list[object] = []
    for field, least in telling:
        raw = fields[field]
        sides.append(raw >= least if type(raw) is float or (type(raw) is int and abs(raw) < 1e300) else [raw])
    return sides


@lru_cache(maxsize=1024)
def _shared(names: tuple[str, ...]) -> tuple[str, ...]:
    """One copy for all devices of a model, which therefore stays in the processor's cache."""
    return names
