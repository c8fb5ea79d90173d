"""Bytes to readings."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from pipeline.decode import envelope
from pipeline.decode.flat_parser import FlatParser
from pipeline.decode.formats import home_assistant, schema_registry
from pipeline.decode.known_sources import LONGEST_MESSAGE, MOST_SOURCES, Device, Entity
from pipeline.decode.message import Report, Skipped
from pipeline.decode.recognise import FORMATS, recognise
from pipeline.decode.shaper import Ignored, Plan, Shaper
from pipeline.decode.times import LATEST
from pipeline.decode.unwrap import is_integer, unwrap
from pipeline.records import DEFAULT_KEY, About, Reading, UnreadableError
from pipeline.settings import Settings


class Explanation(Struct):
    """What became of one message."""

    readings: list[Reading] = []
    # None for a message with no content.
    format: str | None = None
    ignored: list[Ignored] = []
    # Why there are no readings.
    skipped: str | None = None


class Decoder:
    """Reads messages and rows. It keeps only caches, so no result depends on what came before."""

    def __init__(
        self,
        settings: Settings,
        matched: set[int] | None = None,
        *,
        warn: Callable[[str], object] | None = None,
        read_schema: schema_registry.SchemaReader | None = None,
    ) -> None:
        """`matched` collects the number of each rule that meets a source. `warn` hears each warning once.

        Whatever `read_schema` raises is passed on.
        """
        self._warn, self._read_schema = warn, read_schema
        self._home_topics: set[str] = set()
        self._settings = settings
        self._shaper = Shaper(settings, set() if matched is None else matched)
        self._parse_flat = FlatParser(settings, self._shaper).decode
        self._known: dict[tuple[str, bytes | None], Entity | Device] = {}

    def decode(
        self, topic: str, key: bytes | None, payload: bytes | None, timestamp: int | None
    ) -> list[Reading]:
        """The readings in a record, none if it is skipped. Raises UnreadableError."""
        if self._read_schema:
            key, payload = _unframed(key, payload, self._read_schema)
        if (known := self._known.get((topic, key))) and payload and len(payload) <= LONGEST_MESSAGE:
            believed = timestamp is None or 0 < timestamp < LATEST
            if believed and (reading := known.decode(payload, timestamp)):
                return [reading]
        elif readings := self._parse_flat(topic, key, payload, timestamp):
            return readings
        try:
            return self._read(topic, key, payload, timestamp, None)
        except Skipped:
            return []

    def explain(
        self, topic: str, key: bytes | None, payload: bytes | None, timestamp: int | None
    ) -> Explanation:
        """As `decode`, with the format, and what was left out and why."""
        if self._read_schema:
            key, payload = _unframed(key, payload, self._read_schema)
        result = Explanation()
        try:
            result.readings = self._read(topic, key, payload, timestamp, result)
            result.skipped = None if result.readings else "no measurement"
        except Skipped as skipped:
            result.skipped = str(skipped)
        return result

    def _read(
        self,
        topic: str,
        key: bytes | None,
        payload: bytes | None,
        timestamp: int | None,
        notes: Explanation | None,
    ) -> list[Reading]:
        sealed: str | bytes | None = payload
        if not (payload and envelope.is_as_sealed(payload)):
            if timestamp is not None and not 0 < timestamp < LATEST:
                timestamp = None
            message = unwrap(topic, key, payload, timestamp, self._settings)
            sealed = message.text if envelope.recognises(message.document) else None
        name = "redwatch" if sealed else self._settings.format or recognise(message)
        if notes:
            notes.format = name
        if sealed:
            return [envelope.unseal(sealed)]
        readings = []
        for report in FORMATS[name].read(message):
            if reading := self._shaper.shape(topic, report, timestamp, notes.ignored if notes else None):
                readings.append(reading)
                if name == "home-assistant" and reading.key == self._settings.stream:
                    self._note_home(topic)
                if payload and len(payload) + len(key or b"") <= LONGEST_MESSAGE:
                    self._note_source(name, topic, key, payload, report, reading)
        return readings

    def _note_source(
        self, name: str, topic: str, key: bytes | None, payload: bytes, report: Report, reading: Reading
    ) -> None:
        known: Entity | Device | None = None
        if name == "home-assistant":
            known = Entity.of(payload, reading)
        elif name == "zigbee2mqtt" and report.values:
            route = self._shaper.route(topic, report)
            known = Device.of(payload, report, route, self._shaper.plan(route, report))
        if known:
            if len(self._known) >= MOST_SOURCES:
                self._known.clear()
            self._known[topic, key] = known

    def _note_home(self, topic: str) -> None:
        topics = self._home_topics
        if len(topics) < 2:
            topics.add(topic)
            if len(topics) == 2 and self._warn:
                self._warn(
                    f"`stream` merges the Home Assistant topics {' and '.join(sorted(topics))} into the "
                    f"one key {self._settings.stream!r}: if they are different homes, leave `stream` out"
                )

    def shape(self, row: Reading, ignored: list[Ignored] | None = None) -> Reading | None:
        """A table's row after the rules, `nominal` and `ignore`, or None if they leave nothing of it."""
        report = Report(row.key, row.time, row.joined, row.values, row.kinds or {}, clears=row.clears)
        report.about = row.about or report.about
        if reading := self._shaper.shape("", report, None, ignored):
            reading.averaged = row.averaged
        return reading

    def plan(self, key: str, columns: list[str], about: dict[str, About]) -> Plan:
        """What `shape` does with the rows of a wide table."""
        report = Report(key, joined=False, values=dict.fromkeys(columns), about=about)
        return self._shaper.plan(self._shaper.route("", report), report)

    def entity(
        self,
        entity_id: str,
        state: object,
        time: int | None,
        attributes: dict[str, Any] | None = None,
        ignored: list[Ignored] | None = None,
        topic: str = "",
    ) -> Reading | None:
        """A row of Home Assistant's history, named and keyed as the entity's live messages on `topic` are."""
        key = self._settings.stream or topic or DEFAULT_KEY
        report = home_assistant.read_entity(key, entity_id, state, attributes or {})
        report.time = time
        return self._shaper.shape(topic, report, None, ignored)


def _unframed(
    key: bytes | None, payload: bytes | None, read: schema_registry.SchemaReader
) -> tuple[bytes | None, bytes | None]:
    try:
        key = schema_registry.resolved(key, read)
    except UnreadableError:
        if not is_integer(key or b""):
            raise
    return key, schema_registry.resolved(payload, read)
