"""Reads a table: finds its layout and what its columns are for, settles ambiguities, and batches its rows."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import chain, dropwhile, islice, pairwise
from operator import gt, lt

from pipeline.decode.message import quoted
from pipeline.files import ambiguities, series
from pipeline.files.columns import IDENTIFIER, ColumnUses, find_uses
from pipeline.files.dates import SHORT_DATE
from pipeline.files.day_rows import find_day_rows
from pipeline.files.layout import SEPARATORS, find_layout
from pipeline.files.readings import ReadingMaker, keys_of
from pipeline.files.recorder import mark_hourly_means
from pipeline.files.remarks import Batch, Content, Remarks
from pipeline.files.rows import Row, rejected_row, split_rows
from pipeline.files.source import InputFile, Lines
from pipeline.files.times import TimeReader, zone_in
from pipeline.files.units import about_column
from pipeline.limits import MESSAGE_BYTES
from pipeline.records import Reading, UnreadableError
from pipeline.settings import Settings

SAMPLE_LINES = 300
_TOTALS = re.compile(
    r"((grand |sub)?total[est]?|tota(al|ux)|sum(m[ae])?|suma|gesamt(summe)?"
    r"|razem|celkem|yhteensä|average) ?:?",
    re.I,
)
_METERED = ("wh", "m³", "m3", "total", "meter", "energy", "count")
# The rises, with no fall, that suggest a running total: under a meter's name, and under any other.
_METERED_RISES, _RISES = 3, 30
# Fewer short rows than this share are damage, and more are the writer's habit.
_HABIT = 0.01
_KINDS = {
    "wide": "a table of one row per instance",
    "long": "a table of one row per sensor value",
    "history": "a Home Assistant history download",
}


class _Table:
    """The rows below a header, which can be passed over any number of times."""

    def __init__(self, source: InputFile, start: Lines) -> None:
        self.source = source
        found = find_day_rows(start)
        self.layout, self.day_rows = found[0] if found else find_layout(start), found[1] if found else None
        names = self.layout.names
        self.width = width = len(names)
        first = [(row + [""] * width)[:width] for _, _, row in chain(*self.split(iter([start]))) if any(row)]
        first = [row for row in first if row != names and not _TOTALS.fullmatch(row[0])] or first
        # The first cells of each column.
        self.sample: list[Sequence[str]] = list(zip(*first[:SAMPLE_LINES], strict=True)) or [()] * width

    def lines(self) -> Iterator[tuple[list[int], list[str]]]:
        """Batches of the lines below the heading: their numbers, and their texts."""
        for numbers, texts in self.source.numbers_and_texts():
            first = bisect(numbers, self.layout.last_heading_line)
            yield numbers[first:], texts[first:]

    def split(self, batches: Iterator[Lines]) -> Iterator[list[Row]]:
        for rows in split_rows(batches, self.layout.separator):
            rows = list(dropwhile(lambda row: row[0] <= self.layout.last_heading_line, rows))
            yield self.day_rows.unfold(rows) if self.day_rows else rows

    def split_alone(self, numbers: list[int], texts: list[str]) -> Iterator[list[Row]]:
        return self.split(iter([list(zip(numbers, texts, strict=True))]))

    def rows(self) -> Iterator[list[Row]]:
        return self.split(self.source.lines())

    def leading_cells(self, last: int, reach: int) -> Iterator[list[list[str]]]:
        """Each row that has a cell at `last`, split only up to there and `reach`, which is quicker."""
        separator, most = self.layout.separator, max(last, reach) + 1
        for numbers, texts in self.lines():
            if self.day_rows or separator == " " or '"' in "".join(texts):
                rows = [row for _, _, row in chain(*self.split_alone(numbers, texts))]
            else:
                rows = [text.split(separator, most) for text in texts]
            yield [row for row in rows if len(row) > last]

    def cells(self, places: list[int]) -> Iterator[tuple[int, str]]:
        """All of some columns."""
        for number, _, row in chain.from_iterable(self.rows()):
            if len(row) <= self.width + 1:
                yield from ((number, row[j]) for j in places if j < len(row))

    def columns(self, places: Sequence[int]) -> Iterator[list[str]]:
        """Each row's cells in some columns."""
        for rows in self.leading_cells(max(places), 0):
            yield from ([row[j] for j in places] for row in rows if not _TOTALS.fullmatch(row[0]))

    @cached_property
    def constant(self) -> set[int]:
        """The columns that never change."""
        names, sample = self.layout.names, self.sample
        alike = {j: {*sample[j], "", names[j]} for j in range(self.width) if len({*sample[j], ""}) == 2}
        for rows in self.rows():
            whole = [row for _, _, row in rows if len(row) >= self.width]
            alike = {j: seen for j, seen in alike.items() if seen.issuperset(row[j] for row in whole)}
        return set(alike)

    @cached_property
    def omits_empty_cells(self) -> bool:
        """Whether its writer leaves off a row's empty last cells."""
        short = total = 0
        for rows in self.rows():
            total += len(rows)
            short += sum(1 < len(cells) < self.width for _, _, cells in rows)
        return short > max(1, _HABIT * total)


def open_table(source: InputFile, start: Lines, settings: Settings, topic: str, remarks: Remarks) -> Content:
    table, name = _Table(source, start), source.name
    layout, sample, warn = table.layout, table.sample, partial(remarks.warn, name)
    uses = find_uses(layout.names, sample, lambda: table.constant, table.columns, settings, warn)
    if table.day_rows and uses.kind == "wide":  # the other columns only say whose day it is
        others = dict.fromkeys(uses.values[:-1], IDENTIFIER)
        uses = uses._replace(values=uses.values[-1:], left_out=uses.left_out | others)
    time, zone = uses.time, None
    order: str | None = settings.date_order
    places = time.places if time else []
    if time:
        heading = " ".join(f"{uses.names[j]} {layout.units[j]}" for j in places)
        zone = zone_in(heading, settings)
        if time.spelling == "date" and any(SHORT_DATE.fullmatch(cell.strip()) for cell in sample[time.place]):
            order = (
                order or ambiguities.order_in(heading) or ambiguities.date_order(table.cells([time.place]))
            )

    def new_clock() -> TimeReader | None:
        return time and TimeReader(time, zone, order, uses.kind == "wide", settings)

    def timed(reach: int = 0) -> Iterator[tuple[list[list[str]], list[str], Sequence[int | None]]]:
        if clock := new_clock():
            for rows in table.leading_cells(max(*places, *uses.naming, uses.key or 0), reach):
                keys = keys_of(rows, uses.key, settings)
                yield rows, keys, clock.read(clock.written(rows), keys)

    @cache
    def ordered_ends() -> list[int] | None:
        """The first two times and the last, if the times only rise or only fall."""
        ends: list[int] = []
        for _, _, own in timed():
            known = [*ends[-1:], *[each for each in own if each is not None]]
            ends += known[bool(ends) :]
            if len(known) > 1 and not all(map(lt if ends[0] < ends[1] else gt, known, known[1:])):
                return None
            del ends[2:-1]
        return ends

    def labelled(labels: list[int]) -> Iterator[series.Labelled]:
        for rows, keys, own in timed(max(labels, default=0)):
            for row, key, when in zip(rows, keys, own, strict=True):
                if when is not None:
                    cells = tuple(row[j].strip().replace("\xa0", " ") if j < len(row) else "" for j in labels)
                    yield when, (key, *(row[j] for j in uses.naming)), cells

    labels = series.candidates(uses, sample, settings)
    one_series = uses.kind == "wide" and uses.key is None
    if (labels or one_series) and (series.telling_by_name(uses, labels, sample) or ordered_ends() is None):
        uses = series.split(uses, labels, labelled(labels), sample, warn)
    maker = ReadingMaker(name, uses, sample, layout.units, settings, remarks)
    mark = settings.decimal or _decimal_mark(table, uses, maker.number_places)
    _describe(table, uses, remarks)
    remarks.describe(name, *[f"in {zone}"] * bool(zone), *[f"dates as {order}"] * bool(order))
    remarks.describe(name, *["decimal commas"] * (mark == ","))

    def batches() -> Iterator[Batch]:
        clock, hinted = new_clock(), uses.kind != "wide"

        def read(rows: list[Row]) -> Batch:
            kept, faulty = _sift(rows, table, uses, remarks)
            batch = maker.read(kept, clock, mark, topic)
            batch.rejected.extend(rejected_row(name, *fault) for fault in faulty)
            batch.rejected.sort(key=lambda event: event.source.line or 0)
            return batch

        def read_unquoted() -> Iterator[Batch]:
            """With no quotes, no row spans lines, so each batch of lines stands alone."""
            for numbers, texts in table.lines():
                plain = maker.read_numbers(texts, layout.separator, clock, mark)
                yield from [plain] if plain else map(read, table.split_alone(numbers, texts))

        quoted_cells = table.day_rows or source.has_any(b'"')
        for batch in map(read, table.rows()) if quoted_cells else read_unquoted():
            if not hinted and (hinted := bool(batch.readings)):
                _hint_at_counters(name, batch.readings, remarks)
            yield batch

    def times() -> Iterator[tuple[str, int | None]]:
        if uses.key is None and (ends := ordered_ends()) is not None:
            yield from zip(keys_of([[]] * len(ends), None, settings), ends, strict=True)
            return
        for _, keys, own in timed():
            yield from zip(keys, own, strict=True)

    if uses.kind == "history":
        return Content(mark_hourly_means(batches()), grouped=True)
    return Content(batches(), times=times() if time else None)


def _decimal_mark(table: _Table, uses: ColumnUses, places: list[int]) -> str:
    separator = table.layout.separator
    for j in places:
        about = about_column(uses.names[j], table.layout.units[j])
        if mark := ambiguities.mark_by_unit(table.sample[j], about.unit if about else None):
            return mark
    # Among commas, only a quoted number can have one.
    if table.source.has_any(b'"' if separator == "," else b".,"):
        # A download's states may be any text.
        with suppress(*[UnreadableError] * (uses.kind == "history" and separator == ",")):
            numbers = (cell for cell in table.cells(places) if "." in cell[1] or "," in cell[1])
            return ambiguities.decimal_mark(numbers, separator)
    return "."


def _sift(
    rows: list[Row], table: _Table, uses: ColumnUses, remarks: Remarks
) -> tuple[list[Row], list[tuple[int, str, str]]]:
    """The rows that fit the header, and the others with their fault. Blanks and totals are passed over."""
    width, names = table.width, table.layout.names
    leads = {
        cells[0] if len(cells) == width and len(text) <= MESSAGE_BYTES else "" for _, text, cells in rows
    }
    plain = ((lead, lead.strip("\ufeff \t").lower()) for lead in leads)
    odd = {lead for lead, word in plain if word in ("", names[0].lower()) or _TOTALS.fullmatch(word)}
    if not odd:
        return rows, []
    usual = _usual_cells(table, uses)
    kept, faulty = [], []
    for row in rows:
        number, text, cells = row
        if len(cells) != width or cells[0] in odd or len(text) > MESSAGE_BYTES:
            tidied = [" ".join(cell.split()).strip("\ufeff\0\x1a") for cell in cells]
            is_comment = len(cells) < width and text.startswith(("#", "```"))
            if is_comment or (cells and not any(tidied)) or tidied == names:
                continue
            if _is_totals(tidied, uses):
                remarks.skipped["a row of totals"] += 1
                continue
            least = 2 if 1 < len(cells) < usual and table.omits_empty_cells else usual
            if reason := _fault(text, tidied, least, width):
                faulty.append((number, reason, text))
                continue
            row = number, text, (cells + [""] * width)[:width]
        kept.append(row)
    return kept, faulty


def _usual_cells(table: _Table, uses: ColumnUses) -> int:
    """How many cells a row has, not counting last columns that are mostly empty or are not read."""
    if uses.kind == "history":  # only some entities fill the later columns
        return min(table.width, 3)
    read = (j for j, name in enumerate(table.layout.names) if name and j not in uses.left_out)
    return max(
        (j + 1 for j in read if 2 * sum(map(bool, table.sample[j])) >= len(table.sample[j])), default=1
    )


def _is_totals(cells: list[str], uses: ColumnUses) -> bool:
    """A series or a key may be called Total too, but its rows have times."""
    place = next((j for j, cell in enumerate(cells) if cell), None)
    if place is None or not _TOTALS.fullmatch(cells[place]):
        return False
    if uses.time is None:
        return place == 0 and uses.key != 0
    return uses.time.place == place or not any(cells[uses.time.place : uses.time.place + 1])


def _fault(text: str, cells: list[str], least: int, width: int) -> str | None:
    if len(text) > MESSAGE_BYTES:
        return f"the row is longer than {MESSAGE_BYTES >> 20} MiB"
    if not cells:
        return "a quote is never closed" if '"' in text else "a cell is too long"
    if len(cells) < least or any(cells[width:]):
        return f"the row has {len(cells)} cells, and the header has {width}"
    return None


def _hint_at_counters(file: str, start: list[Reading], remarks: Remarks) -> None:
    series = defaultdict(list)
    for reading in sorted(
        islice((r for r in start if r.key == start[0].key), 1000), key=lambda r: r.time or 0
    ):
        for name, value in reading.values.items():
            if isinstance(value, float) and name not in (reading.kinds or ()):
                series[name].append(value)
    for name, values in series.items():
        steps = [b - a for a, b in pairwise(values) if a != b]
        enough = _METERED_RISES if any(word in name.lower() for word in _METERED) else _RISES
        if len(steps) >= enough and min(steps) > 0:
            rule = f'[[rule]] with kinds = {{ "{name}" = "counter" }}'
            remarks.warn(file, name, f"{quoted(name)} only rises. If it is a running total, add a {rule}")


def _describe(table: _Table, uses: ColumnUses, remarks: Remarks) -> None:
    name, layout = table.source.name, table.layout
    remarks.describe(name, "a table with a column for each time" if table.day_rows else _KINDS[uses.kind])
    if uses.kind == "long":
        remarks.describe(name, f"a variable for each {' and '.join(uses.names[j] for j in uses.naming)}")
    if layout.separator != "," and layout.separator in SEPARATORS:
        remarks.describe(name, SEPARATORS[layout.separator])
    if layout.header_line > 1:
        remarks.describe(name, f"header on line {layout.header_line}")
    if layout.has_rival:
        remarks.warn(
            name, "", f"took line {layout.header_line} for the header, and left out what is above it"
        )
    if uses.key is not None:
        remarks.describe(name, f"keyed by {uses.names[uses.key]}")
    if time := uses.time:
        columns = (uses.names[j] or "the nameless column" for j in time.places)
        how = " as a spreadsheet's count of days" * (time.spelling == "serial")
        remarks.describe(name, f"time in {' and '.join(columns)}{how}")
    else:
        remarks.describe(name, "no times")
