"""Lets a file of flat JSON spell its dates as a table may, which a lone message cannot: 02/03/2026."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any
from zoneinfo import ZoneInfo

from pipeline.decode.formats.flat import key_field, time_candidates
from pipeline.decode.times import parse_time
from pipeline.decode.values import as_label
from pipeline.files import doubts
from pipeline.files.columns import TimeColumn
from pipeline.files.dates import read_date
from pipeline.files.row_times import TimeReader
from pipeline.files.rows import Rows
from pipeline.limits import MESSAGE_BYTES
from pipeline.records import DEFAULT_KEY, UnreadableError
from pipeline.settings import Settings


def parse_object(line: str) -> dict[str, Any]:
    """No fields if the line is anything else. Saying why is the decoder's job."""
    with suppress(ValueError, RecursionError):
        if len(line) <= MESSAGE_BYTES and isinstance(fields := json.loads(line), dict):
            return fields
    return {}


def field_to_respell(first: dict[str, Any], settings: Settings) -> str | None:
    """The time field, if the first message writes it in a way that only tables are allowed."""
    for name in time_candidates(first, settings.time):
        written = first[name]
        if isinstance(written, str) and read_date(written, ZoneInfo(settings.timezone)) is not None:
            return name if parse_time(written) is None else None
    return None


def respelled(batches: Iterator[list[str]], field: str, settings: Settings) -> Iterator[list[str]]:
    """The same lines, with each time that can be read as milliseconds since 1970."""
    numbers = count(1)
    order = doubts.date_order(settings.date_order, [0])
    times = TimeReader(TimeColumn(0, "date"), field, not settings.variable, settings)

    def as_rows(lines: list[str]) -> Rows:
        written = (parse_object(line).get(field) for line in lines)
        # JSON can spell half a character, which could not be set aside on disk.
        cells = [
            [text.encode(errors="replace").decode() if isinstance(text, str) else ""] for text in written
        ]
        return Rows([next(numbers) for _ in lines], lines, cells, [])

    def respell(line: str, written: str) -> str:
        fields = parse_object(line)
        name = key_field(fields, settings.key, None)
        key = (name and as_label(fields[name])) or settings.stream or DEFAULT_KEY
        try:
            return json.dumps(fields | {field: times.read(written, key, order.answer)})
        except (UnreadableError, RecursionError):
            return line

    for rows in doubts.once_answered(map(as_rows, batches), [order]):
        yield [respell(line, cells[0]) for line, cells in zip(rows.texts, rows.cells, strict=True)]
