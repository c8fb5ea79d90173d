"""Where a table's header is, and what separates its cells."""

import re
from collections import Counter
from datetime import UTC
from enum import Enum, auto
from statistics import median_high
from typing import NamedTuple

from pipeline.files.cells import read_cell, tidy
from pipeline.files.dates import TIME_OF_DAY, read_date
from pipeline.files.rows import split_line
from pipeline.files.units import without_unit
from pipeline.records import UnreadableError

# Where two fit equally well the earlier wins, since a comma may be a decimal mark.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
# Stands in for the separator of a table of one column.
NO_SEPARATOR = "\x1f"
_SAMPLE_LINES = 100
_SAMPLE_COLUMNS = 64
_STEADY_ROWS = 3
_UNIT = re.compile(
    r"[\[(].*[\])]|[^ (]{0,3}[°%µ³][^ )]{0,4}|-|[km]?(?:W|Wh|V|A|Pa|s|m|bar)|hPa|ppm|lx|lux|deg ?[CF]|m/s|UTC"
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


class Layout(NamedTuple):
    separator: str
    names: list[str]
    # Lines count from 1.
    header_line: int
    first_row_line: int
    # Whether the line above the header could have been the header just as well.
    has_rival: bool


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
    likely = [separator for separator, counts in widths.items() if 2 * counts[1] <= counts.total()]
    likely.sort(key=lambda separator: -steadiness[separator])
    unlikely = [" ", *(separator for separator in SEPARATORS if separator not in likely)]
    for separator in (*likely, *unlikely, NO_SEPARATOR):
        body = _Body(sample, separator)
        # Text splits at spaces too, and any line is one cell: these guesses need numbers to back them.
        backed = body.data or separator in likely or (separator == NO_SEPARATOR and not likely)
        if backed and (header := body.find_header()):
            return Layout(
                separator,
                body.names(header),
                header.number,
                body.first_row_line(header),
                body.has_rival(header),
            )
    raise UnreadableError("found no header: the first row of a table must name its columns")


class _Body:
    """The first lines of a file, as one separator splits them."""

    def __init__(self, sample: list[tuple[int, str]], separator: str) -> None:
        split = [(number, list(map(tidy, split_line(line, separator)))) for number, line in sample]
        self._lines = [
            _Line(number, cells, list(map(_holds, cells[:_SAMPLE_COLUMNS])))
            for number, cells in split
            if any(cells)
        ]
        self._least_cells = 1 if separator == NO_SEPARATOR else 2
        # The later lines are the likeliest to be rows.
        later = self._lines[len(self._lines) // 2 :]
        self._rows = [line for line in later if len(line.cells) >= self._least_cells]
        self._fullest = median_high([sum(map(bool, row.cells)) for row in self._rows] or [0])
        filled = Counter(j for row in self._rows for j, holds in enumerate(row.holds) if holds is _Holds.DATA)
        # The columns of numbers or times.
        self.data = {j for j, count in filled.items() if 2 * count >= len(later)}

    def find_header(self) -> _Line | None:
        """The last line of names above the rows."""
        lines = self._lines
        steady = (i for i in range(len(lines)) if all(map(self._is_row, lines[i : i + _STEADY_ROWS])))
        end = next(steady, len(lines))
        above = [line for line in lines[: end or 1] if self._is_wide(line)]
        if not (self._rows and above):
            return None
        if not self.data:
            return above[0]
        named = [line for line in above if self._has_names(line) and not _is_units(line)]
        # What repeats itself, or shares a cell with a later line, like "ERR,heat", is a row too.
        for line in reversed(
            [line for line in named[1:] if len(line.cells) == 1 or len(set(line.cells)) > 1]
        ):
            others = (other for other in (*named, *lines[end:]) if other is not line)
            if not any(
                a == b != "" for other in others for a, b in zip(line.cells, other.cells, strict=False)
            ):
                return line
        # Failing that, numbers among the names will do, or pandas' 0, 1, 2.
        odd = (
            line
            for line in above
            if _Holds.TEXT in self._under_data(line)
            or line.cells == list(map(str, range(max(2, len(line.cells)))))
        )
        return named[0] if named else next(odd, None)

    def first_row_line(self, header: _Line) -> int:
        below = next((line for line in self._lines if line.number > header.number), None)
        if below and self.data and _is_units(below) and _Holds.DATA not in below.holds:
            return below.number + 1
        return header.number + 1

    def has_rival(self, header: _Line) -> bool:
        above = [line for line in self._lines if line.number == header.number - 1 and self._has_names(line)]
        return any(len(set(line.cells) - {""}) >= len(set(header.cells) - {""}) for line in above)

    def names(self, header: _Line) -> list[str]:
        """R leaves its column of row numbers out of the header."""
        names = [header.cells[0].removeprefix("#").strip() or header.cells[0], *header.cells[1:]]
        longer = [row.cells for row in self._rows if len(row.cells) == len(names) + 1 and row.cells[-1]]
        numbers = {cells[0] for cells in longer if cells[0].isdigit()}
        return ["", *names] if len(numbers) == len(longer) > len(self._rows) / 2 else names

    def _under_data(self, line: _Line) -> list[_Holds]:
        return [line.holds[j] for j in self.data if j < len(line.holds)]

    def _is_row(self, line: _Line) -> bool:
        return 2 * self._under_data(line).count(_Holds.DATA) > len(self.data)

    def _is_wide(self, line: _Line) -> bool:
        enough_cells = len(line.cells) >= max(self._least_cells, self._fullest - 1)
        return enough_cells and 2 * sum(map(bool, line.cells)) >= self._fullest

    def _has_names(self, line: _Line) -> bool:
        held = self._under_data(line)
        return _Holds.TEXT in held and _Holds.DATA not in held


def _holds(cell: str) -> _Holds:
    value = read_cell(without_unit(cell), None)
    if value is None:
        return _Holds.NOTHING
    if isinstance(value, float) or TIME_OF_DAY.fullmatch(cell):
        return _Holds.DATA
    # Short of four digits it is no date, and the slow parser can be spared.
    is_date = sum(map(str.isdigit, cell[:80])) >= 4 and read_date(cell, UTC) is not None
    return _Holds.DATA if is_date else _Holds.TEXT


def _is_units(line: _Line) -> bool:
    cells = [cell for cell in line.cells if cell]
    return 2 * sum(bool(_UNIT.fullmatch(cell[:40])) for cell in cells) > len(cells)
