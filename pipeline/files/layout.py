"""Where a table's header is, and what separates its cells."""

import re
from collections import Counter
from datetime import UTC
from enum import Enum, auto
from typing import NamedTuple

from pipeline.files.cells import read_cell, tidy
from pipeline.files.dates import TIME_OF_DAY, read_date
from pipeline.files.rows import split_line
from pipeline.records import UnreadableError

# Where two fit equally well the earlier wins, since a comma may be a decimal mark.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
# Stands in for the separator of a table of one column.
NO_SEPARATOR = "\x1f"
_SAMPLE_LINES = 100
_SAMPLE_COLUMNS = 64
_STEADY_ROWS = 3
_UNIT = re.compile(r"[\[(].*[\])]|.*[°%µ³].*|-|[km]?(?:W|Wh|V|A|Pa|s|m|bar)|hPa|ppm|lx|lux|deg ?[CF]|m/s|UTC")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


class Layout(NamedTuple):
    separator: str
    names: list[str]
    # Lines count from 1.
    header_line: int
    first_row_line: int


class _Holds(Enum):
    NOTHING = auto()
    TEXT = auto()
    # A number or a time.
    DATA = auto()


class _Line(NamedTuple):
    number: int
    cells: list[str]
    holds: list[_Holds]


def find_layout(start: list[str]) -> Layout:
    """Titles, comments, and rows of units or of group names, are passed over."""
    sample = [(number, line) for number, line in enumerate(start, 1) if not line.isspace()][:_SAMPLE_LINES]
    text = "".join(line[:1000] for _, line in sample)
    if len(_CONTROL.findall(text.replace("\0\0", ""))) > 0.05 * len(text):
        raise UnreadableError("this is not text: expected CSV, JSON Lines or a `kcat -J` dump")
    sample = [(number, line) for number, line in sample if not line.startswith(("```", "sep=", '"sep='))]

    widths = {
        separator: Counter(len(split_line(line, separator)) for _, line in sample) for separator in SEPARATORS
    }
    steadiness = {
        separator: max((rows for width, rows in counts.items() if width > 1), default=0)
        for separator, counts in widths.items()
    }
    # A separator that splits most lines, or else a table of one column.
    likely = [separator for separator, counts in widths.items() if 2 * counts[1] <= counts.total()]
    for separator in sorted(likely, key=lambda separator: -steadiness[separator]):
        if layout := _find_header(sample, separator):
            return layout
    for separator in (" ", *(separator for separator in SEPARATORS if separator not in likely), NO_SEPARATOR):
        if layout := _find_header(sample, separator, needs_data=separator != NO_SEPARATOR):
            return layout
    raise UnreadableError("found no header: the first row of a table must name its columns")


def _find_header(sample: list[tuple[int, str]], separator: str, needs_data: bool = False) -> Layout | None:
    split = [(number, [tidy(cell) for cell in split_line(line, separator)]) for number, line in sample]
    lines = [_Line(n, cells, list(map(_holds, cells[:_SAMPLE_COLUMNS]))) for n, cells in split if any(cells)]
    if not lines:
        return None
    # The later lines are the likeliest to be rows.
    rows = lines[len(lines) // 2 :]
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    filled = Counter(j for row in rows for j, holds in enumerate(row.holds) if holds is _Holds.DATA)
    data = {j for j, count in filled.items() if 2 * count >= len(rows)}
    least = 1 if separator == NO_SEPARATOR else 2
    if width < least or (needs_data and not data):
        return None

    def is_row(line: _Line) -> bool:
        return 2 * sum(j < len(line.holds) and line.holds[j] is _Holds.DATA for j in data) > len(data)

    def is_wide(line: _Line) -> bool:
        named = sum(map(bool, line.cells))
        fullest = max(sum(map(bool, row.cells)) for row in rows)
        return len(line.cells) >= max(least, fullest - 1) and 2 * named >= fullest and named + 1 >= least

    def has_names(line: _Line) -> bool:
        held = [line.holds[j] for j in data if j < len(line.holds)]
        return _Holds.TEXT in held and _Holds.DATA not in held

    steady = (i for i in range(len(lines)) if all(map(is_row, lines[i : i + _STEADY_ROWS])))
    above = [line for line in lines[: next(steady, len(lines))] if is_wide(line)]
    header = next((line for line in reversed(above) if has_names(line) and not _is_units(line)), None)
    # A table of nothing but text, or with numbers among its names, or pandas' 0, 1, 2.
    for line in filter(is_wide, lines[:1] if data and not above else above):
        numbered = line.cells == list(map(str, range(len(line.cells)))) and len(line.cells) > 1
        if header is None and (
            numbered or not data or any(line.holds[j : j + 1] == [_Holds.TEXT] for j in data)
        ):
            header = line
    if header is None:
        return None
    below = lines[lines.index(header) + 1 :][:1]
    last = (
        below[0] if below and data and _is_units(below[0]) and _Holds.DATA not in below[0].holds else header
    )
    return Layout(separator, _names(header, rows), header.number, last.number + 1)


def _holds(cell: str) -> _Holds:
    value = read_cell(cell, None)
    if value is None:
        return _Holds.NOTHING
    if isinstance(value, float) or TIME_OF_DAY.fullmatch(cell):
        return _Holds.DATA
    # Short of four digits it is no date, and the slow parser can be spared.
    is_date = sum(map(str.isdigit, cell[:80])) >= 4 and read_date(cell, UTC) is not None
    return _Holds.DATA if is_date else _Holds.TEXT


def _is_units(line: _Line) -> bool:
    cells = [cell for cell in line.cells if cell]
    units = sum(bool(_UNIT.fullmatch(cell[:40])) for cell in cells)
    return 2 * units > len(cells) or (len(cells) > 1 and len(set(cells)) == 1)


def _names(header: _Line, rows: list[_Line]) -> list[str]:
    """R leaves its column of row numbers out of the header."""
    names = [header.cells[0].removeprefix("#").strip() or header.cells[0], *header.cells[1:]]
    longer = [row.cells for row in rows if len(row.cells) == len(names) + 1 and row.cells[-1]]
    if 2 * len(longer) > len(rows) and len({cells[0] for cells in longer if cells[0].isdigit()}) == len(
        longer
    ):
        return ["", *names]
    return names
