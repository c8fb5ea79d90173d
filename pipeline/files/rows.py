"""Lines of text as rows of cells. A stray quote costs one row, never the rest of the file."""

import csv
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from pipeline.events import RejectedEvent, Source, rejection
from pipeline.limits import MESSAGE_BYTES

# The most lines that one row may span, with line breaks inside quotes.
_ROW_LINES = 32
_reader = partial(csv.reader, skipinitialspace=True, strict=True)


class Rows(NamedTuple):
    """Rows with the number of each one's first line, and its text. A broken row has no cells."""

    numbers: list[int]
    texts: list[str]
    cells: list[list[str]]
    rejected: list[RejectedEvent]


def rejected_row(file: str, number: int, reason: str, text: str) -> RejectedEvent:
    return rejection(Source(file=file, line=number), reason, text.rstrip("\r\n").encode(errors="replace"))


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line, or none if it is too long or leaves a quote open."""
    try:
        cells = next(_reader([line.rstrip("\r\n") + "\n"], delimiter=separator, strict=False))
    except csv.Error:
        return []
    return [] if len(line) > MESSAGE_BYTES or (cells and cells[-1].endswith("\n")) else cells


def split_rows(batches: Iterable[list[str]], first: int, separator: str) -> Iterator[Rows]:
    """`first` is the number of the first line."""
    waiting: list[str] = []
    for batch in batches:
        lines = waiting + batch
        rows, used = _split_batch(lines, first, separator, more=True)
        first, waiting = first + used, lines[used:]
        yield rows
    if waiting:
        yield _split_batch(waiting, first, separator, more=False)[0]


def _split_batch(lines: list[str], first: int, separator: str, more: bool) -> tuple[Rows, int]:
    """The rows, and how many lines they used. With `more` to come, an open quote waits for it."""
    try:
        cells = list(_reader(lines, delimiter=separator))
    except csv.Error:
        cells = []
    if len(cells) == len(lines) and max(map(len, lines), default=0) <= MESSAGE_BYTES:
        return Rows(list(range(first, first + len(lines))), lines, cells, []), len(lines)

    rows, used = Rows([], [], [], []), 0
    while used < len(lines):
        row, span = split_line(lines[used], separator), 1
        if not row and '"' in lines[used] and len(lines[used]) <= MESSAGE_BYTES:
            if more and used + _ROW_LINES > len(lines):
                break
            row, span = _spanning_row(lines[used : used + _ROW_LINES], separator)
        rows.numbers.append(first + used)
        rows.texts.append("".join(lines[used : used + span]))
        rows.cells.append(row)
        used += span
    return rows, used


def _spanning_row(lines: list[str], separator: str) -> tuple[list[str], int]:
    reader = _reader(lines, delimiter=separator)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return [], 1
