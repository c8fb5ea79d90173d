"""A short cut for flat JSON, which is most of a busy worker's input.

It gives what the long way gives, or nothing: whatever is unusual is left to the long way.
"""

from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from pipeline.decode.formats.flat import time_candidates
from pipeline.decode.message import Message, Report
from pipeline.decode.recognise import TELLING_FIELDS, recognise
from pipeline.decode.routes import Route
from pipeline.decode.times import CLOCK_SET_AFTER, EPOCH, LATEST, MILLISECOND, from_epoch, parse_time, settle
from pipeline.decode.unwrap import read_key
from pipeline.decode.values import as_nominal, read_value
from pipeline.limits import NAME_BYTES, VARIABLES_PER_KEY
from pipeline.records import Kind, Reading, UnreadableError, Value
from pipeline.settings import Settings

_parse = msgspec.json.Decoder(dict[str, float | str | bool | None]).decode
_from_iso = datetime.fromisoformat

# Bounds on the caches, whatever is sent.
_LONGEST_MESSAGE = 32_768
_MOST_STREAMS = 100_000
_MOST_LAYOUTS = 1024
_MOST_WORDS = 4096
_LONGEST_WORD = 32


class _Layout(NamedTuple):
    """What to do with the objects that have certain fields."""

    time: str | None
    ignored: tuple[str, ...]
    nominal: tuple[str, ...]


class QuickPath:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # An empty tuple marks what has to go the long way.
        self._streams: dict[tuple[str, bytes | None], tuple[str, ZoneInfo] | tuple[()]] = {}
        self._layouts: dict[tuple[str, ...], _Layout | tuple[()]] = {}
        self._words: dict[str | bool | None, Value] = {}
        self._plain = Route(Settings(nominal=settings.nominal, ignore=settings.ignore), "", Report("any"))

    def decode(
        self, topic: str, key: bytes | None, payload: bytes | None, timestamp: int | None
    ) -> list[Reading] | None:
        stream = self._streams.get((topic, key))
        if stream is None:
            stream = self._meet_stream(topic, key)
        if not stream or not payload or len(payload) > _LONGEST_MESSAGE:
            return None
        try:
            values: dict[str, Any] = _parse(payload)
        except ValueError:
            return None
        layout = self._layouts.get(tuple(values))
        if layout is None:
            layout = self._meet_layout(values)
        if not layout:
            return None
        time_name, ignored, nominal = layout

        time = timestamp
        if time_name is not None:
            raw = values.pop(time_name)
            if type(raw) is float:
                time = from_epoch(raw) if raw > 0 else 0
            else:
                try:
                    time = (_from_iso(raw) - EPOCH) // MILLISECOND
                except (TypeError, ValueError):
                    time = _other_time(raw, stream[1], timestamp)
        if time is not None and not CLOCK_SET_AFTER <= time < LATEST:
            return None

        for name, value in values.items():
            if type(value) is not float:
                values[name] = self._words.get(value) or self._meet_word(value)
        if ignored or nominal:
            for name in ignored:
                del values[name]
            for name in nominal:
                values[name] = as_nominal(values[name])
        return [Reading(stream[0], time, values)]

    def _meet_stream(self, topic: str, key: bytes | None) -> tuple[str, ZoneInfo] | tuple[()]:
        if key and len(key) > 2 * NAME_BYTES:
            return ()
        if len(self._streams) >= _MOST_STREAMS:
            self._streams.clear()
        self._streams[topic, key] = ()
        settings = self._settings
        try:
            name = read_key(key)
            # These are the fields by which a key's producer may claim an object.
            probe = dict.fromkeys(("state", "event_type", "installed_version"))
            message = Message(topic, name, name.split("/") if name else [], "{}", probe, None, settings)
            route = Route(settings, topic, Report(message.own_key))
        except UnreadableError:
            return ()
        if (settings.format or recognise(message)) == "json" and not route.ruled:
            self._streams[topic, key] = (route.key, route.zone)
        return self._streams[topic, key]

    def _meet_layout(self, fields: dict[str, Any]) -> _Layout | tuple[()]:
        if len(fields) > 2 * VARIABLES_PER_KEY:
            return ()
        if len(self._layouts) >= _MOST_LAYOUTS:
            self._layouts.clear()
        layout = self._layouts[tuple(fields)] = self._lay_out(fields)
        return layout

    def _lay_out(self, fields: dict[str, Any]) -> _Layout | tuple[()]:
        settings = self._settings
        if fields.keys() & {*TELLING_FIELDS, "key", settings.key, settings.value}:
            return ()
        time = next(iter(time_candidates(fields, settings.time)), None)
        try:
            fates = [self._plain.fate(name) for name in fields if name != time]
        except UnreadableError:
            return ()
        ignored = tuple(fate.name for fate in fates if fate.ignored)
        nominal = tuple(fate.name for fate in fates if fate.kind is Kind.NOMINAL and not fate.ignored)
        return _Layout(time, ignored, nominal) if len(ignored) < len(fates) else ()

    def _meet_word(self, raw: str | bool | None) -> Value:
        value = read_value(raw)
        if isinstance(value, str) and len(str(raw)) <= _LONGEST_WORD:
            if len(self._words) >= _MOST_WORDS:
                self._words.clear()
            self._words[raw] = value
        return value


def _other_time(raw: object, zone: ZoneInfo, timestamp: int | None) -> int:
    """A time in any other spelling. What is no time comes out as 1970, which goes the long way."""
    near = timestamp if timestamp is not None and 0 < timestamp < LATEST else None
    return settle(parse_time(raw) or 0, zone, near)
