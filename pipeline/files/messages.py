"""Files of one message a line: JSON Lines, line protocol, and the dumps of `kcat -J`."""

import json
import re
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import Any, NamedTuple

import msgspec

from pipeline.decode import Decoder
from pipeline.decode.formats.flat import time_candidates
from pipeline.decode.message import leaves
from pipeline.decode.times import from_epoch
from pipeline.events import Source, rejection
from pipeline.files.charset import Charset
from pipeline.files.columns import not_found
from pipeline.files.json_dates import field_to_respell, parse_object, respelled
from pipeline.files.remarks import Batch, Remarks
from pipeline.files.source import LINE_BYTES
from pipeline.records import HOUR, Reading, UnreadableError
from pipeline.settings import Settings

_JSON = re.compile(rb'\s*(?:\{\s*["}\']|\[\s*[{\]])')
_LINE_PROTOCOL = re.compile(rb"\w(?:\\.|[^\s\\;])*+ (?:\\.|[^\s\\=,;])++=\S")
_SPREAD_JSON = re.compile(rb"\s*[\[{]\s*\{?\s*\n|\s*\[\s*\{.*[,{]\s*\n")
_NOT_A_MESSAGE = (b"#", b"//", b"```")
_SAMPLE_LINES = 20
_LOCAL_CLOCKS = ("tasmota", "rtl_433")


class Record(NamedTuple):
    """A message as Kafka holds it."""

    topic: str
    partition: int | None
    timestamp: int | None
    key: bytes | None
    payload: bytes | None


class _Dumped(msgspec.Struct):
    topic: str
    payload: Any
    partition: int | None = None
    ts: int | None = None
    key: Any = None


def recognises(start: list[bytes]) -> bool:
    lines = _sample(start)
    if lines and _SPREAD_JSON.fullmatch(lines[0].replace(b"\r", b"\n")):
        raise UnreadableError(
            "this JSON is spread over many lines: write one message a line, for example with `jq -c '.[]'`"
        )
    messages = [line for line in lines if _JSON.match(line) or _LINE_PROTOCOL.match(line)]
    return bool(messages) and (2 * len(messages) >= len(lines) or bool(_JSON.match(lines[0])))


def read_record(decoder: Decoder, record: Record, remarks: Remarks) -> list[Reading]:
    """Raises UnreadableError."""
    if not remarks.detailed:
        return decoder.decode(record.topic, record.key, record.payload, record.timestamp)
    result = decoder.explain(record.topic, record.key, record.payload, record.timestamp)
    if result.format:
        remarks.formats[result.format] += 1
    if result.skipped:
        remarks.skipped[result.skipped] += 1
    remarks.ignore(*result.ignored)
    if result.format in _LOCAL_CLOCKS and result.readings and record.timestamp:
        _check_zone(result.readings[0], record.topic, record.timestamp, remarks)
    return result.readings


def _check_zone(reading: Reading, topic: str, received: int, remarks: Remarks) -> None:
    hours = (received - (reading.time or received)) / HOUR
    if 0.9 < hours < 14.1 and abs(hours - round(2 * hours) / 2) < 0.005:
        text = f"{reading.key} is {hours:.1f} hours behind its records' timestamps: is --timezone its zone?"
        remarks.warn(topic, "timezone", text)


def read_messages(
    name: str, batches: Iterator[list[bytes]], settings: Settings, remarks: Remarks
) -> Iterator[Batch]:
    start = next(batches)
    decoder, numbers = Decoder(settings, remarks.matched_rules), count(1)
    dump = any(map(_is_dumped, _sample(start)))
    remarks.describe(name, "a kcat dump, its partitions merged by time" if dump else "one message a line")
    clocks: dict[tuple[str, int | None], int] = {}
    # A dump holds each message's own bytes, whatever they are.
    for lines in chain([start], batches) if dump else _as_messages(start, batches, decoder, settings):
        batch = Batch([], [], [] if dump else None)
        for line, number in zip(lines, numbers, strict=False):
            if not _has_message(line):
                continue
            try:
                record = _undump(line) if dump else Record("", None, None, None, line.strip())
                readings = read_record(decoder, record, remarks)
            except UnreadableError as error:
                source = Source(file=name, line=number)
                batch.rejected.append(rejection(source, str(error), line.rstrip(b"\r\n")))
                continue
            batch.readings.extend(readings)
            if batch.ranks is not None and readings:
                batch.ranks.extend([_advance(clocks, record, readings[0])] * len(readings))
        yield batch


def _advance(clocks: dict[tuple[str, int | None], int], record: Record, reading: Reading) -> int:
    """How far the record's partition has got. kcat prints partitions in long runs, each in its own order.

    The record's timestamp caps the reading's, so that a date in the future holds nothing back.
    """
    partition = (record.topic, record.partition)
    known = [time for time in (reading.time, record.timestamp) if time is not None and time > 0]
    clocks[partition] = max(clocks.get(partition, 0), min(known, default=0))
    return clocks[partition]


def _has_message(line: bytes) -> bool:
    return not (line.isspace() or line.startswith(_NOT_A_MESSAGE))


def _sample(lines: list[bytes]) -> list[bytes]:
    return list(islice(filter(_has_message, lines), _SAMPLE_LINES))


def _is_dumped(line: bytes) -> bool:
    try:
        fields = _parse(line)
    except UnreadableError:
        return False
    return (
        isinstance(fields, dict)
        and {"topic", "payload"} <= fields.keys()
        and not {"partition", "offset", "ts"}.isdisjoint(fields)
    )


def _parse(line: bytes) -> Any:
    if len(line) > LINE_BYTES:
        raise UnreadableError(f"the line is longer than {LINE_BYTES >> 20} MiB")
    try:
        # Unlike msgspec, this lets through the raw bytes that kcat copies from a binary message.
        return json.loads(line.decode(errors="surrogateescape"), strict=False)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"not valid JSON: {error}") from None


def _undump(line: bytes) -> Record:
    try:
        dumped = msgspec.convert(_parse(line), _Dumped, strict=False)
        topic = dumped.topic.encode().decode()
        timestamp = from_epoch(dumped.ts) if dumped.ts is not None and 0 < dumped.ts < 1 << 63 else None
        return Record(topic, dumped.partition, timestamp, _as_bytes(dumped.key), _as_bytes(dumped.payload))
    except (msgspec.ValidationError, UnicodeError, RecursionError) as error:
        raise UnreadableError(f"not a record as `kcat -J` prints it: {error}") from None


def _as_bytes(part: Any) -> bytes | None:
    """kcat prints text, or JSON where it was told to deserialise."""
    if part is None:
        return None
    return (part if isinstance(part, str) else json.dumps(part)).encode(errors="surrogateescape")


def _as_messages(
    start: list[bytes], batches: Iterator[list[bytes]], decoder: Decoder, settings: Settings
) -> Iterator[list[bytes]]:
    """The lines as they would be on a topic: in UTF-8, and with times that need no other line."""
    charset = Charset()
    texts: Iterator[list[str]] = map(charset.decode, chain([start], batches))
    objects = filter(None, map(parse_object, Charset().decode(_sample(start))))
    flat = [fields for fields in objects if _is_flat(fields, decoder, settings)]
    _check_flags(flat, settings)
    if flat and (field := field_to_respell(flat[0], settings)):
        texts = respelled(texts, field, settings)
    return (list(map(str.encode, lines)) for lines in texts)


def _is_flat(fields: dict[str, Any], decoder: Decoder, settings: Settings) -> bool:
    """Whether no known producer wrote this. A time is put in that the decoder is sure to accept."""
    times = dict.fromkeys(time_candidates(fields, settings.time), "2026-01-01T00:00:00")
    try:
        return decoder.explain("", None, json.dumps(fields | times).encode(), None).format == "json"
    except (UnreadableError, RecursionError):
        return False


def _check_flags(flat: list[dict[str, Any]], settings: Settings) -> None:
    """A mistyped `--key` would quietly pour every stream into one."""
    fields = list({name: None for row in flat for name, _ in leaves(row)})
    named = [("key", settings.key), ("time", settings.time), ("value", settings.value)]
    for flag, name in (*named, *(("variable", name) for name in settings.variable)):
        if fields and name is not None and name not in fields:
            raise UnreadableError(not_found(flag, name, fields, "field"))
