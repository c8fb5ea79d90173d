"""Reads a table: finds its layout and its columns' roles, and turns its rows into batches."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from pipeline.files import doubts
from pipeline.files.charset import Charset
from pipeline.files.columns import Roles, find_roles
from pipeline.files.layout import SEPARATORS, Layout, find_layout
from pipeline.files.readings import ReadingMaker
from pipeline.files.remarks import Batch, Remarks
from pipeline.files.rows import Rows, rejected_row, split_rows
from pipeline.files.source import read_start
from pipeline.files.units import Units
from pipeline.limits import MESSAGE_BYTES
from pipeline.records import Reading
from pipeline.settings import Settings

# Only these lines decide how a table is read, so that a pipe and a file give the same.
_SAMPLE_LINES = 300
_TOTALS = frozenset({"total", "totals", "grand total", "summe", "gesamt"})
_KINDS = {
    "wide": "a table of one row per instance",
    "long": "a table of one row per sensor value",
    "history": "a Home Assistant history download",
}


def read_table(
    name: str, batches: Iterator[list[bytes]], settings: Settings, remarks: Remarks
) -> Iterator[Batch]:
    charset = Charset()
    start = charset.decode(read_start(batches, _SAMPLE_LINES))
    layout = find_layout(start[:_SAMPLE_LINES])
    first, skip = layout.first_row_line, layout.first_row_line - 1
    sampled = chain.from_iterable(
        r.cells for r in split_rows([start[skip:_SAMPLE_LINES]], first, layout.separator)
    )
    width = len(layout.names)
    padded = [(cells + [""] * width)[:width] for cells in sampled if any(cells)]
    sample: list[Sequence[str]] = list(zip(*padded, strict=True)) or [()] * width
    roles = find_roles(layout.names, sample, settings, lambda about, text: remarks.warn(name, about, text))
    maker = ReadingMaker(name, roles, sample, settings, remarks)
    _describe(name, layout, roles, remarks)

    dates = [roles.time.place] if roles.time and roles.time.spelling == "date" else []
    order = doubts.date_order(settings.date_order, dates)
    # A download's states are as Home Assistant wrote them, unless a spreadsheet has saved it again.
    untouched = roles.kind == "history" and layout.separator == ","
    given = settings.decimal or ("." if untouched else None)
    mark = doubts.decimal_mark(given, maker.number_places, layout.separator)
    naming = roles.naming if roles.key is None else [roles.key, *roles.naming]
    units = Units([] if roles.kind == "history" else maker.number_places, naming, sample)
    lines = chain([start[skip:]], map(charset.decode, batches))
    whole = (_sift(rows, name, layout, roles) for rows in split_rows(lines, first, layout.separator))
    needs_sorting = None
    for rows in doubts.once_answered(map(units.take_off, whole), [order, mark]):
        readings, rejected = maker.read(rows, order.answer, mark.answer or ".")
        if needs_sorting is None and readings:
            needs_sorting = _is_grouped(roles, sample) or _is_out_of_order(readings[: _SAMPLE_LINES // 2])
            remarks.describe(name, *["sorted by time"] * needs_sorting)
        rejected = sorted(rows.rejected + rejected, key=lambda event: event.source.line or 0)
        yield Batch(
            readings, rejected, [reading.time or 0 for reading in readings] if needs_sorting else None
        )
    remarks.describe(name, *["decimal commas"] * (mark.answer == ","))
    remarks.describe(name, *[f"dates as {order.answer}"] * bool(order.answer and dates))


def _sift(rows: Rows, name: str, layout: Layout, roles: Roles) -> Rows:
    """Keeps the rows that fit the header, passes over those that hold nothing, and rejects the rest."""
    width = len(layout.names)
    named = max(j + 1 for j, column in enumerate(layout.names) if column)
    # In a download, only some entities fill the later columns.
    least = min(named, 3) if roles.kind == "history" else named
    kept = Rows([], [], [], [])
    for number, text, cells in zip(rows.numbers, rows.texts, rows.cells, strict=True):
        lead = cells[0].strip("\ufeff \t") if cells else ""
        if len(cells) != width or lead in ("", layout.names[0]) or lead.lower() in _TOTALS:
            tidied = [cell.strip().lstrip("\ufeff") for cell in cells]
            is_comment = len(cells) < least and text.startswith(("#", "```"))
            if (
                is_comment
                or not text.strip("\0\x1a \t\r\n")
                or (cells and not any(tidied))
                or tidied == layout.names
            ):
                continue
            if reason := _fault(text, tidied, least, width, roles):
                kept.rejected.append(rejected_row(name, number, reason, text))
                continue
            cells = (cells + [""] * width)[:width]
        kept.numbers.append(number)
        kept.texts.append(text)
        kept.cells.append(cells)
    return kept


def _fault(text: str, cells: list[str], least: int, width: int, roles: Roles) -> str | None:
    if len(text) > MESSAGE_BYTES:
        return f"the row is longer than {MESSAGE_BYTES >> 20} MiB"
    if not cells:
        return "a quote is never closed" if '"' in text else "a cell is too long"
    if len(cells) < least or any(cells[width:]):
        return f"the row has {len(cells)} cells, and the header has {width}"
    if cells[0].lower() in _TOTALS and 0 not in (roles.key, *roles.naming):
        return "a row of totals, not a reading"
    return None


def _is_grouped(roles: Roles, sample: list[Sequence[str]]) -> bool:
    """A download has one entity after another, and a long table may have one room after another."""
    lasting = (len(sample[j]) > _SAMPLE_LINES // 2 and len(set(sample[j])) == 1 for j in roles.naming)
    return roles.kind == "history" or any(lasting)


def _is_out_of_order(start: list[Reading]) -> bool:
    """Whether the newest come first, or a long table has one variable's rows after another's."""
    if start[0].time is None:
        return False
    pairs = [(a, b) for a, b in pairwise(start) if a.key == b.key]
    steps = [(b.time or 0) - (a.time or 0) for a, b in pairs]
    newest_first = sum(step < 0 for step in steps) > 2 * sum(step > 0 for step in steps)
    grouped = start[0].joined and 2 * sum(a.values.keys() == b.values.keys() for a, b in pairs) > len(pairs)
    return newest_first or grouped


def _describe(name: str, layout: Layout, roles: Roles, remarks: Remarks) -> None:
    remarks.describe(name, _KINDS[roles.kind])
    if layout.separator != "," and layout.separator in SEPARATORS:
        remarks.describe(name, SEPARATORS[layout.separator])
    if layout.first_row_line > 2:
        remarks.describe(name, f"header on line {layout.header_line}, rows from line {layout.first_row_line}")
    if layout.has_rival:
        remarks.warn(
            name, "", f"took line {layout.header_line} for the header, and left out what is above it"
        )
    if roles.key is not None:
        remarks.describe(name, f"keyed by {roles.names[roles.key]}")
    if time := roles.time:
        columns = " and ".join(
            roles.names[j] or "the nameless column" for j in (time.place, time.clock) if j is not None
        )
        remarks.describe(
            name, f"time in {columns}" + " as a spreadsheet's count of days" * (time.spelling == "serial")
        )
    else:
        remarks.describe(name, "no times")
